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

    def use(self, step: Step) -> None:
        self._step = step

    def admit(self, sources: Sequence[Sequence[int]]) -> None:
        shape, workspace = self._shape, self.workspace
        lengths = [len(source) for source in sources]
        if not all(lengths):
            raise ValueError("A source has no tokens.")
        tokens = np.fromiter(chain.from_iterable(sources), np.int32)
        _check_ids(tokens, shape.source_vocab_size or shape.vocab_size)
        sentences, slots = self._slots.admit(lengths)
        workspace.batch.sources = _addresses(self._slots.sources)
        if shortlist := self._step.shortlist:
            self._entries.put(sentences, [shortlist.entries_for(source) for source in sources])
            _check_ids(self._entries.table[sentences], shape.vocab_size)
            workspace.batch.entries = _addresses(self._entries)

        ends = np.cumsum(lengths)
        positions = np.arange(len(tokens)) - np.repeat(ends - lengths, lengths)
        inputs = np.stack([tokens, tokens, positions, slots, sentences.repeat(lengths)])
        self._share_threads()
        for start, end in _groups(ends.tolist()):
            workspace.reserve(end - start, 1, max(lengths), self._slots.count)
            workspace.inputs[:, : end - start] = inputs[:, start:end]
            workspace.run(self._engine.encoder)

    def step(self, tokens: Ints, named: Ints, k: int) -> Candidates:
        slots, workspace, rows = self._slots, self.workspace, len(self._slots.lengths)
        if not (rows and k > 0 and tokens.shape == named.shape == (rows,)):
            raise ValueError(f"{tokens.shape} tokens and k = {k} do not fit {rows} rows.")
        new = slots.extend()
        self._share_threads()
        workspace.reserve(rows, k, slots.targets.shape[1], slots.count)
        columns = self._step.columns[named]
        inputs = workspace.inputs[:, :rows]
        inputs[:] = tokens, columns, slots.lengths - 1, new, slots.sentences
        _check_ids(inputs[0], self._shape.vocab_size)
        targets = workspace.batch.targets
        targets.items, targets.stride = slots.targets.ctypes.data, slots.targets.shape[1]
        workspace.run(self._step.calls)
        options = workspace.options[: rows * (1 + k)].reshape(rows, -1)
        options[:, 0] = named
        return Candidates(workspace.logprobs[: rows * (1 + k)].reshape(rows, -1), options)

    def reorder(self, parents: NDArray[np.intp]) -> None:
        self._slots.reorder(parents)

    def _share_threads(self) -> None:
        width = self._shape.width
        worth = width >= 256 or len(self._slots.lengths) * width**2 >= _WORTH_SHARING
        self.workspace.set_threads(self._engine.threads_for_each() if worth else 1)


def _check_ids(ids: Ints, size: int) -> None:
    if ids.view(np.uint32).max() >= size:  # Below 0 too.
        cause = f"The model has {size:,} entries, and its subwords or shortlist name others."
        raise DamagedError(cause, "Copy the model again.")


def _addresses(lists: Lists) -> library.Lists:
    return library.Lists(lists.table.ctypes.data, lists.lengths.ctypes.data, lists.table.shape[1])


def _groups(ends: list[int]) -> Iterator[tuple[int, int]]:
    """Spans of whole sentences, from where each ends."""
    start = 0
    for end, following in zip(ends, [*ends[1:], None], strict=True):
        if following is None or following - start > _ENCODED_AT_ONCE:
            yield start, end
            start = end
