"""Stand-ins for CUDA's streams and graphs, which enforce the rules of the real ones."""

from contextlib import contextmanager, nullcontext
from itertools import cycle
from types import SimpleNamespace
from typing import NamedTuple

import torch
import torch._dynamo  # A dispatch mode's lazy import of it would keep the callers' frames alive.
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from nmt_cli.engines.pytorch import stream
from nmt_cli.model import hardware
from tests.devices import META, simulated_gpu


class Recorder(TorchDispatchMode):
    def __init__(self, calls):
        super().__init__()
        self.calls = calls

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **kwargs or {})
        self.calls.append((func, args, kwargs or {}, result))
        return result


class Graph:
    """A replay repeats the recorded operations on the same tensors, and runs none of our code."""

    def __init__(self, cuda):
        self.cuda, self.calls, self.stream = cuda, [], None

    def pool(self):
        return self.stream

    def replay(self):
        assert self.stream is not None
        assert not self.cuda.capturing
        for func, args, kwargs, recorded in self.calls:
            result = func(*args, **kwargs)
            for old, new in zip(tree_leaves(recorded), tree_leaves(result), strict=True):
                if not old.is_meta and old.data_ptr() != new.data_ptr():
                    old.copy_(new)

    def reset(self):
        if self.stream is not None:
            self.cuda.destroyed.append("during a capture" if self.cuda.capturing else "safely")
        self.calls, self.stream = [], None

    __del__ = reset


class PooledStream(NamedTuple):
    number: int
    waits: list

    def __hash__(self):
        return self.number

    def wait_stream(self, other):
        pass

    def synchronize(self):
        self.waits.append(stream._turn.locked())


class FakeCuda:
    """Decoders take their CUDA path, with tensors on `device`: the CPU, or `META`."""

    def __init__(self, monkeypatch, device, download=None):
        self.device, self.download = device, download
        self.captures = []  # The stream of each.
        self.destroyed = []
        self.waits = []  # For each wait, whether any thread had the turn.
        self.turns = []  # On `META`, the `StrictDevice` of each.
        self.capturing = False
        self.during_capture = lambda: None
        pool = cycle([PooledStream(number, self.waits) for number in range(32)])
        replacements = {
            "Stream": lambda _: next(pool),
            "default_stream": lambda _: None,
            "device": nullcontext,
            "stream": nullcontext,
            "CUDAGraph": lambda: Graph(self),
            "graph": self.graph,
        }
        cuda = SimpleNamespace(**replacements)
        fake_torch = SimpleNamespace(
            cuda=cuda, from_numpy=torch.from_numpy, inference_mode=torch.inference_mode
        )
        fake_hardware = SimpleNamespace(
            send=lambda tensor, _: tensor.to(device, copy=True), computing=self.computing
        )
        initialize = stream.Stream.__init__
        monkeypatch.setattr(stream, "torch", fake_torch)
        monkeypatch.setattr(stream, "hardware", fake_hardware)
        monkeypatch.setattr(
            stream.Stream,
            "__init__",
            lambda own, _, precision: initialize(own, torch.device("cuda"), precision),
        )

    @contextmanager
    def computing(self, _, precision):
        rules = simulated_gpu(self.download) if self.device == META else nullcontext()
        with rules as strict, hardware.computing(self.device, precision):
            self.turns.append(strict)
            yield

    @contextmanager
    def graph(self, graph, pool, on_stream, capture_error_mode):
        assert not self.capturing
        assert pool in (None, on_stream)
        assert capture_error_mode == "thread_local"
        self.capturing, graph.stream = True, on_stream
        self.captures.append(on_stream)
        try:
            self.during_capture()
            with Recorder(graph.calls):
                yield
        finally:
            self.capturing = False
