"""Notation, touching elements and light markup. The sentences are model-written."""

import random
import re
from xml.etree import ElementTree

import pytest

from nmt_cli import Translator
from nmt_cli.text import markup
from nmt_cli.text.light_markup import find_pairs
from nmt_cli.text.pieces import Code, Role, written
from nmt_cli.translation.source.sentences import split_sentences

PAIRS = [
    *("**…**", "*…*", "_…_", "~~…~~", r"\*…\*", "[b]…[/b]", "[url=http://a.org]…[/url]"),
    *("{{strong}}…{{/strong}}", "[…](http://a.org/b_(c))", '![…](a.png "b")', "[…][a]"),
    *("`… <http://a.org>`_", ":ref:`… <a-b>`", ":guilabel:`…`", "[X4X]…[X12X]"),
]


@pytest.fixture(scope="module")
def t5():
    return Translator.load("hf:google-t5/t5-small", langs="en-de", precision="fp32")


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("It holds 10⁶ balls in 10 m².", "10⁶ Bälle in 10 m²."),
        ("Add ½ cup of H₂O.", "½ Tasse H₂O"),
        ("Acme™ is the № 1 brand.", "Acme™ ist die № 1"),
        ("He waited… and then he left.", "Er wartete… und"),
        ("This theory² is old.", "Diese Theorie² ist alt."),
        ("The ﬁrst ｈｏｕｓｅ is red.", "Das erste Haus ist rot."),
        ("It is %dpx wide and the {n}th of v%s.", "%dpx breit und die {n}th von v%s."),
        ("It holds 10<sup>3</sup> litres.", "10<sup>3</sup> Liter"),
        ("The evaluation<sup>7</sup> was good.", "Die Bewertung<sup>7</sup> war gut."),
        ("<sup>1</sup>The house is red.", "<sup>1</sup>Das Haus ist rot."),
        ("<b>T</b>he house is red.", "<b>Das</b> Haus ist rot."),
        ("The <span>hou</span><span>se</span> is red.", "Das <span>Ha</span><span>us</span> ist"),
        (
            "Press <keyseq><key>Ctrl</key><key>C</key></keyseq>",
            "Sie <keyseq><key>Strg</key><key>C</key></keyseq>",
        ),
        (
            "Select <guiseq><gui>Settings</gui><gui>System</gui></guiseq> from the results.",
            "Sie <guiseq><gui>Einstellungen</gui><gui>System</gui></guiseq> aus",
        ),
        (
            "<g>The house is red</g><g>Wear gloves</g>",
            "<g>Das Haus ist rot</g><g>Tragen Sie Handschuhe</g>",
        ),
    ],
)
def test_t5_small_keeps_characters_and_elements(t5, source, expected):
    assert expected in t5.translate([source], 2)[0].text


def test_no_model_loses_a_character_to_normalising(any_model):
    words = ["10⁶", "m²", "½", "H₂O", "™", "№", "…", "１２", "ℝ"]
    lines = [f"The dog {word} sees the ball." for word in words]
    for word, result in zip(words, any_model.translate(lines, 1, max_length=15), strict=True):
        assert word in result.text


def test_formatting_in_a_word_stays_on_its_characters(any_model):
    words = ["10<sup>3</sup>", "H<sub>2</sub>O", "1<sup>st</sup>", "x<g>i</g>", "<sup>14</sup>C"]
    words += ["10<sup>-3</sup>", "<b>CO<g>2</g></b>", "%s m<sup>2</sup>", "Şan<b>lı</b>urfa"]
    lines = [f"The dog {word} sees the ball." for word in words]
    results = any_model.translate(lines, 1, markup="html", max_length=15)
    for word, result in zip(words, results, strict=True):
        assert word.removeprefix("%s ") in result.text


def test_runs_of_word_that_cut_a_formula_keep_their_characters(translator):
    def run(name, text):
        return Code(Role.OPENS, f"<{name}>", "format"), text, Code(Role.CLOSES, "</>", "format")

    pieces = [*run("b", "The dog sees H"), *run("low", "2"), *run("b", "O"), "."]
    assert "H</><low>2</><b>O</>" in written(translator.translate_pieces([pieces])[0].pieces)


