"""A decoder's queue of work on its device. On CUDA it replays steps from graphs.

Threads take turns to queue work, because Metal takes no calls from two threads, torch captures one
graph at a time, and its choice of attention kernels is global. They wait for CUDA out of turn.

Destroying a graph during any capture can abort the process, so `_graphs` owns them all and only
the thread whose turn it is destroys them. That also frees cuBLAS's workspace for the graph's
stream, so no two decoders share a stream, and a stream's graphs are destroyed together.
"""

import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from threading import Lock
from typing import NamedTuple

import torch
from torch import Tensor

from nmt_cli.engines.interface import Floats, Ints
from nmt_cli.engines.pytorch.shapes import StepShape
from nmt_cli.model import hardware

Step = Callable[[Tensor], Sequence[Tensor]]

_POOLED_STREAMS = 32  # torch hands out this many streams for each GPU, in rotation.
_turn = Lock()
_graphs: dict[torch.cuda.Stream, list[torch.cuda.CUDAGraph]] = {}  # It has each claimed stream.
_abandoned: list[torch.cuda.Stream] = []


class _Captured(NamedTuple):
    number: int  # The graph's index in `_graphs[stream]`.
    inputs: Tensor
    outputs: Sequence[Tensor]


class Stream:
    def __init__(self, device: torch.device, precision: str) -> None:
        self.device, self.precision = device, precision
        self.captured: dict[StepShape, _Captured] = {}
        self.cuda = _claim_stream(device)  # Without one, steps run eagerly.
        if self.cuda is not None:
            weakref.finalize(self, _abandon, self.cuda)

    @contextmanager
    def computing(self) -> Iterator[None]:
        """Take a turn to queue work."""
        with ExitStack() as stack:
            if self.device.type != "cpu":
                stack.enter_context(_taking_turn())
            if self.cuda is not None:
                stack.enter_context(torch.cuda.device(self.device))
                stack.enter_context(torch.cuda.stream(self.cuda))
            with torch.inference_mode(), hardware.computing(self.device, self.precision):
                yield

    def run(self, shape: StepShape, step: Step, array: Ints) -> Sequence[Tensor]:
        """Queue `step(array)`, during a turn. Running a step twice must do no harm."""
        inputs = hardware.send(torch.from_numpy(array), self.device)
        if self.cuda is None:
            return step(inputs)
        graphs = _graphs[self.cuda]
        if shape not in self.captured:
            step(inputs)  # Libraries set themselves up on first use, which a graph cannot record.
            memory = graphs[0].pool() if graphs else None
            graphs.append(torch.cuda.CUDAGraph())
            with torch.cuda.graph(graphs[-1], memory, self.cuda, capture_error_mode="thread_local"):
                self.captured[shape] = _Captured(len(graphs) - 1, inputs, step(inputs))
        captured = self.captured[shape]
        captured.inputs.copy_(inputs)
        graphs[captured.number].replay()
        return captured.outputs

    def download(self, tensor: Tensor) -> Floats:
        """Wait for the queued work, out of turn, and copy one of its results to the host."""
        if self.cuda is not None:
            self.cuda.synchronize()
        with self.computing():
            return tensor.cpu().numpy()

    def forget_graphs(self) -> None:
        """Call this during a turn, once a tensor that the graphs read has been replaced."""
        self.captured.clear()
        if self.cuda is not None:
            _destroy(_graphs[self.cuda])


def _claim_stream(device: torch.device) -> torch.cuda.Stream | None:
    if device.type != "cuda":
        return None
    with _taking_turn():
        for _ in range(_POOLED_STREAMS):
            stream = torch.cuda.Stream(device)
            if stream not in _graphs:
                stream.wait_stream(torch.cuda.default_stream(device))  # That one loads weights.
                _graphs[stream] = []
                return stream
    return None


@contextmanager
def _taking_turn() -> Iterator[None]:
    try:
        with _turn:
            yield
    finally:
        _abandon()


def _abandon(*streams: torch.cuda.Stream) -> None:
    """Free these streams now, or when the current turn ends. Any thread may call it anytime."""
    _abandoned.extend(streams)
    while _abandoned and _turn.acquire(blocking=False):
        try:
            while _abandoned:
                _destroy(_graphs.pop(_abandoned.pop()))
        finally:
            _turn.release()


def _destroy(graphs: list[torch.cuda.CUDAGraph]) -> None:
    while graphs:
        graphs.pop().reset()  # A traceback may still hold the object, but then it is empty.
