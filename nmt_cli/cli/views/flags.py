"""The summary of the lines to check."""

from collections import Counter
from collections.abc import Iterator

from nmt_cli.translation.flags import COMPARE, FLAGS

_SHOWN = 5  # The summary gives this many line numbers for each flag.


def meaning(flag: str) -> str:
    """Return what a flag means, as a clause."""
    sentence = FLAGS[flag].meaning
    return sentence[0].lower() + sentence[1:]


class Summary:
    def __init__(self) -> None:
        self._flagged, self._counts = 0, Counter[str]()
        self._first: dict[str, list[int]] = {flag: [] for flag in FLAGS}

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
            what, remedy = meaning(flag), FLAGS[flag].remedy
            if is_split and "--split-sentences" in remedy:
                remedy = COMPARE
            yield f"  {count:,} {flag} (line{'s' * (count > 1)} {numbers}): {what}. {remedy}"
