"""Sums up the verdicts on a corpus as they pass."""

import heapq
from collections import Counter
from dataclasses import dataclass, field

from nmt_cli.mining.cleaning import Verdict

BINS = 10
_EXAMPLES = 3


@dataclass
class Summary:
    kept: list[int] = field(default_factory=lambda: [0] * BINS)  # It counts by tenth of the score.
    dropped: list[int] = field(default_factory=lambda: [0] * BINS)
    reasons: Counter[str] = field(default_factory=Counter)  # It counts each dropped pair's worst.
    # These are heaps of the pairs that are nearest to the threshold, on each side.
    _worst_kept: list[tuple[float, Verdict]] = field(default_factory=list)
    _best_dropped: list[tuple[float, Verdict]] = field(default_factory=list)

    def add(self, verdict: Verdict) -> None:
        tenth = min(int(verdict.score * BINS), BINS - 1)
        if verdict.keep:
            self.kept[tenth] += 1
            _keep_highest(self._worst_kept, -verdict.score, verdict)
        else:
            self.dropped[tenth] += 1
            self.reasons[verdict.reasons[0]] += 1
            _keep_highest(self._best_dropped, verdict.score, verdict)

    @property
    def worst_kept(self) -> list[Verdict]:
        return [verdict for _, verdict in sorted(self._worst_kept)]

    @property
    def best_dropped(self) -> list[Verdict]:
        return [verdict for _, verdict in sorted(self._best_dropped, reverse=True)]


def _keep_highest(heap: list[tuple[float, Verdict]], key: float, verdict: Verdict) -> None:
    if len(heap) < _EXAMPLES:
        heapq.heappush(heap, (key, verdict))
    elif key > heap[0][0]:
        heapq.heapreplace(heap, (key, verdict))
