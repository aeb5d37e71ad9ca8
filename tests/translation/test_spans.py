"""What is protected, copied or cleaned by default."""

import json
import random
import re
from pathlib import Path

import pytest

from nmt_cli import NmtError, Translator
from nmt_cli.search.beam import Frontier
from nmt_cli.text.spans import find_spans
from nmt_cli.translation.source.repertoire import Repertoire
from nmt_cli.translation.source.tracked import Tracked
from tests.helpers import MICRO, nmt

SPANS = [
    *("%s", "%2$d", "%(name)s", "%-5.2f", "%@", "%1", "%PATH%", "{0}", "{user.name}", "{{ x }}"),
    *("${HOME}", "$USER", "{n, plural, one {# a} other {# b}}", "<%= y %>", "</s>", "<unk>"),
    *("https://example.com/a_(b)?c=1&d=2#e", "www.example.org/ü", "example.org/path"),
    *("WWW.EXAMPLE.ORG", "mailto:?subject=Hi"),
    *("o.b+c@mail.example.org", "🐕", "👩🏽‍🔬", "🇩🇪", "❤️", "7️⃣", "&amp;", "\ufffc"),
    *(
        "%L1",
        "%n",
        "%{x}",
        "%count%",
        "%1%",
        "%0:s",
        "%,d",
        "%Y",
        "$1",
        "@name@",
        "[X6X]",
        "$t(a.b)",
    ),
    *("``a *b* c``", "`make`", ":ref:`a-b`", ":py:func:`a`", "`Name`_", "|name|", "[#a]_"),
    *("__init__", "[code]a b[/code]", "<https://example.com>", "@:a.b", r"a\_b"),
]


@pytest.mark.parametrize("span", SPANS)
@pytest.mark.parametrize("around", ["See {}.", "(a {}), b", "“{}”", "请看{}。"])
def test_a_span_is_found_with_nothing_around_it(span, around):
    line = around.replace("{}", span)
    assert [line[start:end] for start, end in find_spans(line, [])] == [span]


@pytest.mark.parametrize(
    "line", ["50% of it, 100%sure", "US$5 or $10", "a < b, c > d", "and/or w.r.t. Tom & Ann © 2020"]
)
def test_prose_has_no_spans(line):
    assert find_spans(line, []) == []


@pytest.mark.parametrize(
    ("line", "spans"),
    [
        ("Showing :first-:last of :total", [":first", ":last", ":total"]),
        ("Note:this, at 10:30, is it :D", []),
        ("Move $2 to $1.", ["$2", "$1"]),
        ("It is $2, $1.50 or $1 million.", []),
        ("%dx%d, %ld%%", ["%d", "%d", "%ld", "%%"]),
        (r"Open C:\new\table.", [r"C:\new\table"]),
        (r"Copy C:\My Files\a.txt to D:\ now", [r"C:\My Files\a.txt", "D:\\"]),
        ("Got ~a, in ~5 days", ["~a"]),
        ("``A quote'' and `one' or `two', a | b | c", []),
    ],
)
def test_a_placeholder_is_told_from_prose_by_what_is_around_it(line, spans):
    assert [line[start:end] for start, end in find_spans(line, [])] == spans


@pytest.mark.parametrize("options", [{"beam": 1}, {"nbest": 3, "max_length": 5}])
def test_every_span_comes_out_once(any_model, sources, options):
    rng, lines, wanted = random.Random(0), [], []
    for source in sources[:25]:
        words, spans = source.split(), rng.sample([*SPANS, "Şanlıurfa", "漢", "AB-12"], 3)
        for span in spans:
            words.insert(rng.randint(0, len(words)), span + rng.choice(["", "", ","]))
        lines.append(" ".join(words))
        wanted.append(spans)
    results = any_model.translate(lines, protect=[r"AB-\d+"], **{"max_length": 30} | options)
    for result, spans in zip(results, wanted, strict=True):
        for hypothesis in result.hypotheses:
            assert all(hypothesis.text.count(span) == result.source.count(span) for span in spans)


def test_a_span_stands_where_its_neighbours_are(translator):
    (result,) = translator.translate(["The dog %s sees the ball."])
    assert (result.text, result.flags) == ("Der Hund %s sieht den Ball.", ["protected"])


def test_plain_prose_is_as_with_raw(any_model, sources):
    usual, raw = (any_model.translate(sources[:9], max_length=20, raw=r) for r in (False, True))
    assert usual == raw


def test_raw_protects_and_copies_nothing(translator):
    results = translator.translate(["The dog sees %s.", "7"], raw=True, protect="dog")
    assert not any(re.search("%s|dog|7", result.text) for result in results)


@pytest.mark.parametrize("line", ["7", "...", "(3) 4,5 %", "%s: {a}", "https://example.com 🐕"])
def test_a_line_with_no_letters_is_copied(translator, monkeypatch, line):
    monkeypatch.setattr(Frontier, "admit", lambda *_: pytest.fail("The model was asked."))
    (result,) = translator.translate([line])
    assert (result.text, result.flags, result.hypotheses[0].length) == (line, [], 0)


