import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from nmt_cli.translation.source.parts import Part
from nmt_cli.translation.source.tracked import Tracked
from nmt_cli.translation.target.checks import flags_of
from nmt_cli.translation.target.drafts import Draft
from tests.helpers import nmt

SUBWORDS = SimpleNamespace(unk=2)


@pytest.mark.parametrize(
    ("source", "text", "flags"),
    [
        ("It is 3,400.5 m.", "Es sind 3.400,5 m.", set()),
        ("1,200,000 in 2013", "1 200 000 en 2013", set()),
        ("At 10:00 on 3/12/2020", "Am 12.03.2020 um 10 Uhr", set()),
        ("7 of twenty", "sieben von 20", {"number"}),
        ("7 dogs", "sieben Hunde", set()),
        ("It is 25.", "إنه ٢٥.", set()),
        ("the number 40718", "Nummer 10 208", {"number"}),
        ("3.5 m", "35 m", {"number"}),
        ("0.5 m", "ein halber Meter", {"number"}),
        ("3,400.5", "3.400.5", {"number"}),
        ("in 1999", "damals", {"number"}),
        ("A dog.", "Ein MS-DUIIIIIIIIIICCCC", {"repetition"}),
        ("A dog.", "Ein Hund, der Hund, der Hund, der Hund.", {"repetition"}),
        ("No, no, no, no, no!", "Nein, nein, nein, nein, nein!", set()),
        ("A dog.", "", {"omission"}),
    ],
)
def test_flags_of_a_text(source, text, flags):
    assert flags_of(Draft(Part(Tracked.of(source), [1]), SUBWORDS, text, [1]), -1) == flags


def test_the_unknown_token_is_flagged():
    draft = Draft(Part(Tracked.of("Egypt"), [1]), SUBWORDS, "gypten", [SUBWORDS.unk, 1])
    assert flags_of(draft, -1) == {"low_confidence"}


def test_good_translations_have_no_flags(translator, sources):
    assert sum(bool(result.flags) for result in translator.translate(sources)) <= 1


def test_an_untrained_model_is_unsure(untrained, sources):
    assert untrained.translate(sources[:1], max_length=3)[0].flags[-1] == "low_confidence"


def test_the_summary_counts_flags_and_names_a_remedy(model, sources):
    Path("in").write_text(f"{sources[0]}\n{' '.join(sources[:3])}\n")
    result = nmt("translate", "in", "-m", model, "--format", "jsonl")
    first, second = (json.loads(line)["flags"] for line in result.stdout.splitlines())
    assert (first, "omission" in second) == ([], True)
    assert "Check 1 of 2 lines" in result.stderr
    assert "1 omission (line 2)" in result.stderr and "--split-sentences" in result.stderr
    assert "Check" not in nmt("translate", "in", "-m", model, "--split-sentences").stderr
    assert (
        "2 length_cap (lines 1, 2)" in nmt("translate", "in", "-m", model, "--max-length", 3).stderr
    )
