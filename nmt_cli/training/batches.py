"""Length-sorted batches by token count. Batch n depends on the seed and n alone."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nmt_cli.corpus.folder import Sentences, TokensAndLengths
from nmt_cli.hardware import send
from nmt_cli.model.layout import Packed
from nmt_cli.subwords import Subwords

Rows = NDArray[np.int64]  # Indices of training pairs, longest first.


class Batch(NamedTuple):
    source: Packed
    previous: Packed  # The target shifted right.
    gold: Tensor  # [N], the target


class Batches:
    def __init__(
        self, source: Sentences, target: Sentences, subwords: Subwords, tokens: int, seed: int
    ) -> None:
        self.source, self.target, self.subwords, self.seed = source, target, subwords, seed
        self.longest = np.maximum(source.lengths, target.lengths)
        # Every epoch has the same lengths in the same order, and so the same cuts.
        self.cuts = _cuts(np.sort(self.longest, kind="stable")[::-1], tokens)

    def __len__(self) -> int:
        """Batches in an epoch."""
        return len(self.cuts) - 1

    def starting_at(self, step: int) -> Iterator[Rows]:
        first_epoch, skip = divmod(step, len(self))
        for epoch in count(first_epoch):
            random = np.random.default_rng([self.seed, epoch])
            order = random.permutation(len(self.longest))
            order = order[np.argsort(self.longest[order], kind="stable")][::-1]
            for index in random.permutation(len(self))[skip:]:
                yield order[self.cuts[index] : self.cuts[index + 1]]
            skip = 0

    def split(self, rows: Rows, tokens: int) -> list[Rows]:
        """Even micro-batches, each within `tokens` on both sides, padding included."""
        if not len(rows):
            return []
        size = max(1, tokens // int(self.longest[rows[0]]))
        return np.array_split(rows, -(-len(rows) // size))

    def collate(self, rows: Rows, device: torch.device) -> Batch:
        return self._batch(self.source.take(rows), self.target.take(rows), device)

    def worst_case(self, tokens: int, device: torch.device) -> Batch:
        """As many of the longest sentences as `tokens` allows, on both sides."""
        length = int(self.longest.max())
        lengths = np.full(max(1, min(tokens // length, len(self.longest))), length)
        side = np.full(lengths.sum(), self.subwords.eos), lengths
        return self._batch(side, side, device)

    def _batch(
        self, source: TokensAndLengths, target: TokensAndLengths, device: torch.device
    ) -> Batch:
        sources, targets = (Packed.of(*map(torch.from_numpy, side)) for side in (source, target))
        previous = targets.tokens.roll(1).masked_fill(targets.position == 0, self.subwords.bos)
        shifted = targets._replace(tokens=previous)
        return Batch(sources.to(device), shifted.to(device), send(targets.tokens, device))


def _cuts(descending: NDArray[np.uint16], tokens: int) -> list[int]:
    cuts = [0]
    while cuts[-1] < len(descending):
        size = max(1, tokens // int(descending[cuts[-1]]))
        cuts.append(min(len(descending), cuts[-1] + size))
    return cuts