def test_words_that_stay_untranslated_are_flagged(translator):
    (result,) = translator.translate(["Это текст."])
    assert (result.text, result.flags) == ("Это текст.", ["untranslated"])


@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize("shape", ["1. {}", "- {}", "(a) {}", "• 2.1. {}", "🎉 {}", "{} 🎉"])
def test_what_stands_beside_a_sentence_is_copied(translator, sources, shape, split):
    plain, result = translator.translate(
        [sources[0], shape.format(sources[0])], split_sentences=split
    )
    assert (result.text, result.flags) == (shape.format(plain.text), [])


def test_a_model_trained_on_digits_gets_them():
    rng = random.Random(0)
    rows = [" ".join(rng.choices("0123456789", k=5)) for _ in range(60)]
    Path("train.tsv").write_text("".join(f"{row}\tab cd ef\n" for row in rows))
    nmt("preprocess", "train.tsv")
    nmt("train", *MICRO, "--max-steps", 1)
    config = json.loads((path := Path("nmt-model/config.json")).read_text())
    assert config["training"].pop("sources") == {"letterless": 1, "bytes": 0}
    for _ in ("with the record", "as an earlier release stored it"):
        assert Translator.load().translate(["1 2 3"])[0].hypotheses[0].length
        path.write_text(json.dumps(config))


def test_invisible_characters_and_capitals_change_nothing(translator):
    lines = ["The dog sees the ball.", "\ufeffThe d\xadog se\u200bes the\u200e ball.\u2060"]
    plain, invisible, capitals = translator.translate([*lines, lines[0].upper()])
    assert plain.text == invisible.text == "Der Hund sieht den Ball."
    assert capitals.text == plain.text.upper()
    assert "%s" in translator.translate(["THE DOG SEES %s."])[0].text


@pytest.mark.parametrize("word", ["می\u200cخواهم", "क्\u200dष", "ខ្ញុំ\u200bទៅ"])
def test_joiners_that_a_script_needs_stay(translator, word):
    assert translator.translate([f"\u200e{word}"])[0].text == word


@pytest.mark.parametrize("unit", ["🇩🇪", "1 →", "<b>1</b>", "<p>1</p>", "2<x/>", "&amp;"])
def test_a_line_with_hundreds_of_tags_or_symbols_is_copied(translator, unit):
    line = " ".join([unit] * 500)
    assert translator.translate([line], markup="html")[0].text == line


@pytest.mark.parametrize(
    ("line", "glossary"), [("%s 的x光", {}), ("%s ray", {"ray": "X"}), ("%d of the 17th", {})]
)
def test_a_stand_in_is_like_nothing_else_in_its_line(translator, monkeypatch, line, glossary):
    monkeypatch.setattr(Repertoire, "reads", lambda *_: True)
    (part,) = translator._pipeline(1, {"glossary": glossary}, None).preparer.from_text(line).parts
    assert part.source.text.split()[0] in ("Y", "19")


def test_a_bad_pattern_is_refused(translator):
    with pytest.raises(NmtError, match="protect takes regular expressions"):
        translator.translate(["a"], protect=["("])


def test_a_language_code_may_follow_a_byte_order_mark(marian):
    plain, marked = marian.translate([">>fra<< A dog.", "\ufeff>>fra<< A dog."], max_length=9)
    assert marked.hypotheses == plain.hypotheses


def test_tracked_text_keeps_its_origins_through_normalising():
    text = Tracked.of(line := " \tA  cafe\u0301\u00a0b ").normalized()
    assert text.text == "A café b"
    assert [line[slice(*text.origin(*at))] for at in [(2, 6), (7, 8)]] == ["cafe\u0301", "b"]


@pytest.mark.parametrize("raw", [False, True])
def test_the_quick_way_for_plain_lines_changes_nothing(any_model, sources, raw, monkeypatch):
    rng, odd = (
        random.Random(0),
        [*"<>%{*_`@&:.) \t\u200b\ufe0f\u00ad\u0301²ÜЖ猫🦊", "a) ", "www.", "THE", "1"],
    )
    lines = [*sources, "a) The dog.", "THE DOG.", "Собака видит кошку.", "word " * 400 + "end"]
    for line in sources * 8:
        at = rng.choice([0, rng.randrange(len(line)), len(line)])
        lines.append(line[:at] + rng.choice(odd) + line[at:])
    preparer = any_model._pipeline(1, {"raw": raw}, None).preparer
    plain = list(filter(preparer._is_plain, lines))
    assert len(sources) < len(plain) < len(lines)
    quick = list(map(preparer.from_text, plain))
    monkeypatch.setattr(preparer, "_is_plain", lambda _: False)
    assert quick == list(map(preparer.from_text, plain))
