"""The memory and the threads that one batch's kernels run with."""

import ctypes
from threading import Thread

import numpy as np

from nmt_cli.engines.interface import Floats, Ints
from nmt_cli.engines.native.library import BLOCK, LANES, SPARE_ROWS, Batch, Call, Library
from nmt_cli.engines.native.memory import aligned
from nmt_cli.engines.native.packing import Array, Sizes, filled
from nmt_cli.model.architecture import Architecture

_FIRST_POOL_BYTES = 1 << 26
_BY_ROW = ("tokens", "positions", "slots", "sentences")


class Workspace:
    """Every address in `batch` is of an array that this object holds, and that is large enough."""

    # What a run reads, each [rows], and `named` [rows, m]. Then what it writes, [rows, m + k].
    tokens: Ints
    positions: Ints
    slots: Ints
    sentences: Ints
    named: Ints
    logprobs: Floats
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
        self._shapes = 0, 0, 0, 0  # Rows, m, k and threads.
        self._positions = self._slots = 0
        self._helpers: list[Thread] = []

    def reserve(self, rows: int, m: int, k: int, positions: int, slots: int) -> None:
        """Get ready for a run. The arrays may be others afterwards."""
        if (shapes := (rows, m, k, self.batch.threads)) != self._shapes:
            self._shapes = 0, 0, 0, 0
            self._allocate(*shapes)
            self._shapes = shapes
        if positions > self._positions and self._shape.sinusoids != "none":
            self._hold("sinusoids", _sinusoids(2 * filled(positions), self._shape))
            self._positions = 2 * filled(positions)
        if slots > len(pool := self._arrays["pool"]):
            count = max(2 * slots, _FIRST_POOL_BYTES // self.batch.slot_bytes)
            larger = aligned((count, self.batch.slot_bytes), np.uint8)
            larger[: self._slots] = pool[: self._slots]
            self._hold("pool", larger)
        self._slots = slots

    def distribution(self, wanted: bool) -> Floats | None:
        """Where the next runs write every entry's log-probability: [rows, vocabulary]."""
        self.batch.distribution = None
        if not wanted:
            return None
        rows, size = self.batch.rows, self._shape.vocab_size
        flat = self._at_least("distribution", rows * filled(size), np.float32)
        self.batch.distribution = flat.ctypes.data
        return flat.reshape(rows, -1)[:, :size]

    def run(self, calls: "ctypes.Array[Call]") -> None:
        self._library.run(calls, len(calls), self._pointer)

    def run_attending(self, calls: "ctypes.Array[Call]", longest: int) -> Floats:
        """Returns the heads' mean attention to sources of this length: [rows, layers, longest]."""
        batch, columns = self.batch, filled(longest, LANES)
        size = self._shape.decoder_layers, batch.rows, batch.heads, columns
        scores: Floats = self._hold("scores", np.full(size, -np.inf, np.float32))
        batch.columns = columns
        self.run(calls)
        batch.columns = 0
        weights = np.exp(scores - scores.max(3, keepdims=True))
        mean: Floats = (weights / weights.sum(3, keepdims=True)).mean(2)
        return mean.swapaxes(0, 1)[:, :, :longest]

    def set_threads(self, threads: int) -> None:
        """The caller's, and helpers that wait inside the library for a chunk of work."""
        if threads == self.batch.threads:
            return
        self.batch.dismissed = True
        while self._helpers:
            self._helpers.pop().join()
        self.batch.threads, self.batch.dismissed = threads, threads == 1
        for _ in range(threads - 1):
            helper = Thread(target=self._library.help, args=[self._pointer], name="nmt-helper")
            helper.start()
            self._helpers.append(helper)

    def _allocate(self, rows: int, m: int, k: int, threads: int) -> None:
        batch = self.batch
        batch.rows, batch.m, batch.k = rows, m, k
        if rows > len(self._arrays.get("tokens", ())):
            room, blocks = filled(rows), filled(self._shape.vocab_size, BLOCK) // BLOCK
            self._arrays["buffers"] = buffers = aligned((3, room, batch.stride), np.float32)
            batch.buffers[:] = [buffer.ctypes.data for buffer in buffers]
            self._hold("quantized", aligned((room + SPARE_ROWS, self._sizes.widest + 64), np.uint8))
            self._hold("ranges", aligned((room, 2), np.float32))
            self._hold("partitions", aligned((room, blocks, 2), np.float32))
            for name in _BY_ROW:
                self._hold(name, np.zeros(room, np.int32))
        self.tokens, self.positions, self.slots, self.sentences = (
            self._arrays[name][:rows] for name in _BY_ROW
        )
        self._at_least("best", 2 * threads * rows * k)
        self.named = self._at_least("named", rows * m).reshape(rows, m)
        self.options = self._at_least("options", rows * (m + k)).reshape(rows, -1)
        self.logprobs = self._at_least("logprobs", rows * (m + k), np.float32).reshape(rows, -1)

    def _at_least(self, name: str, size: int, dtype: type = np.int32) -> Array:
        if size > len(self._arrays.get(name, ())):
            self._hold(name, np.zeros(2 * size, dtype))
        return self._arrays[name][:size]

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
