"""Decoding steps replayed from a CUDA graph: launching their kernels takes longer than they run.

A graph has fixed shapes. So the batch keeps its first size and the beam its whole width, and
attention covers every slot of the cache. Only a cache that has grown needs a new graph.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial

import torch
from torch import Tensor
from torch.nn import functional as F

from nmt_cli.decoding.candidates import Candidates
from nmt_cli.decoding.decoder import CachedDecoder
from nmt_cli.model.layout import Grid

Step = Callable[[], Candidates]


def capture(step: Step, device: torch.device) -> Step:
    """`step` reads tensors that stay where they are, and gives the same result if it runs twice."""
    with torch.cuda.device(device):
        step()  # Libraries set themselves up on first use, which a graph cannot hold.
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=_stream(device), capture_error_mode="thread_local"):
            result = step()

    def replay() -> Candidates:
        graph.replay()
        return result

    return replay


@cache
def _stream(device: torch.device) -> torch.cuda.Stream:
    """torch's own stream for captures belongs to whichever GPU captured first."""
    return torch.cuda.Stream(device)


class GraphDecoder(CachedDecoder):
    def encode(self, sources: Sequence[Sequence[int]]) -> Tensor:
        tokens = super().encode(sources)
        self.rows = len(tokens)
        self.inputs: list[Tensor] = []
        self.replay: Step | None = None
        self.reorder(None, torch.zeros_like(tokens))
        return tokens

    def step(self, tokens: Tensor) -> Candidates:
        slots = self.cache.claim()
        unused = self.cache.capacity - self.cache.ancestors.size(2)
        ancestors = F.pad(self.cache.ancestors, (0, unused), value=-math.inf)
        position = torch.full((1,), self.length, device=self.device)
        self.length += 1
        inputs = [self._filled(tokens), position, slots, ancestors]
        if self.replay and self.inputs[-1].shape == ancestors.shape:
            for fixed, new in zip(self.inputs, inputs, strict=True):
                fixed.copy_(new)
        else:
            # The old graph goes first: it frees cuBLAS's workspace, which a new one would share.
            self.replay = None
            self.inputs = [tensor.clone() for tensor in inputs]
            forward = partial(self._forward, Grid(self.rows), *self.inputs)
            self.replay = capture(forward, self.device)
        rows, width = tokens.shape
        return Candidates(*(tensor[:rows, :width].clone() for tensor in self.replay()))

    def reorder(self, rows: Tensor | None, parents: Tensor) -> None:
        if rows is not None:
            rows = torch.cat([rows, torch.arange(len(rows), self.rows, device=self.device)])
        super().reorder(rows, self._filled(parents))

    def _filled(self, tensor: Tensor) -> Tensor:
        return F.pad(tensor, (0, self.beam - tensor.size(1), 0, self.rows - len(tensor)))
