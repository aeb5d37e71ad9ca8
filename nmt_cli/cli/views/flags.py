"""The summary of the lines to check."""

from collections import Counter
from collections.abc import Iterator

_SHOWN = 5  # Line numbers, for each flag.
_FLAGS = {  # What each means, and its remedy.
    "length_cap": ("cut off at the length cap", "Raise --max-length, or add --split-sentences."),
    "repetition": ("it repeats itself", "Try a wider --beam, or --split-sentences."),
    "omission": ("a sentence or clause may be missing", "Add --split-sentences."),
    "number": ("a number has changed", r"--protect '\d+([.,]\d+)*' copies numbers."),
    "protected": ("the model did not place a protected span itself", "Check the words around it."),
    "term": ("a term was put in by force", "Check its grammar."),
    "markup": ("the place of a tag or entity is a guess", "Check the words around it."),
    "low_confidence": (
        "the model is unsure, or lacks a letter",
        "Fine-tuning on such text may help.",
    ),
}


def meaning(flag: str) -> str:
    return _FLAGS[flag][0]


class Summary:
    def __init__(self) -> None:
        self._flagged, self._counts = 0, Counter[str]()
        self._first: dict[str, list[int]] = {flag: [] for flag in _FLAGS}

    def add(self, number: int, flags: list[str]) -> None:
        self._flagged += bool(flags)
        for flag in flags:
            self._counts[flag] += 1
            self._first[flag] += [number] * (self._counts[flag] <= _SHOWN)

    def lines(self, total: int, is_split: bool) -> Iterator[str]:
        if self._flagged:
            yield f"Check {self._flagged:,} of {total:,} lines. --format jsonl lists their flags."
        for flag, count in self._counts.most_common():
            numbers = ", ".join(map(str, self._first[flag])) + ", …" * (count > _SHOWN)
            what, remedy = _FLAGS[flag]
            remedy = "Compare it with its source." if is_split and "split" in remedy else remedy
            yield f"  {count:,} {flag} (line{'s' * (count > 1)} {numbers}): {what}. {remedy}"
