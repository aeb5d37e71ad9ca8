"""The flags, which say what a person should check in a translation."""

from collections.abc import Iterable
from typing import NamedTuple

COMPARE = "Compare it with its source."


class Flag(NamedTuple):
    meaning: str
    remedy: str = COMPARE  # The command line suggests this.


FLAGS = {  # The worst comes first.
    "source_changed": Flag("The source has changed since a person translated it"),
    "replaced": Flag("It has taken the place of what a person wrote"),
    "fuzzy": Flag("It is marked as fuzzy"),
    "language": Flag("No model translates its language", "Add a model for it, or -m auto."),
    "length_cap": Flag("It was cut off", "Raise --max-length, or add --split-sentences."),
    "untranslated": Flag("It is still in the source's words", "Check the source's language."),
    "repetition": Flag("It repeats itself or runs on", "Try a wider --beam, or --split-sentences."),
    "omission": Flag("A sentence or clause may be missing", "Add --split-sentences."),
    "number": Flag("A number has changed", r"--protect '\d+([.,]\d+)*' copies numbers."),
    "stale": Flag("It may still say what its match in the memory says"),
    "ambiguous": Flag("The memory has more than one translation", "Keep one, or give contexts."),
    "order": Flag("The placeholders had to keep their order"),
    "protected": Flag("The place of a placeholder, name or symbol is a guess"),
    "term": Flag("A term was put in by force", "Check its grammar."),
    "markup": Flag("The place of some formatting is a guess"),
    "low_confidence": Flag("The model is unsure", "Fine-tuning on such text may help."),
    "close_match": Flag("The memory has a close match"),
    "removed": Flag("A person wrote this, and it is not in use"),
}

_RANKS = {flag: rank for rank, flag in enumerate(FLAGS)}


def worst_first(flags: Iterable[str]) -> list[str]:
    return sorted(set(flags), key=_RANKS.__getitem__)


def reason(flags: Iterable[str]) -> str:
    return " ".join(f"{FLAGS[flag].meaning} ({flag})." for flag in worst_first(flags))
