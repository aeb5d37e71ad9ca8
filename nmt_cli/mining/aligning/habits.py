"""Learns a translator's habits from an alignment: how they merge, split, omit and lengthen."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from math import log

import numpy as np

from nmt_cli.mining.aligning.path import GapCosts, Group, Shape
from nmt_cli.mining.aligning.sentences import CLAUSE, SENTENCE, Sentence, Texts, length_of

# The commonest of these are about as Gale and Church (1993) counted them.
USUAL_SHAPES: dict[Shape, float] = {
    (1, 1): 0.86,
    **dict.fromkeys([(2, 1), (1, 2)], 0.045),
    (2, 2): 0.01,
    **dict.fromkeys([(3, 1), (1, 3)], 0.005),
    **dict.fromkeys([(3, 2), (2, 3)], 0.002),
    **dict.fromkeys([(4, 1), (1, 4), (3, 3)], 0.001),
}
_USUAL_GAPS = 0.01
_FURTHER_GAP = 0.4
_USUAL_SPREAD = 0.8  # It is the mean difference between the square roots of a group's two lengths.
_USUAL_JOINS = {SENTENCE: 0.0, CLAUSE: 1.5}  # These are added to the log-odds of a merge.
_PARAGRAPH_JOIN = -2.0
_SAME_BOUNDARY, _OTHER_BOUNDARY = 0.2, -0.7
_USUAL_WEIGHT = 20  # What is usual counts for this many groups.


@dataclass(frozen=True)
class Habits:
    ratio: float  # A target is this many times as long as its source.
    spread: float = _USUAL_SPREAD
    shapes: dict[Shape, float] = field(default_factory=USUAL_SHAPES.copy)
    gaps: GapCosts = GapCosts(log(_USUAL_GAPS), log(_FURTHER_GAP))  # noqa: RUF009
    joins: tuple[dict[str, float], ...] = ({}, {})  # Each side has its own.
    agreements: dict[tuple[str, str], float] = field(default_factory=dict)

    def join(self, side: int, boundary: str) -> float:
        """Return the evidence that a sentence with this boundary is merged with the one before."""
        return self.joins[side].get(boundary, _usual_join(boundary))

    def agreement(self, source: str, target: str) -> float:
        """Return the evidence that sentences with these boundaries start one group."""
        return self.agreements.get((source, target), _usual_agreement(source, target))


def learn_habits(groups: Sequence[Texts], paths: Sequence[Sequence[Group]]) -> Habits:
    """`groups` are those of the `paths` that have both sides."""
    total = len(groups) + _USUAL_WEIGHT
    lengths = np.array([[length_of(side) for side in group] for group in groups])
    ratio = lengths[:, 1].sum() / lengths[:, 0].sum()
    roots = np.sqrt(lengths * [ratio**0.5, ratio**-0.5])
    spread = (np.abs(roots[:, 0] - roots[:, 1]).sum() + _USUAL_WEIGHT * _USUAL_SPREAD) / total
    counts = Counter((len(source), len(target)) for source, target in groups)
    shapes = {s: (counts[s] + _USUAL_WEIGHT * usual) / total for s, usual in USUAL_SHAPES.items()}
    gaps = sum(all(before) and not all(group) for path in paths for before, group in pairwise(path))
    costs = GapCosts(log((gaps / 2 + _USUAL_WEIGHT * _USUAL_GAPS) / total), log(_FURTHER_GAP))
    joins = tuple(_joins(side) for side in zip(*groups, strict=True))
    return Habits(ratio, spread, shapes, costs, joins, _agreements(groups))


def _joins(runs: Sequence[Sequence[Sentence]]) -> dict[str, float]:
    """Compare the odds of a merge after each boundary with those after any."""
    first = Counter(run[0].boundary for run in runs)
    joined = Counter(sentence.boundary for run in runs for sentence in run[1:])
    odds = (joined.total() + 1) / (first.total() + _USUAL_WEIGHT)
    return {
        boundary: log(
            (joined[boundary] + np.exp(_usual_join(boundary))) / (first[boundary] * odds + 1)
        )
        for boundary in first | joined
    }


def _agreements(groups: Sequence[Texts]) -> dict[tuple[str, str], float]:
    """Compare how often two boundaries start a group with how often chance would have it."""
    both = Counter((source[0].boundary, target[0].boundary) for source, target in groups)
    sources, targets = (
        Counter(run[0].boundary for run in side) for side in zip(*groups, strict=True)
    )
    agreements = {}
    for source in sources:
        for target in targets:
            by_chance = sources[source] * targets[target] / len(groups)
            usual = np.exp(_usual_agreement(source, target))
            agreements[source, target] = log((both[source, target] + 2 * usual) / (by_chance + 2))
    return agreements


def _usual_join(boundary: str) -> float:
    return _USUAL_JOINS.get(boundary, _PARAGRAPH_JOIN)


def _usual_agreement(source: str, target: str) -> float:
    return _SAME_BOUNDARY if source == target else _OTHER_BOUNDARY
