"""Draws a validation set, and keeps validation and test sentences out of training."""

import heapq
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from nmt_cli.store.data_folder import Pair
from nmt_cli.text.languages import Languages

_MOST_PAIRS = 1000
_ONE_IN = 20

Sets = dict[Languages, list[Pair]]  # A validation or test set for each direction.


@dataclass(frozen=True)
class Reserved:
    """The sentences that no training pair may have."""

    sources: set[str]
    targets: set[str]

    @classmethod
    def of(cls, splits: Iterable[Sets], multilingual: bool, synthetic: bool) -> Self:
        """Reserve the sets' sources, also as targets if the model is multilingual.

        A synthetic pair has a new source, so their targets are then reserved too.
        """
        pairs = [pair for sets in splits for own in sets.values() for pair in own]
        sources = {source for source, _ in pairs}
        targets = {target for _, target in pairs} if synthetic else set()
        return cls(sources, targets | sources if multilingual else targets)

    def has(self, source: str, target: str) -> bool:
        return source in self.sources or target in self.targets


def draw(pairs: Iterable[Sequence[str]], seed: int, max_length: int) -> list[Pair]:
    """Draw distinct sources by hash, so that a source's repeats do not raise its chances.

    Return no pairs if no source would be left to train on.
    """
    limit = _MOST_PAIRS * _ONE_IN
    drawn: dict[int, Pair] = {}
    highest = 1 << 32
    for source, target in pairs:
        key = zlib.crc32(source.encode(), seed)
        if key < highest and max(source.count(" "), target.count(" ")) < max_length:
            drawn.setdefault(key, (source, target))
            if len(drawn) == 2 * limit:
                drawn = dict(heapq.nsmallest(limit, drawn.items()))
                highest = max(drawn)
    size = min(_MOST_PAIRS, max(1, len(drawn) // _ONE_IN)) if len(drawn) > 1 else 0
    return [drawn[key] for key in heapq.nsmallest(size, drawn)]
