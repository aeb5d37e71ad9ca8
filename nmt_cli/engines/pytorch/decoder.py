"""A batch in the torch engine: one row for each live hypothesis, and a pool of keys and values.

Shapes: N rows, S source and T target tokens at most, H heads of size E, V entries.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from nmt_cli.engines.interface import Candidates, Forced, Ints, Pair
from nmt_cli.engines.pytorch.forcing import force
from nmt_cli.engines.pytorch.graphs import Graphs
from nmt_cli.engines.slots import Lists, Slots
from nmt_cli.model.layout import Grid, Packed
from nmt_cli.model.transformer import KeyValues, sinusoids
from nmt_cli.shortlist.table import Shortlist

if TYPE_CHECKING:
    from nmt_cli.engines.pytorch.engine import TorchEngine


class TorchDecoder:
    def __init__(self, engine: "TorchEngine") -> None:
        self.engine, self.model, self.device = engine, engine.model, engine.device
        shape = self.model.shape
        slot = 2, shape.heads, shape.attention_width // shape.heads
        empty = torch.zeros(0, *slot, dtype=engine.dtype, device=self.device)
        self.pools = [empty] * shape.decoder_layers  # Each [slots, 2, H, E].
        self.slots, self.graphs = Slots(), Graphs(self.device)
        self.shortlist: Shortlist | None = None
        self.entries = Lists()  # Each sentence's whole shortlist.

    def admit(self, sources: Sequence[Sequence[int]]) -> None:
        lengths = [len(source) for source in sources]
        sentences, slots = self.slots.admit(lengths)
        if listed := self.shortlist:
            common = listed.common.astype(np.int32)
            lists = [np.concatenate([common, listed.entries_for(source)]) for source in sources]
            self.entries.put(sentences, lists)
        tokens = torch.tensor([token for source in sources for token in source])
        with self.engine.computing():
            self._grow_pools()
            packed = Packed.of(tokens, torch.tensor(lengths)).to(self.device)
            places = torch.from_numpy(slots).long().to(self.device)
            for pool, memory in zip(self.pools, self.model.encode(packed), strict=True):
                both = torch.stack([packed.merge_heads(x) for x in memory], 1)
                pool.index_copy_(0, places, both.view(-1, *pool.shape[1:]).to(pool.dtype))

    def step(
        self, tokens: Ints, named: Ints, k: int, attention: bool = False, whole: bool = False
    ) -> Candidates:
        slots = self.slots
        new = slots.extend()
        source_lengths = slots.sources.lengths[slots.sentences]
        sources = slots.sources.table[slots.sentences, : source_lengths.max()]
        targets = slots.targets[:, : slots.lengths.max()]
        columns = np.column_stack([tokens, new, source_lengths - 1, slots.lengths - 1, named])
        with self.engine.computing():
            self._grow_pools()
            found = self.graphs.run(self._forward, (k, attention, whole), columns, sources, targets)
        weights, distribution = found[2] if attention else None, found[-1] if whole else None
        return Candidates(
            logprobs=found[0], tokens=found[1], attention=weights, distribution=distribution
        )

    def force(self, pairs: Sequence[Pair], attention: bool, whole: bool) -> list[Forced]:
        with self.engine.computing():
            return force(self.engine, pairs, attention, whole)

    def reorder(self, parents: NDArray[np.intp]) -> None:
        self.slots.reorder(parents)

    def pause(self) -> None:
        """torch shares its threads itself."""

    def _forward(
        self, wanted: tuple[int, bool, bool], columns: Tensor, sources: Tensor, targets: Tensor
    ) -> list[Tensor]:
        """It never waits for the device, so a graph can hold it. Rows of zeros are harmless."""
        model, (k, attention, whole), weights = self.model, wanted, list[Tensor]()
        (tokens, new, last_source, position), named = columns[:, :4].unbind(1), columns[:, 4:]
        source_mask = _mask(_offsets(sources, last_source))
        target_mask = _mask(offsets := _offsets(targets, position))
        if model.shape.relative_buckets:
            target_mask = target_mask + model.position_bias("decoder", offsets)

        def cache(pool: Tensor, key: Tensor, value: Tensor) -> KeyValues:
            pool.index_copy_(0, new, torch.stack([key, value], 1).squeeze(3).to(pool.dtype))
            return _gather(pool, targets)

        states = model.decode(
            model.embed(model.embedding, tokens, sinusoids(position, model.shape)),
            Grid(len(tokens)),
            (_gather(pool, sources) for pool in self.pools),
            source_mask,
            target_mask,
            [partial(cache, pool) for pool in self.pools],
            weights if attention else None,
        )
        logits = F.linear(states, self.engine.weight, self.engine.bias).float()
        logprobs = (self._listed(logits) if self.shortlist else logits).log_softmax(1)
        of_named = logprobs.gather(1, named)
        distribution = [logprobs[:, : model.shape.vocab_size].clone()] if whole else []
        # Entries are banned after the softmax, so that the others keep the values of `score`.
        best, entries = logprobs.index_fill_(1, self.engine.unlisted, -math.inf).topk(
            min(k, logprobs.size(1))
        )
        found = [torch.cat([of_named, best], 1), torch.cat([named, entries], 1).int()]
        return found + ([torch.cat(weights, 1)] if attention else []) + distribution

    def _listed(self, logits: Tensor) -> Tensor:
        """Logits [N, V], with -inf outside each row's shortlist. On a CPU only."""
        listed = torch.full_like(logits, -math.inf)
        for row, sentence in enumerate(self.slots.sentences):
            entries = self.entries.table[sentence, : self.entries.lengths[sentence]]
            listed[row, entries] = logits[row, entries]
        return listed

    def _grow_pools(self) -> None:
        if self.slots.count > (size := len(self.pools[0])):
            self.graphs.clear()  # They hold the old pools' addresses.
            more = (0, 0, 0, 0, 0, 0, 0, self.slots.count * 3 // 2 - size)
            for layer, pool in enumerate(self.pools):  # One at a time, to keep the peak low.
                self.pools[layer] = F.pad(pool, more)


def _offsets(lists: Tensor, last: Tensor) -> Tensor:
    """[N, 1, T]: how far each column lies beyond its row's last."""
    return torch.arange(lists.size(1), device=lists.device) - last[:, None, None]


def _mask(offsets: Tensor) -> Tensor:
    return torch.where(offsets[:, None] > 0, -math.inf, 0.0)


def _gather(pool: Tensor, lists: Tensor) -> KeyValues:
    """The keys and values of the slots [N, T], each [N, H, T, E]."""
    rows = pool.index_select(0, lists.flatten()).unflatten(0, lists.shape)
    key, value = rows.permute(2, 0, 3, 1, 4)
    return key, value
