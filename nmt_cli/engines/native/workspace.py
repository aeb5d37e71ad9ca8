"""The memory and the threads that one batch's kernels run with."""

import ctypes
from threading import Thread

import numpy as np

from nmt_cli.engines.interface import Floats, Ints
from nmt_cli.engines.native.library import BLOCK, SPARE_ROWS, Batch, Call, Library
from nmt_cli.engines.native.memory import aligned
from nmt_cli.engines.native.packing import Array, Sizes, filled
from nmt_cli.model.architecture import Architecture

_FIRST_POOL_BYTES = 1 << 26
_INPUTS = ("tokens", "named", "positions", "slots", "sentences")


class Workspace:
    """Every address in `batch` is of an array that this object holds, and that is large enough."""

    inputs: Ints  # [5, rows], in the order of _INPUTS
    logprobs: Floats  # Flat, as are the options.
    options: Ints

    def __init__(self, shape: Architecture, int8: bool, library: Library) -> None:
        self._shape, self._sizes, self._library = shape, Sizes(shape), library
        self.batch = Batch(
            int8, shape.width, shape.heads, self._sizes.head, shape.relative_distance
        )
        self._pointer = ctypes.byref(self.batch)
        # Rows and slots lie an odd number of cache lines apart, so as not to share cache sets.
        self.batch.stride = self._sizes.widest + 16
        stored = shape.decoder_layers * 2 * self._sizes.attention * (2 if int8 else 4)
        self.batch.slot_bytes = stored + 64
        self.batch.threads = 1
        self._arrays: dict[str, Array] = {"pool": aligned((0, self.batch.slot_bytes), np.uint8)}
        self._rows = self._k = self._threads = self._positions = self._slots = 0
        self._helpers: list[Thread] = []

    def reserve(self, rows: int, k: int, positions: int, slots: int) -> None:
        """Get ready for a run. `inputs` may be another array afterwards."""
        batch = self.batch
        batch.rows, batch.k = rows, k
        if rows > self._rows or k > self._k or batch.threads > self._threads:
            self._allocate(max(filled(rows), self._rows), max(k, self._k), batch.threads)
        if positions > self._positions and self._shape.sinusoids != "none":
            self._hold("sinusoids", _sinusoids(2 * filled(positions), self._shape))
            self._positions = 2 * filled(positions)
        if slots > len(pool := self._arrays["pool"]):
            count = max(2 * slots, _FIRST_POOL_BYTES // batch.slot_bytes)
            larger = self._hold("pool", aligned((count, batch.slot_bytes), np.uint8))
            larger[: self._slots] = pool[: self._slots]
        self._slots = slots

    def run(self, calls: "ctypes.Array[Call]") -> None:
        self._library.run(calls, len(calls), self._pointer)

    def set_threads(self, threads: int) -> None:
        """The caller's, and helpers that wait inside the library for a chunk of work."""
        if threads == self.batch.threads:
            return
        self.batch.dismissed = True
        while self._helpers:
            self._helpers.pop().join()
        self.batch.dismissed, self.batch.threads = False, threads
        for _ in range(threads - 1):
            helper = Thread(target=self._library.help, args=[self._pointer], name="nmt-helper")
            helper.start()
            self._helpers.append(helper)

    def _allocate(self, rows: int, k: int, threads: int) -> None:
        batch, self._rows = self.batch, 0
        self._arrays["buffers"] = buffers = aligned((3, rows, batch.stride), np.float32)
        batch.buffers[:] = [buffer.ctypes.data for buffer in buffers]
        self.inputs = np.zeros((len(_INPUTS), rows), np.int32)
        for name, row in zip(_INPUTS, self.inputs, strict=True):
            self._hold(name, row)
        self._hold("quantized", aligned((rows + SPARE_ROWS, self._sizes.widest + 64), np.uint8))
        self._hold("ranges", aligned((rows, 2), np.float32))
        blocks = filled(self._shape.vocab_size, BLOCK) // BLOCK
        self._hold("partitions", aligned((rows, blocks, 2), np.float32))
        self._hold("best", aligned((threads, rows, k, 2), np.int32))
        self.logprobs = self._hold("logprobs", np.zeros(rows * (1 + k), np.float32))
        self.options = self._hold("options", np.zeros(rows * (1 + k), np.int32))
        self._rows, self._k, self._threads = rows, k, threads

    def _hold(self, name: str, array: Array) -> Array:
        self._arrays[name] = array
        setattr(self.batch, name, array.ctypes.data)
        return array


def _sinusoids(positions: int, shape: Architecture) -> Floats:
    """[positions, width], in single precision throughout, as the torch model has them."""
    span = shape.width - 2 if shape.sinusoids == "fairseq" else shape.width
    exponents = np.arange(0, shape.width, 2, dtype=np.float32) / np.float32(-span)
    rates = (10000.0 ** exponents.astype(np.float64)).astype(np.float32)
    angles = (np.arange(positions, dtype=np.float32)[:, None] + shape.position_offset) * rates
    both = np.stack([np.sin(angles), np.cos(angles)], 2 if shape.sinusoids == "interleaved" else 1)
    table = np.zeros((positions, filled(shape.width)), np.float32)
    table[:, : shape.width] = both.reshape(positions, -1)
    return table
