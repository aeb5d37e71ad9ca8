"""The decoder's keys and values, which stay where they are when the beam is reordered.

A sentence's hypotheses share one row of slots, a token to a slot. A mask shows each hypothesis its
own ancestors alone. A slot that none of them descends from any more goes to a new token.

Shapes: B sentences, W places in the beam, H heads of size E, C slots.
"""

import math
from functools import partial

import torch
from torch import Tensor

from nmt_cli.model.transformer import Cache, KeyValues


class BeamCache:
    def __init__(self, memories: list[KeyValues], spare: int) -> None:
        """With slots for a translation as long as the source, and `spare` more."""
        key = memories[0][0]
        rows, heads, length, size = key.shape
        self.ancestors = torch.full((rows, 1, 0), -math.inf, device=key.device)  # [B, W, used]
        self.buffers = [key.new_empty(rows, heads, 0, size) for _ in range(2 * len(memories))]
        self._grow(length + spare)

    @property
    def capacity(self) -> int:
        return self.buffers[0].size(2)

    def claim(self) -> Tensor:
        """Give each hypothesis one of the first free slots [B, W], and add it to its ancestors."""
        _, width, used = self.ancestors.shape
        ancestors = torch.nn.functional.pad(self.ancestors, (0, width), value=-math.inf)
        slots = ancestors.amax(1).argsort(stable=True)[:, :width]
        used = max(used, int(slots.max()) + 1)
        self.ancestors = ancestors.scatter_(2, slots[..., None], 0.0)[..., :used]
        if used > self.capacity:
            self._grow(used + used // 2)
        return slots

    def layers(self, slots: Tensor, visible: int) -> list[Cache]:
        """Each stores its keys and values in `slots`, and returns its first `visible` slots."""
        rows, heads, capacity, size = self.buffers[0].shape
        starts = torch.arange(0, rows * heads * capacity, capacity, device=slots.device)
        index = starts.view(rows, heads, 1) + slots[:, None]  # [B, H, W]

        def store(keys: Tensor, values: Tensor, key: Tensor, value: Tensor) -> KeyValues:
            keys.view(-1, size).index_put_((index,), key.to(keys.dtype))
            values.view(-1, size).index_put_((index,), value.to(keys.dtype))
            return keys[:, :, :visible], values[:, :, :visible]

        pairs = zip(self.buffers[::2], self.buffers[1::2], strict=True)
        return [partial(store, *pair) for pair in pairs]

    def reorder(self, rows: Tensor | None, parents: Tensor) -> None:
        if rows is not None:
            self.ancestors, *self.buffers = keep_rows([self.ancestors, *self.buffers], rows)
        self.ancestors = self.ancestors.take_along_dim(parents[..., None], 1)

    def _grow(self, capacity: int) -> None:
        # With zeros, since a mask cannot hide a NaN. CUDA's attention wants a multiple of 16.
        more = capacity + -capacity % 16 - self.capacity
        for index, buffer in enumerate(self.buffers):  # One at a time, to bound the peak.
            self.buffers[index] = torch.nn.functional.pad(buffer, (0, 0, 0, more))


def keep_rows(tensors: list[Tensor], rows: Tensor) -> list[Tensor]:
    """Each `tensor[rows]`, in place. Only the rows that change places are copied."""
    gaps = (rows != torch.arange(len(rows), device=rows.device)).nonzero()[:, 0]
    if len(movers := rows[gaps]):
        for tensor in tensors:
            tensor.index_put_((gaps,), tensor.index_select(0, movers))
    return [tensor[: len(rows)] for tensor in tensors]
