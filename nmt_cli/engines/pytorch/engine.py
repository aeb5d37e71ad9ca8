"""The torch engine lends decoders, which keep their caches and graphs between batches."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch

from nmt_cli.engines.interface import Capacity
from nmt_cli.engines.pytorch.decoder import TorchDecoder
from nmt_cli.engines.pytorch.network import Network
from nmt_cli.store.checkpoint import Checkpoint


class TorchEngine:
    def __init__(self, loaded: Checkpoint, precision: str, device: torch.device) -> None:
        self.bos, self.eos = loaded.subwords.bos, loaded.subwords.eos
        self.banned: Sequence[int] = loaded.subwords.banned
        self.precision = precision
        self.network = Network(loaded, precision, device)
        self._idle: list[TorchDecoder] = []

    def capacity(self) -> Capacity:
        if self.network.device.type == "cuda":  # The host searches one batch as the other runs.
            return Capacity(streams=2, rows=1024, tokens=1 << 15)
        return Capacity(streams=1, rows=256, tokens=1 << 13)

    @contextmanager
    def decoder(self) -> Iterator[TorchDecoder]:
        try:
            decoder = self._idle.pop()
        except IndexError:
            decoder = TorchDecoder(self.network)
        yield decoder
        self._idle.append(decoder)  # A decoder that raised is not used again.
