"""Decoding on CUDA, with steps replayed from a graph: kernels take longer to launch than to run.

A graph has fixed shapes. So the batch keeps its first size and takes no new sentences, the beam
keeps its whole width, and attention covers every slot of the cache. A sentence's W hypotheses are
W positions of one row, which share the source's keys and values.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import chain

import torch
from torch import Tensor
from torch.nn import functional as F

from nmt_cli.engines.pytorch.batching import pack
from nmt_cli.engines.pytorch.candidates import Candidates
from nmt_cli.engines.pytorch.decoder import ModelDecoder
from nmt_cli.engines.pytorch.grid_cache import GridCache, move_rows
from nmt_cli.model.layout import Grid
from nmt_cli.model.transformer import sinusoids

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


class GraphDecoder(ModelDecoder):
    def encode(self, sources: Sequence[Sequence[int]]) -> Tensor:
        source = pack(sources, self.device)
        self.memories, self.source_mask = self.model.encode(source), source.mask(source)
        self.cache = GridCache(self.memories, self.beam)
        self.rows, self.length = len(sources), 0
        self.inputs: list[Tensor] = []
        self.replay: Step | None = None
        return self._start_tokens(self.rows)

    def step(self, tokens: Tensor) -> Candidates:
        slots = self.cache.claim()
        position = torch.full((1,), self.length, device=self.device)
        self.length += 1
        inputs = [self._filled(tokens), position, slots, self.cache.ancestors]
        if self.replay and self.inputs[-1].shape == inputs[-1].shape:
            for fixed, new in zip(self.inputs, inputs, strict=True):
                fixed.copy_(new)
        else:  # At first, and when the cache has grown.
            # The old graph goes first: it frees cuBLAS's workspace, which a new one would share.
            self.replay = None
            self.inputs = [tensor.clone() for tensor in inputs]
            self.replay = capture(partial(self._forward, *self.inputs), self.device)
        rows, width = tokens.shape
        return Candidates(*(tensor[:rows, :width].clone() for tensor in self.replay()))

    def reorder(self, rows: Tensor | None, parents: Tensor) -> None:
        if rows is not None:
            held = [self.source_mask, *chain(*self.memories), *self.cache.buffers]
            move_rows([self.cache.ancestors, *held], rows)
        self.cache.reorder(self._filled(parents))

    def _forward(
        self, tokens: Tensor, position: Tensor, slots: Tensor, ancestors: Tensor
    ) -> Candidates:
        """It never waits for the device, so a graph can hold it."""
        model, caches = self.model, self.cache.writers(slots)
        x = model.embed(model.embedding, tokens.flatten(), sinusoids(position, model.shape))
        x = model.decode(
            x, Grid(self.rows), self.memories, self.source_mask, ancestors[:, None], caches
        )
        return Candidates(*(tensor.view(*tokens.shape, -1) for tensor in self._best(x)))

    def _filled(self, tensor: Tensor) -> Tensor:
        return F.pad(tensor, (0, self.beam - tensor.size(1), 0, self.rows - len(tensor)))
