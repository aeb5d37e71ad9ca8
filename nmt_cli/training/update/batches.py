"""Length-sorted batches by token count. Batch n depends on the seed and n alone."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nmt_cli.model.layout import Packed, Ragged
from nmt_cli.store.data_folder import Sentences, TokensAndLengths
from nmt_cli.subwords import Subwords
from nmt_cli.training.update.mixture import Mixture, Rows

# In bf16 a CPU compiles a kernel for each new shape, which takes longer than to run it. So the
# tokens of a side, and the length of a row of attention, are padded to multiples of these.
_TOKEN_MULTIPLE = 64
_COLUMN_MULTIPLE = 32


class Batch(NamedTuple):
    source: Packed | Ragged
    previous: Packed | Ragged  # It is the target, shifted right.
    gold: Tensor  # It is the target on the host, without the padding that ends `previous`.


class Batches:
    """A pair counts as many tokens as its longer side has."""

    def __init__(
        self,
        source: Sentences,
        target: Sentences,
        subwords: Subwords,
        tokens: int,
        seed: int,
        band: int = 1,
        mixture: Mixture | None = None,
    ) -> None:
        """Lengths are sorted into bands of `band` tokens, and mixed within each."""
        self.mixture = mixture
        self.source, self.target, self.subwords, self.seed = source, target, subwords, seed
        self.longest = np.maximum(source.lengths, target.lengths)
        self.bands = (self.longest - 1) // min(band, self.longest.max())
        total = mixture.tokens if mixture else int(self.longest.sum())
        # A batch has room for two of the longest pairs, so that none comes out empty.
        self.count = -(-total // max(tokens, 2 * int(self.longest.max())))

    def __len__(self) -> int:
        """Return the number of batches in an epoch."""
        return self.count

    def starting_at(self, step: int) -> Iterator[Rows]:
        first_epoch, skip = divmod(step, len(self))
        for epoch in count(first_epoch):
            random = np.random.default_rng([self.seed, epoch])
            rows = self.mixture.rows(epoch, self.seed) if self.mixture else len(self.longest)
            order = random.permutation(rows)
            order = order[np.argsort(self.bands[order], kind="stable")][::-1]
            batches = self._even_parts(order, len(self))
            yield from (batches[index] for index in random.permutation(len(self))[skip:])
            skip = 0

    def split(self, rows: Rows, tokens: int) -> list[Rows]:
        """Split `rows` into even micro-batches, each at most one pair over `tokens`."""
        if not len(rows):
            return []
        parts = self._even_parts(rows, -(-int(self.longest[rows].sum()) // tokens))
        return [part for part in parts if len(part)]

    def collate(self, rows: Rows, device: torch.device, ragged: bool = False) -> Batch:
        return self._batch(self.source.take(rows), self.target.take(rows), device, ragged)

    def worst_case(self, tokens: int, device: torch.device, ragged: bool = False) -> Batch:
        """Make a micro-batch that is full of the longest sentences, on both sides."""
        length = int(self.longest.max())
        lengths = np.full(min(tokens // length + 2, len(self.longest)), length)
        side = np.full(lengths.sum(), self.subwords.eos), lengths
        return self._batch(side, side, device, ragged)

    def _even_parts(self, rows: Rows, parts: int) -> list[Rows]:
        """Cut `rows` into parts whose tokens differ from the mean by less than a pair."""
        ends = self.longest[rows].cumsum(dtype=np.int64)
        return np.split(rows, ends.searchsorted(np.arange(1, parts) * ends[-1] // parts, "right"))

    def _batch(
        self, source: TokensAndLengths, target: TokensAndLengths, device: torch.device, ragged: bool
    ) -> Batch:
        source_tokens, source_lengths = self._padded(source)
        tokens, lengths = self._padded(target)
        previous = tokens.roll(1).index_fill_(0, lengths.cumsum(0) - lengths, self.subwords.bos)
        gold = tokens[: len(target[0])]
        if ragged:
            return Batch(
                Ragged.of(source_tokens, source_lengths), Ragged.of(previous, lengths), gold
            )
        longest = max(int(source_lengths.max()), int(lengths.max()), _TOKEN_MULTIPLE)
        columns = longest + -longest % _COLUMN_MULTIPLE
        starts = _starts(source_lengths.tolist(), lengths.tolist(), columns)
        sources = Packed.placed(source_tokens, source_lengths, starts[0], columns)
        targets = Packed.placed(previous, lengths, starts[1], columns)
        return Batch(sources.to(device), targets.to(device), gold)

    def _padded(self, side: TokensAndLengths) -> tuple[Tensor, Tensor]:
        """Append a sentence of padding, which rounds the count of tokens up."""
        tokens, lengths = side
        padding = _TOKEN_MULTIPLE - len(tokens) % _TOKEN_MULTIPLE
        tokens = np.append(tokens, np.full(padding, self.subwords.pad))
        return torch.from_numpy(tokens), torch.from_numpy(np.append(lengths, padding))


def _starts(sources: list[int], targets: list[int], columns: int) -> Tensor:
    """Return where each side starts, as [2, pairs]. A pair that would overflow begins a new row."""
    starts, source_at, target_at, row_end = [], 0, 0, columns
    for source, target in zip(sources, targets, strict=True):
        if max(source_at + source, target_at + target) > row_end:
            source_at = target_at = row_end
            row_end += columns
        starts.append((source_at, target_at))
        source_at, target_at = source_at + source, target_at + target
    return torch.tensor(starts).T
