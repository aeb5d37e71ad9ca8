"""The torch model, made ready to decode on its device."""

import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from threading import Lock

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nmt_cli.engines.interface import Capacity
from nmt_cli.engines.pytorch.decoder import TorchDecoder
from nmt_cli.model import hardware
from nmt_cli.model.transformer import Transformer
from nmt_cli.shortlist.table import Shortlist
from nmt_cli.store.checkpoint import Checkpoint

_GPU = Lock()  # CUDA captures one graph at a time, and Metal takes no calls from two threads.
_ALIGNMENT = 64  # cuBLAS's fastest kernels want a multiple of this many outputs.


class TorchEngine:
    def __init__(
        self, loaded: Checkpoint, precision: str, shortlist: Shortlist | None, device: torch.device
    ) -> None:
        subwords, self.dtype = loaded.subwords, hardware.DTYPES[precision]
        self.bos, self.eos, self.precision = subwords.bos, subwords.eos, precision
        self.shortlist, self.device = shortlist, device
        model = Transformer.from_weights(loaded.config.architecture, loaded.weights)
        model.requires_grad_(False)
        weight, bias = _output_layer(model, subwords.masked)
        self.weight, self.bias = weight.to(device, self.dtype), bias.to(device, self.dtype)
        self.banned: Sequence[int] = subwords.banned
        self.unlisted = torch.tensor([*self.banned, self.eos]).to(device)
        for module in model.modules():
            if isinstance(module, nn.Linear):  # Once, where autocast would do it at each step.
                module.to(self.dtype)
        self.model = model.to(device)
        self._turn: AbstractContextManager[object] = nullcontext() if device.type == "cpu" else _GPU
        self._idle: list[TorchDecoder] = []  # They keep their pools and graphs for the next batch.

    def capacity(self) -> Capacity:
        if self.device.type == "cuda":
            return Capacity(streams=1, rows=2048, tokens=1 << 16)
        return Capacity(streams=1, rows=256, tokens=1 << 13)

    @contextmanager
    def decoder(self, shortlist: bool) -> Iterator[TorchDecoder]:
        with self.computing():
            decoder = self._idle.pop() if self._idle else TorchDecoder(self)
        decoder.shortlist = self.shortlist if shortlist else None
        try:
            yield decoder
        except BaseException:
            with self._turn:  # A graph must not be freed during another thread's capture.
                decoder.graphs.clear()
            raise
        self._idle.append(decoder)

    @contextmanager
    def computing(self) -> Iterator[None]:
        with self._turn, torch.inference_mode(), hardware.computing(self.device, self.precision):
            yield


def _output_layer(model: Transformer, masked: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    """Its weight and bias, filled up with entries that have no probability."""
    weight, bias = model.output_weight, model.masked_bias(torch.tensor(masked, dtype=torch.int64))
    bias = torch.zeros(len(weight)) if bias is None else bias
    extra = -len(weight) % _ALIGNMENT
    return F.pad(weight, (0, 0, 0, extra)), F.pad(bias, (0, extra), value=-math.inf)
