"""A model, packed for the kernels."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from nmt_cli.engines.interface import Capacity, Floats, Ints
from nmt_cli.engines.native.cache import packed_weights
from nmt_cli.engines.native.decoder import DecoderPlan, NativeDecoder
from nmt_cli.engines.native.library import Library
from nmt_cli.engines.native.memory import Arena
from nmt_cli.engines.native.packing import Array, Sizes, padded, select_outputs
from nmt_cli.engines.native.program import Program
from nmt_cli.errors import NmtError, option
from nmt_cli.shortlist.table import Shortlist
from nmt_cli.store.checkpoint import Checkpoint

_MOST_STREAMS = 8  # They share Python's lock, and each holds a batch in memory.
_WIDEST = 1 << 16  # More products of 255 and 127 could overflow a 32-bit sum.


class NativeEngine:
    def __init__(
        self,
        loaded: Checkpoint,
        precision: str,
        shortlist: Shortlist | None,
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
        generated = np.arange(padded(size), dtype=np.int32)
        bias = self._weights["output.vectors"][0]
        bias[size:] = bias[list(subwords.masked)] = -np.inf
        generated[size:] = generated[[*subwords.masked, *subwords.banned, self.eos]] = -1
        self.encoder = Program(self.shape, self._weights, self.int8)
        self.encoder.add_encoder()
        self._plans = {False: self._plan(self._weights, generated, np.arange(size))}
        self.forcing = self._plans[False].program
        if loaded.adjustment is not None:
            vectors = Arena().copy(self._weights["output.vectors"])
            vectors[0, :size] += loaded.adjustment
            weights = self._weights | {"output.vectors": vectors}
            self.forcing = self._plan(weights, generated, np.arange(size)).program
        if shortlist:
            self._plans[True] = self._plan_with_shortlist(shortlist, generated, bias)
        self._busy: list[NativeDecoder] = []
        self._idle: list[NativeDecoder] = []  # They keep their buffers for the next batch.

    def capacity(self) -> Capacity:
        """A batch's keys and values should fit the processor's cache.

        Many streams of a narrow model get larger batches, or they would wait for Python's lock.
        """
        streams = min(self._threads, _MOST_STREAMS)
        rows = max(128, streams * (1 << 13) // max(128, self.shape.width))
        return Capacity(streams, rows, tokens=64 * rows)

    def threads_for_each(self) -> int:
        """Batches share the threads. When one ends or pauses, the others get its share."""
        return max(1, self._threads // sum(not decoder.paused for decoder in self._busy[:]))

    @contextmanager
    def decoder(self, shortlist: bool) -> Iterator[NativeDecoder]:
        try:
            decoder = self._idle.pop()
        except IndexError:
            decoder = NativeDecoder(self)
        decoder.plan = self._plans[shortlist]
        self._busy.append(decoder)
        try:
            yield decoder
        finally:
            self._busy.remove(decoder)
            decoder.workspace.set_threads(1)
        self._idle.append(decoder)

    def _plan_with_shortlist(
        self, shortlist: Shortlist, generated: Ints, bias: Floats
    ) -> DecoderPlan:
        common, names = shortlist.common, ("output.panels", "output.vectors")
        selected = select_outputs(self._weights[names[0]], self._weights[names[1]], common)
        layer = dict(zip(names, map(Arena().copy, selected), strict=True))
        layer["output.vectors"][0, len(common) :] = -np.inf
        listed = np.pad(generated[common], (0, -len(common) % 64), constant_values=-1)
        plan = self._plan(self._weights | layer, listed, common, bias)
        return plan._replace(shortlist=shortlist)

    def _plan(
        self,
        weights: dict[str, Array],
        generated: Ints,
        scored: Sequence[int] | Array,
        own_bias: Floats | None = None,
    ) -> DecoderPlan:
        """`scored` has each column's token. `generated` has -1 for those never proposed."""
        program = Program(self.shape, weights, self.int8)
        program.add_decoder(generated, own_bias)
        columns = np.full(self.shape.vocab_size, -1, np.int32)
        columns[scored] = np.arange(len(scored))
        return DecoderPlan(program, columns, None)
