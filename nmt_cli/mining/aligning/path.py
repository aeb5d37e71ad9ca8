"""Finds the best path through two texts, by dynamic programming in a band.

Cell (i, j) is reached when the first i sources and the first j targets have been used. A step takes
a group of sentences from both texts, or leaves out one sentence of either.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nmt_cli.mining.stems import Floats, Indices, Mask

Shape = tuple[int, int]  # A group has this many sources and this many targets.
# Given rows and columns of cells, it returns [shapes, rows, columns]: each group's gain, if it
# ends at that cell.
GainTable = Callable[[range, range], Floats]

LARGEST_GROUP = 4  # No group has more sentences on one side.
_ROWS_AT_ONCE = 32


class Group(NamedTuple):
    """Sentences that translate each other, or one sentence that the other text lacks."""

    sources: range
    targets: range


class Alignment(NamedTuple):
    groups: list[Group]
    evidence: float  # It is the sum of their gains, and below 0 if the texts seem unrelated.


class Band(NamedTuple):
    """Row i has the cells from `starts[i]` to `ends[i]`. Neither ever decreases."""

    starts: Indices
    ends: Indices

    @classmethod
    def diagonal(cls, sources: int, targets: int, reach: int) -> "Band":
        middles = np.arange(sources + 2) * targets // max(sources, 1)
        return cls(
            np.maximum(middles[:-1] - reach, 0), np.minimum(middles[1:] + reach, targets) + 1
        )

    @classmethod
    def around(cls, path: Sequence[Group], reach: int) -> "Band":
        rows = np.array([0, *(group.sources.stop for group in path)])
        columns = np.array([0, *(group.targets.stop for group in path)])
        every_row = np.arange(rows[-1] + 1)
        before = np.maximum(np.searchsorted(rows, every_row - reach) - 1, 0)
        after = np.minimum(np.searchsorted(rows, every_row + reach, "right"), len(rows) - 1)
        ends = np.minimum(columns[after] + reach, columns[-1]) + 1
        return cls(np.maximum(columns[before] - reach, 0), ends)


class GapCosts(NamedTuple):
    """These are the log-probabilities of leaving out a first sentence, and each further one."""

    first: float
    further: float


class _Choices(NamedTuple):
    """How each cell of a row is best reached."""

    shape: NDArray[np.int8]  # This is the best of the groups that end here.
    skips_source: Mask  # The best gap that ends here has left out a source last.
    by_gap: Mask  # That gap is better than that group.
    extends_gap: Mask  # Extending that gap beats opening a new one after that group.


def best_path(band: Band, shapes: Sequence[Shape], gains: GainTable, gaps: GapCosts) -> Alignment:
    """Return the path with the highest total."""
    heights, widths = np.array(shapes).T[:, :, None]
    # These hold the last few rows, each with some unreachable cells in front.
    best = np.full((LARGEST_GROUP + 1, LARGEST_GROUP + band.ends[-1]), -np.inf)
    skipping = np.full(band.ends[-1], -np.inf)  # The last row's totals if a sentence is left out.
    choices = []
    for row, row_gains in enumerate(_rows_of(band, gains)):
        start, end = band.starts[row], band.ends[row]
        columns = np.arange(start, end)
        totals = best[(row - heights) % len(best), LARGEST_GROUP + columns - widths] + row_gains
        by_group, from_above = totals.max(0), skipping[start:end].copy()
        if row == 0:
            by_group[0] = 0
        skipped = np.maximum(by_group + gaps.first, from_above + gaps.further)
        slope = gaps.further * columns
        skipping[start:end] = np.maximum.accumulate(skipped - slope) + slope
        from_left = np.append(-np.inf, skipping[start : end - 1])
        by_gap = np.maximum(from_above, from_left)
        best[
            row % len(best), band.starts[max(row - len(best), 0)] : LARGEST_GROUP + start
        ] = -np.inf
        best[row % len(best), LARGEST_GROUP + start : LARGEST_GROUP + end] = np.maximum(
            by_group, by_gap
        )
        extends_gap = by_gap + gaps.further > by_group + gaps.first
        shape = totals.argmax(0).astype(np.int8)
        choices.append(_Choices(shape, from_above > from_left, by_gap > by_group, extends_gap))
    return Alignment(_trace_back(band, shapes, choices), float(best[row % len(best), -1]))


def _rows_of(band: Band, gains: GainTable) -> Iterator[Floats]:
    for first in range(0, len(band.starts), _ROWS_AT_ONCE):
        rows = range(first, min(first + _ROWS_AT_ONCE, len(band.starts)))
        left = band.starts[first]
        block = gains(rows, range(left, band.ends[rows[-1]]))
        for row in rows:
            yield block[:, row - first, band.starts[row] - left : band.ends[row] - left]


def _trace_back(band: Band, shapes: Sequence[Shape], choices: list[_Choices]) -> list[Group]:
    path = list[Group]()
    row, column, is_in_gap = len(choices) - 1, int(band.ends[-1]) - 1, False
    while row or column:
        chosen, at = choices[row], column - band.starts[row]
        is_in_gap = bool(chosen.extends_gap[at] if is_in_gap else chosen.by_gap[at])
        if is_in_gap:
            sources, targets = (1, 0) if chosen.skips_source[at] else (0, 1)
        else:
            sources, targets = shapes[chosen.shape[at]]
        path.append(Group(range(row - sources, row), range(column - targets, column)))
        row, column = row - sources, column - targets
    return path[::-1]
