"""Translating with a memory. The references say what the toy model's language pair should give."""

import json

import pytest

from nmt_cli import Memory
from nmt_cli.search.scheduler import Scheduler
from tests.helpers import nmt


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
    """Each has a pair, and the same pair with another second word."""
    found = []
    for pair in pairs:
        words = [side.split() for side in pair]
        for other in ([side.split() for side in each] for each in pairs):
            if other[0][1] not in words[0]:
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
