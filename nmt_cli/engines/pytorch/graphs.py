"""On CUDA a step is replayed from a graph, because kernels take longer to launch than to run.

A graph has fixed shapes, so the inputs are filled with zeros up to one of a few sizes. Each size
is captured once, and serves every later batch.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nmt_cli.engines.interface import Ints

Replay = Callable[[], Sequence[Tensor]]

_MOST_GRAPHS = 256


class Graphs:
    def __init__(self, device: torch.device) -> None:
        self.device = device
        self._captured: dict[tuple[object, ...], tuple[list[Tensor], Replay]] = {}
        self._memory: Any = None  # All graphs share it, since each result is read at once.

    @property
    def capturing(self) -> bool:
        return self.device.type == "cuda"

    def run(
        self, step: Callable[..., Sequence[Tensor]], wanted: Hashable, *arrays: Ints
    ) -> list[NDArray[Any]]:
        """`step(wanted, *arrays)`, on the device. All inputs and outputs have N rows."""
        rows = len(arrays[0])
        if not self.capturing:
            results = step(wanted, *(torch.from_numpy(a).long().to(self.device) for a in arrays))
            return [to_host(result) for result in results]
        first, *lists = arrays
        inputs = [_filled(first, first.shape[1]), *(_filled(a, _columns(a)) for a in lists)]
        if (key := (wanted, *(tensor.shape for tensor in inputs))) not in self._captured:
            if len(self._captured) == _MOST_GRAPHS:
                self.clear()
            fixed = [tensor.to(self.device, copy=True) for tensor in inputs]
            self._captured[key] = fixed, self.capture(partial(step, wanted, *fixed))
        fixed, replay = self._captured[key]
        for place, tensor in zip(fixed, inputs, strict=True):
            place.copy_(tensor, non_blocking=True)
        return [to_host(result[:rows]) for result in replay()]

    def capture(self, step: Replay) -> Replay:
        """`step` reads tensors that stay where they are, and does the same if it runs twice."""
        with torch.cuda.device(self.device):
            step()  # Libraries set themselves up on first use, which a graph cannot hold.
            graph, stream = torch.cuda.CUDAGraph(), _stream(self.device)
            with torch.cuda.graph(graph, self._memory, stream, capture_error_mode="thread_local"):
                results = step()
        self._memory = graph.pool()

        def replay() -> Sequence[Tensor]:
            graph.replay()
            return results

        return replay

    def clear(self) -> None:
        self._captured.clear()
        self._memory = None


def to_host(tensor: Tensor) -> NDArray[Any]:
    """The one place where decoding waits for the device."""
    return tensor.cpu().numpy()


def _columns(lists: Ints) -> int:
    """A power of two. Fused attention wants a multiple of 16."""
    return max(32, 1 << (lists.shape[1] - 1).bit_length())


def _filled(array: Ints, columns: int) -> Tensor:
    """Rows come in four sizes to each doubling, so under a fifth of a large batch is filling."""
    rows = len(array)
    rows += -rows % max(8, 1 << rows.bit_length() >> 3)
    filled = np.zeros((rows, columns), np.int64)
    filled[: len(array), : array.shape[1]] = array
    return torch.from_numpy(filled)


@cache
def _stream(device: torch.device) -> torch.cuda.Stream:
    """torch's own stream for captures belongs to whichever GPU captured first."""
    return torch.cuda.Stream(device)
