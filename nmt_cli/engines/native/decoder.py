"""A batch in the native engine. Every id is checked here, before a kernel sees it."""

import ctypes
import math
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from nmt_cli.engines.interface import Candidates, Floats, Forced, Indices, Ints, Pair
from nmt_cli.engines.native import structures
from nmt_cli.engines.native.slots import Lists, Slots
from nmt_cli.engines.native.workspace import Workspace
from nmt_cli.errors import DamagedError

if TYPE_CHECKING:
    from nmt_cli.engines.native.engine import NativeEngine

_ENCODED_AT_ONCE = 1 << 16  # This many tokens times their width stay in the processor's cache.
_FORCED_AT_ONCE = 256  # This many target tokens share one reading of the weights.
_WORTH_SHARING = 1 << 20  # Below this many rows times the width squared, one thread is faster.


class NativeDecoder:
    def __init__(self, engine: "NativeEngine") -> None:
        self._engine, self._shape = engine, engine.shape
        self.workspace = Workspace(engine.shape, engine.int8, engine.library)
        self._slots = Slots()
        self._targets = self.workspace.arguments.targets
        self.paused = False

    def admit(self, sources: Sequence[Sequence[int]]) -> None:
        shape, workspace = self._shape, self.workspace
        lengths = [len(source) for source in sources]
        if not all(lengths):
            raise ValueError("A source has no tokens.")
        tokens = list(chain.from_iterable(sources))
        _check_ids(tokens, shape.source_vocab_size or shape.vocab_size)
        sentences, slots = self._slots.admit(lengths)
        _point_at(workspace.arguments.sources, self._slots.sources)

        positions, owners = _positions(lengths), sentences.repeat(lengths)
        self._share_threads(len(self._slots.lengths))
        for group in _groups(lengths, max(128, _ENCODED_AT_ONCE // shape.width)):
            workspace.reserve(group.stop - group.start, 1, 1, max(lengths), self._slots.count)
            workspace.tokens[:], workspace.positions[:] = tokens[group], positions[group]
            workspace.slots[:], workspace.sentences[:] = slots[group], owners[group]
            workspace.run(self._engine.encoder)

    def step(self, tokens: Ints, named: Ints, k: int, *, whole: bool) -> Candidates:
        slots, workspace = self._slots, self.workspace
        rows, m = named.shape
        if not (rows and m and k > 0 and len(tokens) == len(slots.lengths) == rows):
            raise ValueError(f"{named.shape} tokens and k = {k} do not fit the batch.")
        _check_ids(tokens.tolist() + named.ravel().tolist(), self._shape.vocab_size)
        positions, new = slots.lengths, slots.extend()
        self._share_threads(rows)
        workspace.reserve(rows, m, k, slots.targets.shape[1], slots.count)
        workspace.tokens[:], workspace.positions[:] = tokens, positions
        workspace.slots[:], workspace.sentences[:] = new, slots.sentences
        workspace.named[:] = workspace.candidates[:, :m] = named
        self._targets.items, self._targets.stride = _address(slots.targets), slots.targets.shape[1]
        distribution = workspace.distribution(whole)
        workspace.run(self._engine.whole_step if whole else self._engine.step)
        return Candidates(workspace.logprobs, workspace.candidates, distribution=distribution)

    def force(self, pairs: Sequence[Pair], attention: bool, whole: bool) -> list[Forced]:
        lengths = [len(pair.target) for pair in pairs]
        if not all(lengths) or len(self._slots.lengths):
            raise ValueError("Forcing needs targets and an empty batch.")
        self.admit([pair.source for pair in pairs])  # In an empty batch, pair n is sentence n.
        parts: list[list[Forced]] = [[] for _ in pairs]
        for owners in self._load_targets([pair.target for pair in pairs]):
            found, distribution = self.workspace.logprobs, self.workspace.distribution(whole)
            longest = max(len(pair.source) for pair in pairs) if attention else 0
            scores = self.workspace.run_forcing(self._engine.forcing, longest)
            for n in range(owners[0], owners[-1] + 1):
                rows, columns = owners == n, len(pairs[n].source)
                weights = _mean_attention(scores[:, rows, :, :columns]) if attention else None
                own = None if distribution is None else distribution[rows]
                parts[n].append(Forced(found[rows, 0], found[rows, 1:].max(1), weights, own))
        self._slots.reorder(np.zeros(0, np.intp))
        return list(map(_joined, parts))

    def _load_targets(self, targets: list[Sequence[int]]) -> Iterator[Indices]:
        """Load the workspace with one group of tokens after another. Yield each row's pair.

        A token is a row, which attends to the slots of its target up to its own position.
        """
        engine, workspace, lengths = self._engine, self.workspace, list(map(len, targets))
        inputs = [token for target in targets for token in (engine.bos, *target[:-1])]
        outputs = list(chain.from_iterable(targets))
        _check_ids(outputs, self._shape.vocab_size)
        lists, slots = self._slots.admit(lengths)  # A target's slots are listed as a source's are.
        _point_at(workspace.arguments.sources, self._slots.sources)
        table = self._slots.sources.table[lists]
        self._targets.items, self._targets.stride = _address(table), table.shape[1]
        positions, owners = _positions(lengths), np.arange(len(targets)).repeat(lengths)
        self._share_threads(len(inputs))
        size = math.ceil(len(inputs) / math.ceil(len(inputs) / _FORCED_AT_ONCE))
        for start in range(0, len(inputs), size):
            rows = slice(start, start + size)
            workspace.reserve(len(owners[rows]), 2, 1, max(lengths), self._slots.count)
            workspace.tokens[:], workspace.positions[:] = inputs[rows], positions[rows]
            workspace.slots[:], workspace.sentences[:] = slots[rows], owners[rows]
            # A row's most probable token is never end-of-sentence, so that is named too.
            workspace.named[:, 0], workspace.named[:, 1] = outputs[rows], engine.eos
            yield owners[rows]

    def reorder(self, parents: Indices) -> None:
        self._slots.reorder(parents)

    def pause(self) -> None:
        self.paused = True
        self.workspace.set_threads(1)

    def _share_threads(self, rows: int) -> None:
        self.paused = False
        worth = self._shape.width >= 256 or rows * self._shape.width**2 >= _WORTH_SHARING
        self.workspace.set_threads(self._engine.threads_for_each() if worth else 1)


def _check_ids(ids: list[int], size: int) -> None:
    if min(ids) < 0 or max(ids) >= size:
        cause = f"The model has {size:,} tokens, and its subwords name others."
        raise DamagedError(cause, "Copy the model again.")


def _positions(lengths: list[int]) -> list[int]:
    return list(chain.from_iterable(map(range, lengths)))


def _mean_attention(scores: Floats) -> Floats:
    """Turn scores [layers, T, heads, S] into the mean of the heads' weights, [T, layers, S]."""
    weights = np.exp(scores - scores.max(3, keepdims=True))
    mean: Floats = (weights / weights.sum(3, keepdims=True)).mean(2)
    return mean.swapaxes(0, 1)


def _joined(parts: list[Forced]) -> Forced:
    fields: list[Any] = [
        None if f[0] is None else np.concatenate(f) for f in zip(*parts, strict=True)
    ]
    return Forced(*fields)


def _address(array: Ints) -> int:
    """This is several times as fast as `array.ctypes.data`, and refuses an array with gaps."""
    return ctypes.addressof(ctypes.c_char.from_buffer(array))  # type: ignore[arg-type]


def _point_at(argument: structures.Lists, lists: Lists) -> None:
    argument.items, argument.lengths = _address(lists.table), _address(lists.lengths)
    argument.stride = lists.table.shape[1]


def _groups(lengths: list[int], size: int) -> Iterator[slice]:
    """Cut the tokens of these sentences into groups of whole sentences."""
    start = end = 0
    for length in lengths:
        if end > start and end + length - start > size:
            yield slice(start, end)
            start = end
        end += length
    yield slice(start, end)
