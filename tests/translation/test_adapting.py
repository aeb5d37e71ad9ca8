"""Translating with a memory. The references say what the toy model's language pair should give."""

import json
import math
from dataclasses import replace

import pytest

from nmt_cli import Memory, Translator
from nmt_cli.documents.translating import Translations
from nmt_cli.search.scheduler import Scheduler
from nmt_cli.text.languages import Languages
from nmt_cli.translation.adapting import adapter
from nmt_cli.translation.rescuing import Rescuer
from tests.helpers import nmt, refused


def memory_of(*pairs):
    memory = Memory()
    for source, target in pairs:
        memory.add(source, target)
    return memory


@pytest.fixture(scope="module")
def pairs(corpus, sources, translator):
    """These are the long test pairs that the model translates rightly."""
    targets = (corpus / "test.de").read_text(encoding="utf-8").splitlines()
    rows = zip(sources, targets, translator.translate(sources), strict=True)
    return [(s, t) for s, t, result in rows if result.text == t and len(s.split()) > 5]


@pytest.fixture(scope="module")
def edits(pairs):
    """Each has a pair, and the same pair with another second word, which suits its first."""
    found = []
    for pair in pairs:
        words = [side.split() for side in pair]
        for other in ([side.split() for side in each] for each in pairs):
            has_same_article = all(a[0] == b[0] for a, b in zip(words, other, strict=True))
            if has_same_article and other[0][1] not in words[0]:
                new = [" ".join([a[0], b[1], *a[2:]]) for a, b in zip(words, other, strict=True)]
                found.append((pair, tuple(new)))
                break
    return found


def test_an_exact_match_is_returned_as_approved_without_the_model(translator, monkeypatch):
    searched = []
    monkeypatch.setattr(Scheduler, "run", lambda _, requests, *a, **k: searched.extend(requests))
    memory = memory_of(("Say “yes”.", "Sag\u00a0„ja“."), ("It rains.", "Es regnet."))
    lines = ['Say "yes".', "It rains. It rains."]
    results = translator.translate(lines, memory=memory, split_sentences=True)
    assert [each.text for each in results] == ["Sag\u00a0„ja“.", "Es regnet. Es regnet."]
    assert [each.origin for each in results] == ["memory", "memory"]
    assert not searched


def test_an_added_pair_counts_for_the_next_line(translator, pairs):
    (source, _), memory = pairs[0], Memory()
    results = translator.stream([source, source], memory=memory, read_ahead=1)
    assert next(results).origin == "model"
    memory.add(source, "So und nicht anders.")
    assert next(results).text == "So und nicht anders."


def test_a_changed_word_follows_the_new_source(translator, edits):
    checked = 0
    for old, (source, target) in edits:
        if translator.translate([source])[0].text == target:
            (result,) = translator.translate([source], memory=memory_of(old))
            assert result.text == target
            checked += result.origin == "adapted"
    assert checked >= 3


def test_the_wording_of_a_match_carries_over(translator, edits):
    """The approved text has a word that the model would not choose, far from the change."""
    carried = 0
    for (old_source, old_target), (source, _) in edits:
        words = old_target.split()
        words[-2] = words[2]
        memory = memory_of((old_source, " ".join(words)))
        (plain,), (adapted,) = (translator.translate([source], memory=m) for m in (None, memory))
        carried += adapted.text.split()[-3:] == words[-3:] != plain.text.split()[-3:]
    assert carried > len(edits) / 2


def test_an_unrelated_memory_changes_nothing(translator, sources):
    memory = memory_of(("Quarterly revenue rose sharply", "Der Umsatz stieg stark"))
    assert translator.translate(sources, memory=memory) == translator.translate(sources)


def test_a_glossary_wins_over_an_exact_match(translator, pairs):
    source, target = pairs[0]
    glossary = {source.split()[2]: "Zebra"}
    (result,) = translator.translate([source], memory=memory_of(pairs[0]), glossary=glossary)
    assert "Zebra" in result.text
    assert result.text.split()[0] == target.split()[0]
    assert result.origin != "memory"


def test_the_earlier_memory_wins_on_the_command_line(model, tmp_path):
    (tmp_path / "a.tsv").write_text("Good day.\tGuten Tag.\n")
    (tmp_path / "b.tsv").write_text("Good day.\tMoin.\nThank you.\tDanke.\n")
    (tmp_path / "in.txt").write_text("Good day.\nThank you.\n")
    memories = "--memory", "a.tsv", "--memory", "b.tsv"
    nmt("translate", "in.txt", "-o", "out", "-m", model, *memories, "--format", "jsonl")
    rows = map(json.loads, (tmp_path / "out").read_text().splitlines())
    found = [(row["hypotheses"][0]["text"], row["origin"]) for row in rows]
    assert found == [("Guten Tag.", "memory"), ("Danke.", "memory")]


