import json
import random
from pathlib import Path
from types import SimpleNamespace

import pytest

from nmt_cli.text.languages import Languages
from nmt_cli.translation.source.parts import Part
from nmt_cli.translation.source.tracked import Tracked
from nmt_cli.translation.target.checks import Checker
from nmt_cli.translation.target.drafts import Draft
from nmt_cli.translation.target.numbers import changes_a_number
from tests.helpers import nmt

SUBWORDS = SimpleNamespace(unk=2)
COPIED = "Add item details, such as a name."


def flags_of(source, text, tokens=(1,), langs="en-de"):
    draft = Draft(Part(Tracked.of(source), [1]), SUBWORDS, text, list(tokens))
    return Checker(Languages.parse(langs), 0.1).flags(draft)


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
        ("Free", "TÉU, TPAC, TPMD, TPG, TM, TMÉU, TACI, TC, TCR:", {"repetition"}),
        ("FAQ", "Häufig gestellte Fragen", set()),
        ("17", "siebzehn, oder eins mehr als sechzehn, und eins weniger als achtzehn", set()),
        (COPIED, COPIED, {"untranslated"}),
        (COPIED, "Add item details, such as name.", {"untranslated"}),
        ("Delete this file", "Delete this file", {"untranslated"}),
        ("The Lord of the Rings", "The Lord of the Rings", set()),
        ("Ursula von der Leyen", "Ursula von der Leyen", set()),
        ("status quo", "status quo", set()),
        ("Tom was in Berlin in April.", "Tom war im April in Berlin.", set()),
    ],
)
def test_flags_of_a_text(source, text, flags):
    assert flags_of(source, text) == flags


@pytest.mark.parametrize("langs", ["en-en", "en-US,en-GB", "nb-da", "hr-bs", "src-tgt"])
def test_a_copy_is_no_fault_between_languages_that_are_alike(langs):
    assert flags_of(COPIED, COPIED, langs=langs) == set()


def test_a_hole_is_flagged():
    assert flags_of("Egypt", "\ufffdgypten", [SUBWORDS.unk, 1]) == {"low_confidence"}


@pytest.mark.parametrize(
    ("source", "right", "wrong"),
    [
        ("at 14:45.", "à 14 h 45.", "à 14 h 50."),
        ("at 14:45", "um 14.45 Uhr", "um 15.45 Uhr"),
        ("at 3 pm", "um 15.00 Uhr", "um 13 Uhr"),
        ("at 3 a.m.", "um 3 Uhr", "um 15 Uhr"),
        ("at 2.15pm", "à 14h15", "à 14h50"),
        ("at 12:30 AM", "um 0:30 Uhr", "um 1:30 Uhr"),
        ("at 8 in the evening", "um 20 Uhr", "um 18 Uhr"),
        ("from 3 to 5 pm", "de 15 h à 17 h", "de 13 h à 17 h"),
        ("um 21 Uhr", "at 9 pm", "at 9 am"),
        ("the 1990s", "die 90er", "die 80er"),
        ("the 1990's", "les années 90", "les années 1980"),
        ("the 1990s", "die Neunziger", "die 1890er"),
        ("the 60s", "les années 1960", "en 1960"),
        ("in 2012-13", "en 2012-2013", "en 2012-2014"),
        ("on 12/31/85", "am 31.12.1985", "am 30.12.1985"),
        ("on 12/24", "am 24.12.", "am 25.12."),
        ("the 21st century", "le XXIe siècle", "le 12e siècle"),
        ("won 2-1", "gewann 2:1", "gewann 3:1"),
        ("2.5 billion", "2,5 Milliarden", "2,5 Billionen"),
        ("$3bn", "3 000 millions de dollars", "3 millions de dollars"),
        ("3 trillion", "3 Billionen", "3 Milliarden"),
        ("30 thousand", "30.000", "3.000"),
        ("1.5 billion", "15亿", "1.5亿"),
        ("25 million", "25 miljoonaa", "52 miljoonaa"),
        (".5 kg", "0,5 kg", "5 kg"),
        ("50ft up", "in 15 m Höhe", "in 25 m Höhe"),
        ("at 130mph", "mit 210 km/h", "mit 120 km/h"),
    ],
)
def test_a_number_may_be_written_in_another_way(source, right, wrong):
    assert not changes_a_number(source, right)
    assert changes_a_number(source, wrong)


def test_no_text_breaks_the_check_of_numbers():
    rng = random.Random(0)
    words = [*"0159.,:/-'h ٣²", "12", "1990", "000", "9" * 5000, " pm", "s", " billion", "ft"]
    for _ in range(500):
        text = "".join(rng.choices(words, k=rng.randint(1, 8)))
        assert not changes_a_number(text, text)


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
