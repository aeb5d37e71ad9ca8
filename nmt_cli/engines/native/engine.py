"""A model, packed for the kernels."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

import numpy as np

from nmt_cli.engines.interface import Capacity, Floats
from nmt_cli.engines.native.cache import packed_weights
from nmt_cli.engines.native.decoder import NativeDecoder
from nmt_cli.engines.native.int8 import Array, as_panels, padded
from nmt_cli.engines.native.memory import Arena
from nmt_cli.engines.native.packing import Sizes
from nmt_cli.engines.native.program import Program
from nmt_cli.engines.native.tokens import preview_vectors
from nmt_cli.errors import NmtError, option
from nmt_cli.native.library import Library
from nmt_cli.store.checkpoint import Checkpoint

_MOST_STREAMS = 8  # They share Python's lock, and each holds a batch in memory.
_ROWS_TIMES_WIDTH = 80 * 128  # Each stream adds 80 rows to a batch at a width of 128.
_WIDEST = 1 << 16  # More products of 255 and 127 could overflow a 32-bit sum.


class NativeEngine:
    def __init__(
        self,
        loaded: Checkpoint,
        precision: str,
        library: Library,
        threads: int,
    ) -> None:
        subwords, self.shape = loaded.subwords, loaded.config.architecture
        self.bos, self.eos, self.precision = subwords.bos, subwords.eos, precision
        self.banned: Sequence[int] = subwords.banned
        self.library, self.int8 = library, precision == "int8"
        sizes = Sizes(self.shape)
        if self.int8 and max(sizes.width, sizes.feed_forward, sizes.attention) > _WIDEST:
            raise NmtError(f"The model is too wide for int8. Use {option('precision', 'fp32')}.")
        self._threads = threads
        self._weights = packed_weights(loaded, self.int8, library.short_sum_words)

        size = self.shape.vocab_size
        self._adjustment = loaded.adjustment
        self._table = sizes.output_table
        self._previews = self.int8 and sizes.previewed
        self._proposed = np.arange(padded(size), dtype=np.int32)
        self._proposed[size:] = self._proposed[[*subwords.masked, *subwords.banned, self.eos]] = -1
        bias = self._weights[f"{self._table}.vectors"][:, 0]
        bias[size:] = bias[list(subwords.masked)] = -np.inf
        self.encoder = Program(self.shape, self._weights, self.int8)
        self.encoder.add_encoder()
        self.step = self._decoder(exact=not self._previews, previewed=self._previews)
        self._busy: list[NativeDecoder] = []
        self._idle: list[NativeDecoder] = []  # They keep their buffers for the next batch.

    def capacity(self) -> Capacity:
        """A batch's keys and values should fit the processor's cache.

        A wide model's weights do not fit it anyway, so more rows share each reading of them.
        With more streams, batches are larger, or the streams would wait for Python's lock.
        """
        streams = min(self._threads, _MOST_STREAMS)
        width = max(128, self.shape.width)
        rows = max(64, width // 8, streams * _ROWS_TIMES_WIDTH // width)
        return Capacity(streams, rows, tokens=64 * rows)

    def threads_for_each(self) -> int:
        """Batches share the threads. When one ends or pauses, the others get its share."""
        return max(1, self._threads // sum(not decoder.paused for decoder in self._busy[:]))

    @contextmanager
    def decoder(self) -> Iterator[NativeDecoder]:
        try:
            decoder = self._idle.pop()
        except IndexError:
            decoder = NativeDecoder(self)
        self._busy.append(decoder)
        try:
            yield decoder
        finally:
            self._busy.remove(decoder)
            decoder.workspace.set_threads(1)
        self._idle.append(decoder)

    @cached_property
    def whole_step(self) -> Program:
        """Return a step that also writes the exact distribution, and has the same candidates."""
        return self._decoder(exact=True, previewed=True) if self._previews else self.step

    @cached_property
    def forcing(self) -> Program:
        return self._decoder(exact=True, previewed=False, adjustment=self._adjustment)

    @cached_property
    def _output_panels(self) -> Array:
        """A model with a preview needs this copy of its largest table only to score or sample."""
        return Arena().copy(as_panels(self._weights[f"{self._table}.rows"]))

    def _decoder(self, exact: bool, previewed: bool, adjustment: Floats | None = None) -> Program:
        weights, vectors = dict(self._weights), self._weights[f"{self._table}.vectors"]
        program = Program(self.shape, weights, self.int8)
        program.add_decoder()
        if exact:
            weights["output.panels"] = self._output_panels
            weights["output.vectors"] = vectors[:, :3].T.copy()
            if adjustment is not None:
                weights["output.vectors"][0, : len(adjustment)] += adjustment
            program.add_output(self._proposed)
        if previewed:
            weights["preview.vectors"] = preview_vectors(vectors, weights[f"{self._table}.scales"])
            program.add_preview(self._proposed)
        return program
