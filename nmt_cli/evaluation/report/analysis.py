"""Breaks scores down by the length of lines and the frequency of words, and picks lines to read."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import and_, or_
from typing import NamedTuple, TypeVar

from nmt_cli.evaluation.metrics import Statistics

# These are the lowest values of the buckets.
_LENGTHS = (1, 10, 20, 30, 40, 60)
_FREQUENCIES = (1, 2, 3, 5, 10, 100, 1000)

_Item = TypeVar("_Item")


class Bucket(NamedTuple):
    label: str
    size: int  # The number of lines, or of words in the references.
    scores: list[float]  # There is one for each system.


@dataclass
class WordCounts:
    """Counts a system's words. Each line is matched with its own references, in any word order."""

    written: Counter[str] = field(default_factory=Counter)
    missed: Counter[str] = field(default_factory=Counter)  # Every reference of the line has them.
    added: Counter[str] = field(default_factory=Counter)  # No reference of the line has them.


class Analysis:
    def __init__(self, statistics: Statistics) -> None:
        self._statistics = statistics
        self._systems = range(len(statistics.systems))
        self.chrf = [statistics.line_scores("chrf", system) for system in self._systems]
        self.words = [WordCounts() for _ in self._systems]
        self.required = Counter[str]()  # These are the words on which a line's references agree.
        self._frequencies = Counter[str]()
        self._lengths: dict[
            int, int
        ] = {}  # It maps a line to the number of words in its first reference.
        for line in range(len(statistics.systems[0])):
            self._count_words(line)

    def by_length(self, metric: str) -> list[Bucket]:
        """Score the lines of each range of lengths as a corpus."""
        buckets = []
        for label, lines in _grouped(self._lengths, _LENGTHS).items():
            scores = [self._statistics.corpus_score(metric, each, lines) for each in self._systems]
            buckets.append(Bucket(label, len(lines), scores))
        return buckets

    def by_frequency(self) -> list[Bucket]:
        """Compute the F-measure of the words in each range of frequencies."""
        buckets = []
        for label, words in _grouped(self._frequencies, _FREQUENCIES).items():
            scores = [self._f_measure(counts, words) for counts in self.words]
            buckets.append(Bucket(label, _total(self._frequencies, words), scores))
        return buckets

    def worst_lines(self, system: int) -> list[int]:
        """Return the imperfect lines, from the lowest chrF up."""
        return self._ranked({line: 100 - self.chrf[system][line] for line in self._lengths})

    def wins(self, winner: int, loser: int) -> list[int]:
        """Return the lines where `winner` has the higher chrF, from the widest lead down."""
        ours, theirs = self.chrf[winner], self.chrf[loser]
        return self._ranked({line: ours[line] - theirs[line] for line in self._lengths})

    def _count_words(self, line: int) -> None:
        split = self._statistics.words
        references = [Counter(split(text)) for text in self._statistics.references_of(line)]
        if length := references[0].total():
            self._lengths[line] = length
        required = reduce(and_, references)
        allowed = reduce(or_, references)
        self.required.update(required)
        self._frequencies.update(allowed)
        for counts, lines in zip(self.words, self._statistics.systems, strict=True):
            written = Counter(split(lines[line]))
            counts.written.update(written)
            counts.missed.update(required - written)
            counts.added.update(written - allowed)

    def _f_measure(self, counts: WordCounts, words: list[str]) -> float:
        precision = _share_right(_total(counts.added, words), _total(counts.written, words))
        recall = _share_right(_total(counts.missed, words), _total(self.required, words))
        return 200 * precision * recall / (precision + recall) if precision and recall else 0

    @staticmethod
    def _ranked(gaps: dict[int, float]) -> list[int]:
        return sorted((line for line in gaps if gaps[line] > 0), key=lambda line: -gaps[line])


def usual_errors(errors: Counter[str], uses: Counter[str]) -> Counter[str]:
    """Keep the words that are wrong in most of their uses."""
    return Counter({word: count for word, count in errors.items() if count > uses[word] / 2})


def _grouped(values: dict[_Item, int], starts: Sequence[int]) -> dict[str, list[_Item]]:
    """Sort the keys into labelled buckets by their values. Empty buckets are left out."""
    groups = defaultdict(list)
    for item, value in values.items():
        groups[bisect_right(starts, value) - 1].append(item)
    return {_label(starts, index): groups[index] for index in sorted(groups)}


def _label(starts: Sequence[int], index: int) -> str:
    if index == len(starts) - 1:
        return f"{starts[index]:,}+"
    first, last = starts[index], starts[index + 1] - 1
    return f"{first}" if first == last else f"{first}–{last}"


def _total(counts: Counter[str], words: Iterable[str]) -> int:
    return sum(counts[word] for word in words)


def _share_right(wrong: int, total: int) -> float:
    return 1 - wrong / total if total else 1
