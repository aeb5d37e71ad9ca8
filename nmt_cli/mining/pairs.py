"""Holds many pairs in the form in which they are scored."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nmt_cli.mining.stems import Floats, Mask, StemLists, are_shared

Pair = tuple[str, str]


@dataclass(frozen=True)
class Side:
    texts: Sequence[str]
    sentences: StemLists
    others: StemLists  # These are the other side's.

    @cached_property
    def lengths(self) -> Floats:
        return np.fromiter(map(len, self.texts), float)

    @cached_property
    def is_shared(self) -> Mask:
        """Whether each stem is on the other side of its pair too, as a name is."""
        return are_shared(self.sentences, self.others)

    def first(self, count: int) -> "Side":
        return Side(self.texts[:count], self.sentences.part(0, count), self.others.part(0, count))


class Pairs(NamedTuple):
    source: Side
    target: Side

    @classmethod
    def of(cls, pairs: Sequence[Pair]) -> "Pairs":
        source_texts, target_texts = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        sources, targets = StemLists.of(source_texts), StemLists.of(target_texts)
        return cls(Side(source_texts, sources, targets), Side(target_texts, targets, sources))
