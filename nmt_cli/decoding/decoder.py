"""The Transformer as the search sees it: one step at a time, with a key-value cache.

A sentence's W hypotheses go through the decoder as W positions of one row. They share the
source's keys and values, and one cache that holds every token that any of them has had. A mask
shows each hypothesis its own ancestors alone, so reordering the beam copies no keys or values.
"""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from nmt_cli.decoding.batching import pack
from nmt_cli.model.layout import Grid
from nmt_cli.model.transformer import KeyValues, Transformer, sinusoids
from nmt_cli.subwords import Subwords


class LayerCache:
    """One layer's keys and values, in a buffer [B, 2, H, capacity, D/H] that doubles when full."""

    def __init__(self, capacity: int) -> None:
        self.buffer = torch.empty(0)
        self.capacity = capacity
        self.used = 0

    def __call__(self, key: Tensor, value: Tensor) -> KeyValues:
        rows, heads, count, size = key.shape
        start, self.used = self.used, self.used + count
        if start == 0 or self.used > self.capacity:
            self.capacity = self.capacity if self.used <= self.capacity else 2 * self.used
            dtype = torch.float32 if key.is_cpu else key.dtype  # What attention computes in.
            grown = key.new_empty(2, rows, heads, self.capacity, size, dtype=dtype).transpose(0, 1)
            if start:
                grown[:, :, :, :start] = self.buffer[:, :, :, :start]
            self.buffer = grown
        self.buffer[:, 0, :, start : self.used] = key
        self.buffer[:, 1, :, start : self.used] = value
        return self.buffer[:, 0, :, : self.used], self.buffer[:, 1, :, : self.used]


class CachedDecoder:
    def __init__(
        self, model: Transformer, output: Callable[[Tensor], Tensor], subwords: Subwords, beam: int
    ) -> None:
        self.model, self.output, self.subwords, self.beam = model, output, subwords, beam
        self.eos = subwords.eos
        self.device = model.embedding.device
        self.banned = torch.tensor(subwords.banned, dtype=torch.int64, device=self.device)

    def encode(self, sources: Sequence[Sequence[int]]) -> Tensor:
        source = pack(sources, self.device)
        self.memories, self.source_mask = self.model.encode(source), source.mask(source)
        capacity = self.beam * (self.source_mask.size(3) + 8)
        self.caches = [LayerCache(capacity) for _ in self.memories]
        self.ancestors = torch.zeros(len(sources), 1, 0, device=self.device)  # [B, W, cached]
        self.position = torch.zeros(1, device=self.device)
        return torch.full((len(sources), 1), self.subwords.bos, device=self.device)

    def step(self, tokens: Tensor) -> Tensor:
        rows, width = tokens.shape
        itself = torch.eye(width, device=self.device).log().expand(rows, -1, -1)
        self.ancestors = torch.cat([self.ancestors, itself], 2)
        positions = sinusoids(self.position, self.model.shape)
        x = self.model.embed(self.model.embedding, tokens.flatten(), positions)
        self.position += 1
        states = self.model.decode(
            x, Grid(rows), self.memories, self.source_mask, self.ancestors[:, None], self.caches
        )
        # Banned after the softmax, so that the other tokens keep the values that `score` gives.
        logprobs = self.output(states).log_softmax(-1, dtype=torch.float32)
        return logprobs.index_fill_(-1, self.banned, -math.inf).view(rows, width, -1)

    def reorder(self, rows: Tensor | None, parents: Tensor) -> None:
        if rows is not None:
            gaps = (rows != torch.arange(len(rows), device=self.device)).nonzero()[:, 0]
            movers = rows[gaps]

            def keep(tensor: Tensor) -> Tensor:
                tensor[gaps] = tensor[movers]
                return tensor[: len(rows)]

            self.ancestors, self.source_mask = keep(self.ancestors), keep(self.source_mask)
            self.memories = [(keep(key), keep(value)) for key, value in self.memories]
            for cache in self.caches:
                cache.buffer = keep(cache.buffer)
        sentences = torch.arange(len(parents), device=self.device)[:, None]
        self.ancestors = self.ancestors[sentences, parents]