def test_the_output_may_not_replace_a_file_of_the_memory(model, tmp_path):
    (tmp_path / "old.en").write_text("Good day.\n")
    (tmp_path / "old.de").write_text("Guten Tag.\n")
    (tmp_path / "in.txt").write_text("Thank you.\n")
    assert "old.de" in refused(
        "translate", "in.txt", "-o", "old.de", "-m", model, "--memory", "old"
    )
    assert (tmp_path / "old.de").read_text() == "Guten Tag.\n"


@pytest.mark.parametrize("keywords", [{}, {"sample": True}])
def test_an_approved_sentence_starts_every_hypothesis(translator, sources, keywords):
    memory = memory_of(("It rains.", "Es regnet."))
    (result,) = translator.translate(
        [f"It rains. {sources[0]}"], memory=memory, nbest=3, split_sentences=True, **keywords
    )
    assert [each.text[:10] for each in result.hypotheses] == ["Es regnet."] * 3


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("Fish and chips.", "Fisch &amp; Chips."),
        ("Fish and chips. Tom and Jerry.", "Fisch &amp; Chips. Tom &amp; Jerry."),
        ("Write &amp;lt; here.", "Schreib &amp;lt; hier."),
        ("Type &lt;b&gt;x&lt;/b&gt; here.", "Tipp &lt;b&gt;x&lt;/b&gt; hier."),
    ],
)
def test_approved_text_is_escaped_once(translator, line, expected):
    memory = memory_of(
        ("Fish and chips.", "Fisch &amp; Chips."),
        ("Tom and Jerry.", "Tom & Jerry."),
        ("Write &lt; here.", "Schreib &lt; hier."),
        ("Type <b>x</b> here.", "Tipp <b>x</b> hier."),
    )
    (result,) = translator.translate([line], memory=memory, markup="html", split_sentences=True)
    assert result.text == expected


def test_tags_that_only_the_approved_text_has_do_not_show_as_text(translator, pairs):
    source, target = pairs[0]
    memory = memory_of((source, f"<b>{target}</b>"))
    assert translator.translate([source], memory=memory, markup="html")[0].text == target


def test_a_no_break_space_stays_in_a_list_item(translator):
    memory = memory_of(("It rains.", "Es\u00a0regnet."))
    (result,) = translator.translate(["- It rains."], memory=memory)
    assert result.text == "- Es\u00a0regnet."


def test_a_match_may_be_only_a_list_marker(translator):
    (result,) = translator.translate(["a •"], memory=memory_of(("•", "Hund")), raw=True)
    assert result.origin == "adapted"


def test_a_term_in_an_address_does_not_spoil_an_exact_match(translator):
    source, target = "See https://a.org/file now.", "Sieh https://a.org/file jetzt."
    memory = memory_of((source, target))
    (result,) = translator.translate([source], memory=memory, glossary={"file": "Datei"})
    assert (result.text, result.origin) == (target, "memory")


@pytest.mark.parametrize(("term", "is_used"), [("Akte", True), ("Datei", False)])
def test_a_glossary_wins_over_a_whole_message(term, is_used):
    memory = memory_of(("Open the file {name}", "Akte {name} öffnen"))
    keywords = {"glossary": {"file": term, "name": "Bezeichnung"}}
    translations = Translations(None, Languages("en", "de"), keywords, memory)
    assert translations.ask(["Open the file {name}"], "key", whole=True).changed == is_used


def test_every_hypothesis_and_a_rescued_one_are_checked_for_staleness(
    translator, edits, monkeypatch
):
    def rescue(_, searches):
        for search in searches:
            search.drafts = [replace(search.drafts[0], forced=frozenset())]

    monkeypatch.setattr(adapter, "_SUSPECT", -math.inf)
    monkeypatch.setattr(adapter, "_STALE", math.inf)
    monkeypatch.setattr(Rescuer, "__call__", rescue)
    old, (source, _) = edits[0]
    for nbest in (1, 3):
        (result,) = translator.translate([source], memory=memory_of(old), nbest=nbest)
        assert ["stale" in each.flags for each in result.hypotheses] == [True] * nbest


def test_a_line_that_names_another_language_does_not_use_the_memory(imported):
    translator = Translator.load(imported, device="cpu", langs="en-de")
    memory = memory_of(("The dog sees a cat.", "Der Hund sieht eine Katze."))
    lines = [">>deu<< The dog sees a cat.", ">>fra<< The dog sees a cat."]
    results = translator.translate(lines, beam=1, max_length=4, memory=memory)
    assert [each.origin for each in results] == ["memory", "model"]