def test_a_pair_that_had_words_is_never_empty(any_model, sources):
    rng = random.Random(0)

    def element(word):
        return f"<g>{word}</g>{rng.choice(['', ' '])}" if rng.random() < 0.7 else f"{word} "

    lines = [f"<p>{''.join(map(element, source.split()))}</p>" for source in sources[:12]]
    for result in any_model.translate(lines, 1, markup="xml", max_length=6):
        texts = [each.text for each in ElementTree.fromstring(result.text).iter("g")]
        assert len(texts) == result.source.count("<g>")
        assert all(texts), result


@pytest.mark.parametrize("pair", PAIRS)
def test_light_markup_goes_around_its_words(translator, pair):
    line = f"Today the old {pair.replace('…', 'dog')} sees the ball."
    expected = f"Heute sieht der alte {pair.replace('…', 'Hund')} den Ball."
    assert translator.translate([line])[0].text == expected
    mark = Code.of(Role.MARK, "<x/>")
    assert written(translator.translate_pieces([[line, mark]])[0].pieces) == expected + "<x/>"


def test_a_delimiter_may_be_a_code_of_a_document(translator):
    opening, closing = Code(Role.WORD, "1", shown="{{b}}"), Code(Role.WORD, "3", shown="{{/b}}")
    (result,) = translator.translate_pieces([["The ", opening, "dog", closing, " sees the ball."]])
    assert written(result.pieces) == "Der 1Hund3 sieht den Ball."


@pytest.mark.parametrize("line", ["2 * 3 * 4", "a_b_c", "f*ck, sh*t", "[sic] (he said)", "[1][2]"])
def test_prose_has_no_light_markup(line):
    assert not list(find_pairs(line))


def test_light_markup_never_breaks_the_nesting_of_tags(untrained):
    rng = random.Random(0)
    pieces = [*"*_`[ ", "**", "](a)", "[b]", "[/b]", "dog", " the ", "&lt;", "%s", "<x/>", "2"]

    def text():
        return "".join(rng.choices(pieces, k=rng.randint(1, 4)))

    lines = [f"{text()}<a>{text()}<b>{text()}</b></a>{text()}" for _ in range(60)]
    for result in untrained.translate(lines, 1, markup="xml", max_length=6):
        assert ElementTree.fromstring(f"<p>{result.text}</p>").find("a/b") is not None
        assert result.text.count("<x/>") == result.source.count("<x/>")


@pytest.mark.parametrize(
    "icon",
    [
        '<span class="material-icons">dog</span>',
        '<i class="big material-symbols-outlined">dog</i>',
        "<mat-icon>dog</mat-icon>",
    ],
)
def test_the_name_of_an_icon_stays(translator, icon):
    (result,) = translator.translate([f"{icon} The dog sees the ball."], markup="html")
    assert result.text == f"{icon} Der Hund sieht den Ball."
    assert not markup.is_icon('<a class="b" title="material-icons">')


@pytest.mark.parametrize("kind", ["html", "xml"])
def test_text_does_not_become_a_template(any_model, kind):
    line = "The dog sees &#123;&#123; ball &#125;&#125; {{ live }}."
    glossary = {"dog": "{% include x %}"}
    (result,) = any_model.translate([line], 1, markup=kind, glossary=glossary, max_length=20)
    assert re.findall(r"\{.*?\}+", result.text) == ["{{ live }}"]
    assert "&#123;% include x %}" in result.text
    assert any_model.translate(["({{"], markup=kind)[0].text == "({{"


@pytest.mark.parametrize("pair", PAIRS)
def test_no_sentence_ends_inside_light_markup(pair):
    marked = f"See {pair.replace('…', 'the dog. It runs')} now."
    assert split_sentences([f"{marked} It ends."], "en") == [[marked], [" It ends."]]
