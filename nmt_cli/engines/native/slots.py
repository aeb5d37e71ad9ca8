"""Which keys and values each hypothesis attends to.

A token's keys and values have a slot in a pool, and never move. A hypothesis is a list of slots,
so reordering a beam moves only lists, and hypotheses share their source and their ancestors.

Shapes: N rows, T target tokens at most.
"""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from nmt_cli.engines.interface import Indices, Ints


class Lists:
    """A list of numbers for each sentence, in a table that is padded with zeros."""

    def __init__(self) -> None:
        self.table: Ints = np.zeros((0, 1), np.int32)
        self.lengths: Ints = np.zeros(0, np.int32)

    def put(self, sentences: Ints, lists: Sequence[Ints]) -> None:
        rows, columns = max(sentences.tolist()) + 1, max(map(len, lists))
        if rows > len(self.table) or columns > self.table.shape[1]:
            self.table = _enlarged(self.table, rows, columns)
            self.lengths = _enlarged(self.lengths, rows)
        for sentence, numbers in zip(sentences.tolist(), lists, strict=True):
            self.table[sentence, : len(numbers)], self.table[sentence, len(numbers) :] = numbers, 0
            self.lengths[sentence] = len(numbers)


class Slots:
    """Slot 0 belongs to no token: it pads the lists."""

    def __init__(self) -> None:
        self.count = 1  # The pool must have this many slots.
        self.sources = Lists()
        self.sentences: Ints = np.zeros(0, np.int32)  # [N], each row's index in `sources`
        self.lengths: Ints = np.zeros(0, np.int32)  # [N]
        self.targets: Ints = np.zeros((0, 0), np.int32)  # [N, T]
        self._longest = 0  # No row is longer.
        self._free: Ints = np.zeros(0, np.int32)

    def admit(self, lengths: Sequence[int]) -> tuple[Ints, Ints]:
        """Add a row for each source. Return their indices in `sources`, and their tokens' slots."""
        slots = self._claim(sum(lengths))
        taken = set(self.sentences.tolist())
        unused = [place for place in range(len(taken) + len(lengths)) if place not in taken]
        sentences = np.array(unused[: len(lengths)], np.int32)
        ends = accumulate(lengths)
        self.sources.put(sentences, [slots[e - n : e] for e, n in zip(ends, lengths, strict=True)])
        self.sentences = np.concatenate([self.sentences, sentences])
        self.lengths = np.concatenate([self.lengths, np.zeros(len(lengths), np.int32)])
        empty = np.zeros((len(lengths), self.targets.shape[1]), np.int32)
        self.targets = np.concatenate([self.targets, empty])
        return sentences, slots

    def extend(self) -> Ints:
        """Add a token to each row. Return their slots."""
        if self._longest == self.targets.shape[1]:
            self._longest = int(self.lengths.max())
            self.targets = _enlarged(self.targets[:, : self._longest], 0, self._longest + 32)
        slots = self._claim(len(self.lengths))
        self.targets[np.arange(len(slots)), self.lengths] = slots
        self.lengths = self.lengths + 1
        self._longest += 1
        return slots

    def reorder(self, parents: Indices) -> None:
        self.sentences, self.lengths = self.sentences.take(parents), self.lengths.take(parents)
        self.targets = self.targets.take(parents, 0)

    def _claim(self, count: int) -> Ints:
        """When the free slots run out, those that are on no list become free again."""
        if count > len(self._free):
            spare = max(64, self.count // 16, 2 * len(self.lengths))  # Spares make this rare.
            free = np.ones(self.count + count + spare, bool)
            free[0] = free[self.targets] = free[self.sources.table[self.sentences]] = False
            self._free = np.flatnonzero(free)[: count + spare].astype(np.int32)
            self.count = max(self.count, int(self._free[-1]) + 1)
        slots, self._free = self._free[:count], self._free[count:]
        return slots


def _enlarged(array: Ints, *least: int) -> Ints:
    larger = np.zeros(list(map(max, array.shape, least)), np.int32)
    larger[tuple(map(slice, array.shape))] = array
    return larger
