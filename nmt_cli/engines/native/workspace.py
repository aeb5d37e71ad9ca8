"""The memory and the threads that one batch's kernels run with."""

import ctypes
from threading import Thread

import numpy as np

from nmt_cli.engines.interface import Floats, Ints
from nmt_cli.engines.native.int8 import Array, padded
from nmt_cli.engines.native.memory import aligned
from nmt_cli.engines.native.packing import Sizes
from nmt_cli.engines.native.program import Program
from nmt_cli.engines.native.structures import BLOCK, LANES, SPARE_ROWS, Run
from nmt_cli.model.architecture import Architecture
from nmt_cli.native.library import Library

_FIRST_POOL_BYTES = 1 << 26
_BY_ROW = ("tokens", "positions", "slots", "sentences")


class Workspace:
    """Every address in `arguments` points to a large enough array that this object holds."""

    # A run reads the first four, each [rows], and `named`, [rows, m]. It writes the last two,
    # each [rows, m + k].
    tokens: Ints
    positions: Ints
    slots: Ints
    sentences: Ints
    named: Ints
    logprobs: Floats
    candidates: Ints

    def __init__(self, shape: Architecture, int8: bool, library: Library) -> None:
        self._shape, self._sizes, self._library = shape, Sizes(shape), library
        self.arguments = Run(
            int8, shape.width, shape.heads, self._sizes.head, shape.relative_distance
        )
        self._pointer = ctypes.byref(self.arguments)
        # Rows and slots lie an odd number of cache lines apart, so as not to share cache sets.
        self.arguments.stride = self._sizes.widest + 3 * LANES
        stored = shape.decoder_layers * 2 * self._sizes.attention * (2 if int8 else 4)
        self.arguments.slot_bytes = stored + 64
        self.arguments.threads = 1
        self._arrays: dict[str, Array] = {"pool": aligned((0, self.arguments.slot_bytes), np.uint8)}
        self._shapes = 0, 0, 0, 0  # Rows, m, k and threads.
        self._positions = self._slots = 0
        self._helpers: list[Thread] = []

    def reserve(self, rows: int, m: int, k: int, positions: int, slots: int) -> None:
        """Make room for a run. This may replace the arrays."""
        if (shapes := (rows, m, k, self.arguments.threads)) != self._shapes:
            self._shapes = 0, 0, 0, 0
            self._allocate(*shapes)
            self._shapes = shapes
        if positions > self._positions and self._shape.sinusoids != "none":
            self._hold("sinusoids", _sinusoids(2 * padded(positions), self._shape))
            self._positions = 2 * padded(positions)
        if slots > len(pool := self._arrays["pool"]):
            count = max(2 * slots, _FIRST_POOL_BYTES // self.arguments.slot_bytes)
            larger = aligned((count, self.arguments.slot_bytes), np.uint8)
            larger[: self._slots] = pool[: self._slots]
            self._hold("pool", larger)
        self._slots = slots

    def distribution(self, wanted: bool) -> Floats | None:
        """Return where the next runs write every token's log-probability, [rows, V]."""
        self.arguments.distribution = None
        if not wanted:
            return None
        rows, size = self.arguments.rows, self._shape.vocab_size
        flat = self._at_least("distribution", rows * padded(size), np.float32)
        self.arguments.distribution = flat.ctypes.data
        return flat.reshape(rows, -1)[:, :size]

    def run(self, program: Program) -> None:
        self._library.run(program.calls, len(program.calls), self._pointer)

    def run_forcing(self, program: Program, longest: int) -> Floats:
        """Run on known targets. Return the attention scores for sources of up to this length.

        Their shape is [layers, rows, heads, longest or more]. With a length of 0, none is kept.
        """
        arguments = self.arguments
        arguments.forcing, arguments.columns = True, padded(longest, LANES)
        size = self._shape.decoder_layers, arguments.rows, arguments.heads, arguments.columns
        scores = np.empty(size, np.float32)
        arguments.scores = scores.ctypes.data
        self.run(program)
        arguments.forcing, arguments.columns = False, 0
        return scores

    def set_threads(self, threads: int) -> None:
        """`threads` includes the caller's. The others wait inside the library for work."""
        if threads == self.arguments.threads:
            return
        self.arguments.dismissed = True
        while self._helpers:
            self._helpers.pop().join()
        self.arguments.threads, self.arguments.dismissed = threads, threads == 1
        for _ in range(threads - 1):
            helper = Thread(target=self._library.help, args=[self._pointer], name="nmt-helper")
            helper.start()
            self._helpers.append(helper)

    def _allocate(self, rows: int, m: int, k: int, threads: int) -> None:
        arguments = self.arguments
        arguments.rows, arguments.m, arguments.k = rows, m, k
        if rows > len(self._arrays.get("tokens", ())):
            room, blocks = padded(rows), padded(self._shape.vocab_size, BLOCK) // BLOCK
            self._arrays["buffers"] = buffers = aligned((3, room, arguments.stride), np.float32)
            arguments.buffers[:] = [buffer.ctypes.data for buffer in buffers]
            self._hold("quantized", aligned((room + SPARE_ROWS, self._sizes.widest + 64), np.uint8))
            self._hold("ranges", aligned((room, 2), np.float32))
            self._hold("partitions", aligned((room, blocks, 2), np.float32))
            self._hold("previews", aligned((room, blocks, 2 * LANES), np.float32))
            for name in _BY_ROW:
                self._hold(name, np.zeros(room, np.int32))
        self.tokens, self.positions, self.slots, self.sentences = (
            self._arrays[name][:rows] for name in _BY_ROW
        )
        self._at_least("best", 2 * threads * rows * k)
        self.named = self._at_least("named", rows * m).reshape(rows, m)
        self.candidates = self._at_least("candidates", rows * (m + k)).reshape(rows, -1)
        self.logprobs = self._at_least("logprobs", rows * (m + k), np.float32).reshape(rows, -1)

    def _at_least(self, name: str, size: int, dtype: type = np.int32) -> Array:
        if size > len(self._arrays.get(name, ())):
            self._hold(name, np.zeros(2 * size, dtype))
        return self._arrays[name][:size]

    def _hold(self, name: str, array: Array) -> None:
        self._arrays[name] = array
        setattr(self.arguments, name, array.ctypes.data)


def _sinusoids(positions: int, shape: Architecture) -> Floats:
    """Return [positions, width], computed in single precision as the torch model does."""
    span = shape.width - 2 if shape.sinusoids == "fairseq" else shape.width
    exponents = np.arange(0, shape.width, 2, dtype=np.float32) / np.float32(-span)
    rates = (10000.0 ** exponents.astype(np.float64)).astype(np.float32)
    angles = (np.arange(positions, dtype=np.float32)[:, None] + shape.position_offset) * rates
    both = np.stack([np.sin(angles), np.cos(angles)], 2 if shape.sinusoids == "interleaved" else 1)
    table = np.zeros((positions, padded(shape.width)), np.float32)
    table[:, : shape.width] = both.reshape(positions, -1)
    return table
