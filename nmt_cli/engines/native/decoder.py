"""A batch in the native engine. Every id is checked here, before a kernel sees it."""

import ctypes
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nmt_cli.engines.interface import Candidates, Ints
from nmt_cli.engines.native import library
from nmt_cli.engines.native.workspace import Workspace
from nmt_cli.engines.slots import Lists, Slots
from nmt_cli.errors import DamagedError
from nmt_cli.shortlist.table import Shortlist

if TYPE_CHECKING:
    from nmt_cli.engines.native.engine import NativeEngine

_ENCODED_AT_ONCE = 128  # Tokens, unless one sentence has more. Their states then stay in the cache.
_WORTH_SHARING = 1 << 20  # Rows times the width squared. On less, threads only wait for each other.


class Step(NamedTuple):
    calls: "ctypes.Array[library.Call]"
    columns: Ints  # Each token's in the output layer, or -1.
    shortlist: Shortlist | None


class NativeDecoder:
    def __init__(self, engine: "NativeEngine") -> None:
        self._engine, self._shape = engine, engine.shape
        self.workspace = Workspace(engine.shape, engine.int8, engine.library)
        self._slots, self._entries = Slots(), Lists()
        self._targets = self.workspace.batch.targets
        self.paused = False

    def use(self, step: Step) -> None:
        self._step = step

    def admit(self, sources: Sequence[Sequence[int]]) -> None:
        shape, workspace = self._shape, self.workspace
        lengths = [len(source) for source in sources]
        if not all(lengths):
            raise ValueError("A source has no tokens.")
        tokens = list(chain.from_iterable(sources))
        _check_ids(tokens, shape.source_vocab_size or shape.vocab_size)
        sentences, slots = self._slots.admit(lengths)
        _point(workspace.batch.sources, self._slots.sources)
        if shortlist := self._step.shortlist:
            self._entries.put(sentences, [shortlist.entries_for(source) for source in sources])
            table = self._entries.table[sentences]
            _check_ids([table.min(), table.max()], shape.vocab_size)
            _point(workspace.batch.entries, self._entries)

        positions = list(chain.from_iterable(map(range, lengths)))
        owners = sentences.repeat(lengths)
        self._share_threads()
        for group in _groups(lengths):
            workspace.reserve(group.stop - group.start, 1, 1, max(lengths), self._slots.count)
            workspace.tokens[:], workspace.positions[:] = tokens[group], positions[group]
            workspace.slots[:], workspace.sentences[:] = slots[group], owners[group]
            workspace.run(self._engine.encoder)

    def step(self, tokens: Ints, named: Ints, k: int, attention: bool, whole: bool) -> Candidates:
        slots, workspace, (rows, m) = self._slots, self.workspace, named.shape
        if not (rows and m and k > 0 and len(tokens) == len(slots.lengths) == rows):
            raise ValueError(f"{named.shape} tokens and k = {k} do not fit the batch.")
        _check_ids(tokens.tolist(), self._shape.vocab_size)
        positions, new = slots.lengths, slots.extend()
        self._share_threads()
        workspace.reserve(rows, m, k, slots.targets.shape[1], slots.count)
        workspace.tokens[:], workspace.positions[:] = tokens, positions
        workspace.slots[:], workspace.sentences[:] = new, slots.sentences
        workspace.named[:], workspace.options[:, :m] = self._step.columns.take(named), named
        self._targets.items, self._targets.stride = _address(slots.targets), slots.targets.shape[1]
        distribution = workspace.distribution(whole and not self._step.shortlist)
        if not attention:
            workspace.run(self._step.calls)
            return Candidates(workspace.logprobs, workspace.options, None, distribution)
        longest = int(slots.sources.lengths[slots.sentences].max())
        weights = workspace.run_attending(self._step.calls, longest)
        return Candidates(workspace.logprobs, workspace.options, weights, distribution)

    def reorder(self, parents: NDArray[np.intp]) -> None:
        self._slots.reorder(parents)

    def pause(self) -> None:
        self.paused = True
        self.workspace.set_threads(1)

    def _share_threads(self) -> None:
        self.paused, width = False, self._shape.width
        worth = width >= 256 or len(self._slots.lengths) * width**2 >= _WORTH_SHARING
        self.workspace.set_threads(self._engine.threads_for_each() if worth else 1)


def _check_ids(ids: list[int], size: int) -> None:
    if min(ids) < 0 or max(ids) >= size:
        cause = f"The model has {size:,} entries, and its subwords or shortlist name others."
        raise DamagedError(cause, "Copy the model again.")


def _address(array: Ints) -> int:
    """Several times as fast as `array.ctypes.data`. It refuses an array with gaps."""
    return ctypes.addressof(ctypes.c_char.from_buffer(array))  # type: ignore[arg-type]


def _point(theirs: library.Lists, ours: Lists) -> None:
    theirs.items, theirs.lengths = _address(ours.table), _address(ours.lengths)
    theirs.stride = ours.table.shape[1]


def _groups(lengths: list[int]) -> Iterator[slice]:
    """Of the tokens of whole sentences."""
    start = end = 0
    for length in lengths:
        if end > start and end + length - start > _ENCODED_AT_ONCE:
            yield slice(start, end)
            start = end
        end += length
    yield slice(start, end)
