"""Tags, entities and alignments."""

import json
import random
import re
from xml.etree import ElementTree

import pytest

from nmt_cli.translation.source.repertoire import Repertoire
from tests.helpers import spawn

LINE = "Today the old dog sees the ball."


def nesting(text):
    """Each element's id and its parent's, by another parser."""
    root = ElementTree.fromstring(f"<root>{text}</root>")
    return sorted(
        (child.get("id"), parent.get("id", "")) for parent in root.iter() for child in parent
    )


def tagged(rng, words, ids, depth=0):
    if depth > 2 or rng.random() < 0.15:
        return " ".join(words)
    start, end = sorted(rng.choices(range(len(words) + 1), k=2))
    parts = words[:start], words[start:end], words[end:]
    before, inside, after = (tagged(rng, part, ids, depth + 1) for part in parts)
    alone = rng.choice(["", "", f'<x id="{next(ids)}" title="a > b"/>', "&lt;", "&amp;", "%s", "→"])
    gap = rng.choice([" ", " ", ""])
    return f'{before}{gap}<g id="{next(ids)}">{inside}</g>{alone}{gap}{after}'


@pytest.mark.parametrize("options", [{"beam": 1}, {"nbest": 2, "split_sentences": True}])
def test_every_tag_comes_out_nested_as_it_was(any_model, sources, options):
    rng, ids = random.Random(0), iter(range(10**6))
    lines = [tagged(rng, " ".join(rng.sample(sources, 2)).split(), ids) for _ in range(12)]
    for result in any_model.translate(lines, markup="xml", max_length=25, **options):
        for hypothesis in result.hypotheses:
            assert nesting(hypothesis.text) == nesting(result.source)
            for kept in ("%s", "→", "&lt;", "&amp;"):
                assert hypothesis.text.count(kept) >= result.source.count(kept)


def test_no_text_makes_a_fault_or_bad_offsets(any_model):
    rng = random.Random(0)
    pieces = [*"<>&;/%{}\"' .1X\u200b\xad\u0301\r\0\ufffc犬Ş", "<b>", "</b>", "<p>", "</p>", "<br>"]
    pieces += [
        "dog",
        "DOG",
        " the ",
        " ",
        "&amp;",
        "&nbsp;",
        "%s",
        "🐕",
        "<code>",
        "</code>",
        "1. ",
    ]
    lines = ["".join(rng.choices(pieces, k=rng.randint(1, 12))) for _ in range(60)]
    for markup, raw in [("none", False), ("html", False), ("xml", True)]:
        options = {"markup": markup, "raw": raw, "glossary": {"dog": "K<r", "犬": "Hund"}}
        for result in any_model.translate(lines, 2, max_length=8, alignment=True, **options):
            assert not re.search("[\r\n]", result.text)
            for tag in ("<b>", "</b>", "<br>", "<code>"):
                assert result.text.count(tag) == result.source.count(tag), result
            for a, b, c, d in result.hypotheses[0].alignment:
                assert result.source[a:b] and result.text[c:d], result


@pytest.mark.parametrize(
    ("markup", "source", "expected"),
    [
        (
            "xml",
            "Today the <a>old <b>dog</b></a> sees the ball.",
            "der <a>alte <b>Hund</b></a> den",
        ),
        ("xml", "Today the old dog <v>sees</v> the ball.", "Heute <v>sieht</v> der"),
        ("none", "Today the old <b>dog</b> sees the ball.", "alte <b>Hund</b> den"),
        ("xml", f'<bx id="1"/><g>{LINE}</g><ex id="1"/>', '<bx id="1"/><g>Heute'),
        ("xml", f"</i>{LINE}<!-- dog --><b>", "Ball.<!-- dog --><b>"),
        ("html", f"<li>{LINE}</li><li>{LINE}</li>", "den Ball.</li><li>Heute sieht"),
        ("html", f"{LINE} <code>a <i>dog</i></code>", "den Ball. <code>a <i>dog</i></code>"),
        ("html", f'{LINE} <b translate="no">dog</b>', 'den Ball. <b translate="no">dog</b>'),
        ("html", "Today the old d&#111;g sees the&nbsp;ball.", "Hund den&nbsp;Ball."),
        ("html", f"{LINE} <button>7</button> {LINE}", "Ball. <button>7</button> Heute"),
        ("xml", "The dog sees <g>www.a.com/b</g>&amp;", "<g>www.a.com/b</g>&amp;"),
        ("none", "The dog sees {n, select, a {<b>#</b> c}}.", "{n, select, a {<b>#</b> c}}"),
        ("html", f"{LINE}<br>{LINE}", "den Ball.<br>Heute sieht der alte Hund den Ball."),
        ("xml", "<g>{na</g><i>me}</i>", "<g>{na</g><i>me}</i>"),
    ],
)
def test_tags_follow_their_words(translator, markup, source, expected):
    assert expected in translator.translate([source], markup=markup)[0].text


def test_text_from_a_glossary_is_escaped(translator):
    (result,) = translator.translate([LINE], markup="xml", glossary={"dog": "<Hund&Co>"})
    assert "&lt;Hund&amp;Co&gt;" in result.text


def test_a_term_may_hold_an_entity(translator, monkeypatch):
    monkeypatch.setattr(Repertoire, "reads", lambda *_: True)
    (result,) = translator.translate(["The R&amp;D dog."], markup="xml", glossary={"R&D": "F&E"})
    assert "F&amp;E" in result.text
    assert result.text.count("&") == 1


@pytest.mark.parametrize("space", ["&nbsp;", "<br>"])
def test_what_stands_for_a_space_is_read_as_one(translator, space):
    (part,) = (
        translator._pipeline(1, {"markup": "html"}, None)
        .preparer.from_text(f"the{space}.dog")
        .parts
    )
    assert part.source.text == "the .dog"


def test_raw_markup_may_have_the_placeholder_character(translator):
    line = "<ph>a</ph> \ufffc <ph>b</ph>"
    assert translator.translate([line], markup="xml", raw=True)[0].text == line


def test_an_alignment_counts_characters_of_the_line_as_given(model):
    line = "  Today the  old d\xadog sees the <b>ball</b>."
    output = spawn(
        "translate", "-m", model, "--alignment", "--format", "jsonl", input=line.encode()
    )
    result = json.loads(output.stdout)
    (best,) = result["hypotheses"]
    pairs = {(line[a:b], best["text"][c:d]) for a, b, c, d in best["alignment"]}
    assert result["source"] == line
    assert pairs >= {("old", "alte"), ("d\xadog", "Hund"), ("sees", "sieht"), ("ball", "Ball")}
