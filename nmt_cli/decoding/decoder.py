"""The Transformer as the search sees it: one step at a time, with a key-value cache.

A sentence's W hypotheses go through the decoder as W positions of one row, so they share the
source's keys and values.
"""

import math
from collections.abc import Callable, Sequence
from itertools import chain

import torch
from torch import Tensor

from nmt_cli.decoding.batching import pack
from nmt_cli.decoding.cache import BeamCache, keep_rows
from nmt_cli.decoding.candidates import Candidates
from nmt_cli.decoding.kernels import rounded_rows
from nmt_cli.model.layout import Grid
from nmt_cli.model.transformer import Transformer, sinusoids
from nmt_cli.subwords import Subwords

_CPU_LOGITS = 1 << 21  # At a time, so that they stay in the processor's cache.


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
        if self.source_mask.is_cpu:  # There attention computes in fp32.
            self.memories = [(key.float(), value.float()) for key, value in self.memories]
        self.cache = BeamCache(self.memories, 6 * self.beam)
        self.length = 0
        return torch.full((len(sources), 1), self.subwords.bos, device=self.device)

    def step(self, tokens: Tensor) -> Candidates:
        grid = Grid.of(tokens != self.eos, rounded_rows) if self.length else Grid(len(tokens))
        slots = self.cache.claim()
        position = torch.full((1,), self.length, device=self.device)
        self.length += 1
        return self._forward(grid, tokens, position, slots, self.cache.ancestors)

    def reorder(self, rows: Tensor | None, parents: Tensor) -> None:
        if rows is not None:
            self.source_mask, *kept = keep_rows([self.source_mask, *chain(*self.memories)], rows)
            self.memories = list(zip(kept[::2], kept[1::2], strict=True))
        self.cache.reorder(rows, parents)

    def _forward(
        self, grid: Grid, tokens: Tensor, position: Tensor, slots: Tensor, ancestors: Tensor
    ) -> Candidates:
        """The model's part of a step. It never waits for the device, so a graph can hold it."""
        model = self.model
        positions = sinusoids(position, model.shape)
        x = model.embed(model.embedding, grid.unpad(tokens.flatten()), positions)
        caches = self.cache.layers(slots, ancestors.size(2))
        x = model.decode(x, grid, self.memories, self.source_mask, ancestors[:, None], caches)
        return self._choose(x, grid)

    def _choose(self, states: Tensor, grid: Grid) -> Candidates:
        rows = rounded_rows(_CPU_LOGITS // len(self.model.embedding) + 1)
        chunks = states.split(rows) if states.is_cpu else [states]
        found = zip(*map(self._candidates, chunks), strict=True)
        return Candidates(*(grid.pad(torch.cat(parts)) for parts in found))

    def _candidates(self, states: Tensor) -> Candidates:
        logprobs = self.output(states).float()
        torch.log_softmax(logprobs, -1, out=logprobs)
        # Banned after the softmax, so that the other tokens keep the values that `score` gives.
        logprobs.index_fill_(-1, self.banned, -math.inf)
        return Candidates.among(logprobs, self.eos, self.beam)
