"""Gives each possible group its gain: its evidence, plus the log of how common its shape is.

Arrays are indexed by cell, so item i is about the sentences that end just before sentence i.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from nmt_cli.mining.aligning.habits import Habits
from nmt_cli.mining.aligning.path import LARGEST_GROUP, Shape
from nmt_cli.mining.aligning.sentences import Sentence, Texts
from nmt_cli.mining.lexicon import Lexicon
from nmt_cli.mining.stems import Floats, StemLists

_WORD_WEIGHT = 0.35  # Words are not independent, and each is counted from both sides.
_ANCHOR_USES = 4  # An anchor is a stem that both texts have, in at most this many sentences each.
_LENGTH_PENALTY_CAP = 8.0  # Past it, the penalty for unequal lengths grows only slowly.
_SURPRISE_CAP = 4.0  # No length is better evidence than one this many spreads from the median.
# A short text's spread of lengths is drawn towards this usual one, which counts as a few sentences.
_USUAL_SPREAD, _USUAL_WEIGHT = 2.0, 5


class Words(Protocol):
    def evidence(self, rows: range, columns: range, shapes: Sequence[Shape]) -> list[Floats]:
        """Return the evidence of the words of each shape of group, for these cells."""


class Anchors:
    """It scores groups by the rare stems that they share, which is quick in a wide band."""

    def __init__(self, sources: StemLists, targets: StemLists) -> None:
        places = defaultdict[int, tuple[list[int], list[int]]](lambda: ([], []))
        for side, sentences in enumerate((sources, targets)):
            for stem, owner in zip(
                sentences.stems.tolist(), sentences.owners.tolist(), strict=True
            ):
                places[stem][side].append(owner)
        anchors = sorted(
            (source, target, _WORD_WEIGHT * np.log(1 + len(targets) / max(map(len, both))))
            for both in places.values()
            if max(map(len, both)) <= _ANCHOR_USES
            for source in both[0]
            for target in both[1]
        )
        sources_of, targets_of, self._weights = np.array(anchors).reshape(-1, 3).T
        self._rows, self._columns = sources_of.astype(int) + 1, targets_of.astype(int) + 1

    def evidence(self, rows: range, columns: range, shapes: Sequence[Shape]) -> list[Floats]:
        table = np.zeros((LARGEST_GROUP + len(rows), LARGEST_GROUP + len(columns)))
        top, left = rows.start - LARGEST_GROUP, columns.start - LARGEST_GROUP
        near = np.arange(*np.searchsorted(self._rows, [top, rows.stop]))
        near = near[(left <= self._columns[near]) & (self._columns[near] < columns.stop)]
        np.add.at(table, (self._rows[near] - top, self._columns[near] - left), self._weights[near])
        return [_run_sums(_run_sums(table, height).T, width).T for height, width in shapes]


class WordTranslations:
    """It scores groups by every word, with a lexicon for each side."""

    def __init__(self, sides: Sequence[StemLists], lexicons: Sequence[Lexicon]) -> None:
        self._sources, self._targets = sides
        self._lexicons = lexicons

    def evidence(self, rows: range, columns: range, shapes: Sequence[Shape]) -> list[Floats]:
        sources, targets = _ending_at(self._sources, rows), _ending_at(self._targets, columns)
        of_sources = self._lexicons[0].evidence_table(sources, targets, LARGEST_GROUP)[
            :, LARGEST_GROUP:
        ]
        of_targets = self._lexicons[1].evidence_table(targets, sources, LARGEST_GROUP)[
            :, LARGEST_GROUP:
        ]
        return [
            _WORD_WEIGHT * _run_sums(of_sources[width - 1].T, height)
            + _WORD_WEIGHT * _run_sums(of_targets[height - 1].T, width).T
            for height, width in shapes
        ]


class Gains:
    def __init__(self, texts: Texts, habits: Habits, words: Words, shapes: Sequence[Shape]) -> None:
        self._habits, self._words, self._shapes = habits, words, shapes
        self._source, self._target = (_Runs(text, habits, side) for side, text in enumerate(texts))
        kinds = self._source.kinds, self._target.kinds
        self._agreements = np.array([[habits.agreement(a, b) for b in kinds[1]] for a in kinds[0]])

    def __call__(self, rows: range, columns: range) -> Floats:
        source, target, spread = self._source, self._target, self._habits.spread
        gains = np.array(self._words.evidence(rows, columns, self._shapes))
        for gain, (height, width) in zip(gains, self._shapes, strict=True):
            down = np.s_[height - 1, rows.start : rows.stop]
            across = np.s_[width - 1, columns.start : columns.stop]
            difference = np.abs(source.roots[down][:, None] - target.roots[across])
            gain -= np.minimum(difference / spread, _LENGTH_PENALTY_CAP + difference / 4)
            gain += self._agreements[source.boundaries[down]][:, target.boundaries[across]]
            constant = np.log(self._habits.shapes[height, width] / (2 * spread))
            gain += source.evidence[down][:, None] + constant
            gain += target.evidence[across]
        return gains


class _Runs:
    """Describes every run of one text's sentences. Row n of each table is for runs of n + 1."""

    def __init__(self, text: Sequence[Sentence], habits: Habits, side: int) -> None:
        self.kinds = sorted({sentence.boundary for sentence in text})
        front = LARGEST_GROUP + 1, 0
        lengths = np.pad([len(sentence.text) + 1.0 for sentence in text], front, "edge")
        lengths *= habits.ratio ** (-0.5 if side else 0.5)
        joins = np.pad([habits.join(side, sentence.boundary) for sentence in text], front)
        boundaries = np.pad([self.kinds.index(sentence.boundary) for sentence in text], front)
        counts = range(1, LARGEST_GROUP + 1)
        # The square root evens out the spread, which grows with length (Gale and Church 1993).
        self.roots = np.sqrt([_run_sums(lengths, count) for count in counts])
        self.boundaries = np.array(
            [boundaries[LARGEST_GROUP + 1 - n : len(boundaries) + 1 - n] for n in counts]
        )
        self.evidence = np.array([_run_sums(joins, count - 1) for count in counts])
        # An unusual length is better evidence when it is matched. Each side gives half of that.
        deviations = np.abs(self.roots - np.median(self.roots, 1, keepdims=True))
        spreads = (deviations.sum(1, keepdims=True) + _USUAL_SPREAD * _USUAL_WEIGHT) / (
            deviations.shape[1] + _USUAL_WEIGHT
        )
        self.evidence += (np.minimum(deviations / spreads, _SURPRISE_CAP) + np.log(2 * spreads)) / 2


def _run_sums(values: Floats, count: int) -> Floats:
    """Sum each row with the `count - 1` before it, and drop the first `LARGEST_GROUP` rows."""
    total = np.zeros_like(values[LARGEST_GROUP:])
    for back in range(count):
        total += values[LARGEST_GROUP - back : len(values) - back]
    return total


def _ending_at(sentences: StemLists, cells: range) -> StemLists:
    """Return the sentence that ends at each of these cells, and `LARGEST_GROUP` before them."""
    first = cells.start - LARGEST_GROUP - 1
    part = sentences.part(max(first, 0), cells.stop - 1)
    return StemLists(part.stems, np.pad(part.sizes, (max(-first, 0), 0)))
