"""Terms, and typed prefixes: what the search is constrained to write."""

import random
from pathlib import Path

import pytest

from nmt_cli import Glossary, NmtError
from nmt_cli.translation.source.parts import Prefix
from nmt_cli.translation.target.drafts import Draft
from nmt_cli.translation.target.restoring import restore
from tests.helpers import nmt, refused

LINE = "The old dog sees the ball."
TBX = """<?xml version="1.0"?><martif type="TBX"><text><body><termEntry>
<langSet xml:lang="de-DE">
  <tig><term>Töle</term>
  <termNote type="administrativeStatus">deprecatedTerm-admn-sts</termNote></tig>
  <tig><term>Kläffer</term><termNoteGrp>
  <termNote type="normativeAuthorization">supersededTerm</termNote></termNoteGrp></tig>
  <ntig><termGrp><term>Köter</term></termGrp></ntig></langSet>
<langSet xml:lang="en"><tig><term>hound</term></tig><tig><term>dog</term></tig></langSet>
</termEntry></body></text></martif>"""
TBX_3 = """<tbx xmlns="urn:iso:std:iso:30042:ed-2"><text><body><conceptEntry>
<langSec xml:lang="en"><termSec><term>dog</term></termSec></langSec>
<langSec xml:lang="fr"><termSec><term>chien</term></termSec></langSec>
<langSec xml:lang="de"><termSec><term>Köter</term></termSec></langSec>
</conceptEntry></body></text></tbx>"""


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("a hot dog stand owner", ["dog stand owner"]),
        ("Dog, dogma, hotdog, hot dog", ["Dog", "hot dog"]),
        ("it is IS", ["IS"]),
        ("我的小狗叫", ["小狗"]),
        ("C++ and C", ["C++"]),
        ("3D, hyphen", ["3D", "hyphen"]),
    ],
)
def test_the_longest_match_wins_at_word_boundaries(text, terms):
    sources = ["dog", "hot dog", "dog stand owner", "IS", "狗", "小狗", "C++", "3d", "hy\xadphen"]
    found = Glossary(dict.fromkeys(sources, "x")).find(text)
    assert [text[start:end] for start, end, _ in found] == terms


@pytest.mark.parametrize("beam", [1, 5])
@pytest.mark.parametrize(
    ("glossary", "expected"),
    [
        ({"dog": "Köter"}, "Der alte Köter sieht den Ball."),
        ({"ball": "ball"}, "Der alte Hund sieht den ball."),
        ({"dog": "Lehrer", "ball": "Apfel"}, "Der alte Lehrer sieht den Apfel."),
    ],
)
def test_a_term_takes_the_place_of_the_models_word(translator, glossary, expected, beam):
    assert translator.translate([LINE], beam, glossary=glossary)[0].text == expected


def test_a_term_may_have_an_ending_a_capital_or_another_listed_form(translator):
    entries = [("old", "alt"), ("the", "der"), ("the", "den"), ("dog", "Köter"), ("dog", "Hund")]
    assert translator.translate([LINE], glossary=entries) == translator.translate([LINE])


def test_a_noun_may_start_a_compound(translator):
    lines = ["The sister sees the ball."]
    assert translator.translate(lines, glossary={"sister": "Schwe"}) == translator.translate(lines)


def test_every_term_comes_out(any_model, sources):
    rng = random.Random(0)
    words = sorted(
        {word for line in sources for word in line.lower()[:-1].split() if word.isalpha()}
    )
    glossary = {word: f"Qu{word}ž" for word in rng.sample(words, len(words) // 5)}
    for result in any_model.translate(sources[:12], 2, nbest=2, max_length=40, glossary=glossary):
        for word in set(result.source.lower()[:-1].split()) & set(glossary):
            assert all(glossary[word] in hypothesis.text for hypothesis in result.hypotheses)
            assert "term" in result.flags


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("terms.tsv", "dog\tKöter\r\n"),
        ("terms.csv", "\ufeffde;note;en\nKöter;rude;dog\n"),
        ("terms.csv", "Target term,Source term\nKöter,dog\n"),
        ("terms.csv", "Translation,Term\nKöter,dog\n"),
        ("terms.jsonl", '{"en": "dog", "de": "Köter"}\n'),
        ("terms.tbx", TBX),
        ("terms.xml", TBX_3),
    ],
)
def test_a_glossary_is_any_corpus_or_tbx(model, name, content):
    Path(name).write_text(content, encoding="utf-8")
    Path("in").write_text(LINE)
    result = nmt("translate", "in", "-m", model, "--glossary", name)
    assert result.stdout == "Der alte Köter sieht den Ball.\n"
    assert "1 term (line 1)" in result.stderr


