"""A cache of fixed shape, for a GPU, where dense attention costs less than following lists.

A sentence's hypotheses share one row of slots. A mask shows each its own ancestors alone, so
reordering the beam moves no keys or values. A slot that none descends from goes to a new token.

Shapes: B sentences, W places in the beam, H heads of size E, C slots.
"""

import math
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from nmt_cli.model.transformer import Cache, KeyValues


class GridCache:
    def __init__(self, memories: list[KeyValues], beam: int) -> None:
        key = memories[0][0]
        rows, heads, length, size = key.shape
        self.ancestors = torch.empty(rows, beam, 0, device=key.device)  # [B, W, C]
        self.buffers = [key.new_empty(rows, heads, 0, size) for _ in range(2 * len(memories))]
        self._grow(2 * length + 8 * beam)

    def claim(self) -> Tensor:
        """Give each hypothesis a free slot [B, W], and add it to its ancestors."""
        _, beam, capacity = self.ancestors.shape
        if (self.ancestors.amax(1) < 0).sum(1).min() < beam:
            self._grow(capacity)
        slots = self.ancestors.amax(1).argsort(stable=True)[:, :beam]
        self.ancestors.scatter_(2, slots[..., None], 0.0)
        return slots

    def writers(self, slots: Tensor) -> list[Cache]:
        """Each stores a layer's new keys and values in `slots`, and returns all of them."""
        rows, heads, _, size = self.buffers[0].shape
        index = slots[:, None, :, None].expand(rows, heads, -1, size)

        def store(keys: Tensor, values: Tensor, key: Tensor, value: Tensor) -> KeyValues:
            return keys.scatter_(2, index, key), values.scatter_(2, index, value)

        pairs = zip(self.buffers[::2], self.buffers[1::2], strict=True)
        return [partial(store, *pair) for pair in pairs]

    def reorder(self, parents: Tensor) -> None:
        self.ancestors = self.ancestors.take_along_dim(parents[..., None], 1)

    def _grow(self, slots: int) -> None:
        more = slots + -slots % 16  # As CUDA's attention wants its masks.
        self.ancestors = F.pad(self.ancestors, (0, more), value=-math.inf)
        for index, buffer in enumerate(self.buffers):  # With zeros: a mask cannot hide a NaN.
            self.buffers[index] = F.pad(buffer, (0, 0, 0, more))


def move_rows(tensors: list[Tensor], rows: Tensor) -> None:
    """Bring `rows` to the front of each, in place. Only those that change places are copied."""
    gaps = (rows != torch.arange(len(rows), device=rows.device)).nonzero()[:, 0]
    if len(movers := rows[gaps]):
        for tensor in tensors:
            tensor[gaps] = tensor[movers]
