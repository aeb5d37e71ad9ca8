"""Gives each possible group its gain: its evidence, plus the log of how common its shape is.

Arrays are indexed by cell, so item i is about the sentences that end just before sentence i.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from nmt_cli.mining.aligning.habits import Habits
from nmt_cli.mining.aligning.path import LONGEST, Shape
from nmt_cli.mining.aligning.sentences import Sentence, Texts
from nmt_cli.mining.lexicon import Lexicon
from nmt_cli.mining.stems import Floats, Sentences

_WORDS = 0.35  # Words are not independent, and each is counted from both sides.
_ANCHOR_USES = 4  # An anchor is a stem that both texts have, in at most this many sentences each.
_WORST_LENGTH = 8.0


class Words(Protocol):
    def evidence(self, rows: range, columns: range, shapes: Sequence[Shape]) -> list[Floats]:
        """Return the evidence of the words of each shape of group, for these cells."""


class Anchors:
    """They are quick to weigh in a wide band, and need no lexicon."""

    def __init__(self, sources: Sentences, targets: Sentences) -> None:
        places = defaultdict[int, tuple[list[int], list[int]]](lambda: ([], []))
        for side, sentences in enumerate((sources, targets)):
            for stem, owner in zip(
                sentences.stems.tolist(), sentences.owners.tolist(), strict=True
            ):
                places[stem][side].append(owner)
        anchors = sorted(
            (source, target, _WORDS * np.log(1 + len(targets) / max(map(len, both))))
            for both in places.values()
            if max(map(len, both)) <= _ANCHOR_USES
            for source in both[0]
            for target in both[1]
        )
        sources_of, targets_of, self._weights = np.array(anchors).reshape(-1, 3).T
        self._rows, self._columns = sources_of.astype(int) + 1, targets_of.astype(int) + 1

    def evidence(self, rows: range, columns: range, shapes: Sequence[Shape]) -> list[Floats]:
        table = np.zeros((LONGEST + len(rows), LONGEST + len(columns)))
        top, left = rows.start - LONGEST, columns.start - LONGEST
        near = np.arange(*np.searchsorted(self._rows, [top, rows.stop]))
        near = near[(left <= self._columns[near]) & (self._columns[near] < columns.stop)]
        np.add.at(table, (self._rows[near] - top, self._columns[near] - left), self._weights[near])
        return [_run_sums(_run_sums(table, height).T, width).T for height, width in shapes]


class Translations:
    """They weigh every word, by a lexicon for each side."""

    def __init__(self, sides: Sequence[Sentences], lexicons: Sequence[Lexicon]) -> None:
        self._sources, self._targets = sides
        self._lexicons = lexicons

    def evidence(self, rows: range, columns: range, shapes: Sequence[Shape]) -> list[Floats]:
        sources, targets = _ending_at(self._sources, rows), _ending_at(self._targets, columns)
        of_sources = self._lexicons[0].evidence_table(sources, targets, LONGEST)[:, LONGEST:]
        of_targets = self._lexicons[1].evidence_table(targets, sources, LONGEST)[:, LONGEST:]
        return [
            _WORDS * _run_sums(of_sources[width - 1].T, height)
            + _WORDS * _run_sums(of_targets[height - 1].T, width).T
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
            gain -= np.minimum(difference / spread, _WORST_LENGTH + difference / 4)
            gain += self._agreements[source.openings[down]][:, target.openings[across]]
            constant = np.log(self._habits.shapes[height, width] / (2 * spread))
            gain += source.evidence[down][:, None] + constant
            gain += target.evidence[across]
        return gains


class _Runs:
    """Describes every run of one text's sentences. Row n of each table is for runs of n + 1."""

    def __init__(self, text: Sequence[Sentence], habits: Habits, side: int) -> None:
        self.kinds = sorted({sentence.opening for sentence in text})
        front = LONGEST + 1, 0
        lengths = np.pad([len(sentence.text) + 1.0 for sentence in text], front, "edge")
        lengths *= habits.ratio ** (-0.5 if side else 0.5)
        joins = np.pad([habits.join(side, sentence.opening) for sentence in text], front)
        openings = np.pad([self.kinds.index(sentence.opening) for sentence in text], front)
        counts = range(1, LONGEST + 1)
        # The square root evens out the spread, which grows with length (Gale and Church 1993).
        self.roots = np.sqrt([_run_sums(lengths, count) for count in counts])
        self.openings = np.array(
            [openings[LONGEST + 1 - n : len(openings) + 1 - n] for n in counts]
        )
        self.evidence = np.array([_run_sums(joins, count - 1) for count in counts])
        # An unusual length is better evidence when it is matched. Each side gives half of that.
        deviations = np.abs(self.roots - np.median(self.roots, 1, keepdims=True))
        spreads = (deviations.sum(1, keepdims=True) + 10) / (deviations.shape[1] + 5)
        self.evidence += (np.minimum(deviations / spreads, 4) + np.log(2 * spreads)) / 2


def _run_sums(values: Floats, count: int) -> Floats:
    """Sum each row with the `count - 1` before it, and drop the first `LONGEST` rows."""
    total = np.zeros_like(values[LONGEST:])
    for back in range(count):
        total += values[LONGEST - back : len(values) - back]
    return total


def _ending_at(sentences: Sentences, cells: range) -> Sentences:
    """Return the sentence that ends at each of these cells, and the `LONGEST` before those."""
    first = cells.start - LONGEST - 1
    part = sentences.part(max(first, 0), cells.stop - 1)
    return Sentences(part.stems, np.pad(part.sizes, (max(-first, 0), 0)))
