"""Keys and values that never move: a token has a slot, and a hypothesis has a list of slots.

Reordering a beam reorders the lists, and a sentence's hypotheses share the slots of their source
and of their common ancestors. A slot that is on no list goes to a new token.
"""

from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from nmt_cli.model.architecture import Architecture
from nmt_cli.model.transformer import Cache, KeyValues


class Pool:
    """Each decoder layer's keys and values, as [slots, H, 1, D/H]."""

    def __init__(self, shape: Architecture, device: torch.device) -> None:
        empty = torch.zeros(0, shape.heads, 1, shape.width // shape.heads, device=device)
        self.layers: list[KeyValues] = [(empty, empty)] * shape.decoder_layers

    def claim(self, count: int, lists: Tensor) -> Tensor:
        """Slots that none of `lists` holds."""
        size = len(self.layers[0][0])
        free = lists.new_ones(size + count + 1, dtype=torch.bool)  # The last stands for -1.
        slots = free.index_fill_(0, lists.flatten(), False).nonzero()[:count, 0]
        if slots[-1] >= size:
            more = (0, 0, 0, 0, 0, 0, 0, max(count, size // 2, 64))
            for index, (keys, values) in enumerate(self.layers):  # One at a time, for the peak.
                self.layers[index] = F.pad(keys, more), F.pad(values, more)
        return slots

    def writers(self, slots: Tensor) -> list[Cache]:
        """Each stores a layer's new keys and values, and returns all of them."""

        def store(layer: KeyValues, key: Tensor, value: Tensor) -> KeyValues:
            for stored, new in zip(layer, (key, value), strict=True):
                stored.index_copy_(0, slots, new.float())
            return layer

        return [partial(store, layer) for layer in self.layers]