def test_a_first_row_that_looks_like_languages_is_an_entry():
    Path("terms.tsv").write_text("IS\tIS\nit\tes\ndog\tKöter\n", encoding="utf-8")
    assert Glossary.load("terms.tsv", "en-de").find("IS it") == [(0, 2, ("IS",)), (3, 5, ("es",))]


def test_a_region_chooses_among_a_glossarys_columns(model, translator):
    Path("terms.csv").write_text("en,de-DE,de-AT\ndog,Lehrer,Köter\n", encoding="utf-8")
    Path("in").write_text(LINE)
    Path("nmt.toml").write_text('[translate]\nglossary = "terms.csv"\nlangs = "en,de-AT"')
    (result,) = translator.translate([LINE], glossary="terms.csv", langs="en,de-AT")
    assert nmt("translate", "in", "-m", model).stdout == f"{result.text}\n"
    assert "Köter" in result.text


@pytest.mark.parametrize("target", ["\ufffd", "m²"])
def test_a_term_that_the_subwords_would_change_comes_out(marian, target):
    assert target in marian.translate([LINE], 2, max_length=9, glossary={"dog": target})[0].text


def test_mistakes_in_a_glossary(model, translator):
    Path("terms.tsv").write_text("dog\tKöter\n", encoding="utf-8")
    assert "terms.tsv" in refused(
        "translate", "-m", model, "--glossary", "terms.tsv", "-o", "terms.tsv"
    )
    assert "missing.tsv" in refused("translate", "-m", model, "--glossary", "missing.tsv")
    with pytest.raises(NmtError, match="pairs of strings"):
        translator.translate([LINE], glossary=["ab"])
    with pytest.raises(NmtError, match="a file or pairs"):
        translator.translate([LINE], glossary=True)


def test_a_typed_prefix_goes_on_as_the_whole_translation_does(translator):
    (whole,) = translator.translate([LINE])
    prefixes = [whole.text[:end] for end in range(len(whole.text) + 1)]
    for result in translator.translate([LINE] * len(prefixes), prefixes=prefixes):
        assert result.text == whole.text
        assert result.hypotheses[0].logprob == pytest.approx(whole.hypotheses[0].logprob, abs=1e-3)


@pytest.mark.parametrize(
    "prefix", ["Die al", "Ein ", "Şu 🐕 x", "Der %s Hund", "a%s", "漢", "漢 ", "\ufffd"]
)
def test_any_prefix_is_kept(any_model, prefix):
    lines = ["The %s dog sees the ball.", LINE]
    typed, free = any_model.translate(lines, 3, nbest=3, max_length=20, prefixes=[prefix, None])
    assert all(
        (h.text + " ").startswith(prefix) and h.text.count("%s") == 1 for h in typed.hypotheses
    )
    assert free.text == any_model.translate([LINE], 3, max_length=20)[0].text


@pytest.mark.parametrize("prefix", ["<b>Der", "%s%d", "→ Der <b>", "Der"])
def test_a_typed_tag_or_symbol_is_not_put_in_again(any_model, prefix):
    lines = ["The <b>dog</b> %s %d sees → it.", ""]
    result, empty = any_model.translate(lines, 2, max_length=9, prefixes=[prefix] * 2)
    assert result.text.startswith(prefix)
    assert empty.text == prefix
    assert [result.text.count(kept) for kept in ("<b>", "</b>", "%s", "%d", "→")] == [1] * 5


def test_a_tag_after_a_prefix_touches_its_word(translator):
    (part,) = (
        translator._pipeline(1, {}, None).preparer.from_text("The <b>dog</b> sees.", "Der").parts
    )
    draft = Draft(part, translator._subwords, "Der X Hund Y sieht.", [0], prefix=Prefix("Der"))
    words = restore([draft], "de")
    assert "".join(word.gap + word.text for word in words) == "Der <b>Hund</b> sieht."


def test_a_stream_takes_a_prefix_for_each_line(translator):
    lines, prefixes = [LINE] * 3, ["Die", None, "Ein "]
    streamed = translator.stream(iter(lines), prefixes=iter(prefixes), read_ahead=2)
    assert [r.text for r in streamed] == [
        r.text for r in translator.translate(lines, prefixes=prefixes)
    ]


def test_prefixes_must_match_the_lines(translator):
    with pytest.raises(NmtError, match="2 lines but 1 prefixes"):
        translator.translate(["a", "b"], prefixes=["c"])
