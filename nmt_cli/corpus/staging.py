"""The training pairs on disk, to be gone through several times: a pipe can be read only once."""

import random
import struct
from collections.abc import Callable, Iterable, Iterator
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nmt_cli.corpus.reading.base import NumberedPair
from nmt_cli.corpus.status import PairStatus
from nmt_cli.reporting import Reporter

# For each pair: its line in the user's file, the bytes of each side, and a hash of both.
_INDEX = np.dtype([("line", "<u4"), ("source", "<u4"), ("target", "<u4"), ("hash", "<i8")])
_pack = struct.Struct("<IIIq").pack
_CHUNK = 1 << 19


class StagedPairs:
    """A text file with a line for each pair, and an index. Memory holds one byte for its status."""

    def __init__(
        self,
        path: Path,
        corpora: Iterable[Iterator[NumberedPair]],
        status_of: Callable[[str, str], PairStatus],
        reporter: Reporter,
    ):
        self.path = path
        self._index = path.with_suffix(".index")
        self.ends: list[int] = []  # Pairs so far, after each corpus.
        statuses = bytearray()
        reporter.progress("Reading", 0, None, "pairs")
        with path.open("wb") as texts, self._index.open("wb") as index:
            for pairs in corpora:
                for line, source, target in pairs:
                    text = f"{source}\t{target}\n".encode()
                    tab = text.index(9)
                    texts.write(text)
                    index.write(_pack(line, tab, len(text) - tab - 2, hash(text)))
                    statuses.append(status_of(source, target))
                    if len(statuses) % 10_000 == 0:
                        reporter.progress("Reading", len(statuses), None, "pairs")
                self.ends.append(len(statuses))
        self.statuses = np.frombuffer(statuses, np.uint8)

    @property
    def pairs(self) -> int:
        """How many are still kept."""
        return int(np.count_nonzero(self.statuses == PairStatus.KEPT))

    @property
    def size(self) -> int:
        """The bytes of the kept pairs."""
        return sum(int(f["source"].sum() + f["target"].sum()) + 2 * len(f) for _, f in self.index())

    def index(self) -> Iterator[tuple[NDArray[np.intp], NDArray[Any]]]:
        """The kept pairs, many at a time: their rows, and their entries in the index."""
        with self._index.open("rb") as file:
            for start in range(0, len(self.statuses), _CHUNK):
                kept = np.flatnonzero(self.statuses[start : start + _CHUNK] == PairStatus.KEPT)
                yield start + kept, np.fromfile(file, _INDEX, _CHUNK)[kept]

    def line_of(self, row: int) -> int:
        return int(np.fromfile(self._index, _INDEX, 1, offset=row * _INDEX.itemsize)["line"][0])

    def sample(self, share: float, seed: int) -> Iterator[list[str]]:
        draw = random.Random(seed).random
        return (line[:-1].decode().split("\t") for line in self._kept() if draw() < share)

    def dropped(self) -> Iterator[tuple[int, PairStatus, list[str]]]:
        with self.path.open("rb") as file:
            for row, line in compress(enumerate(file), self.statuses.data):
                yield row, PairStatus(self.statuses.data[row]), line[:-1].decode().split("\t")

    def blocks(self, size: int) -> Iterator[bytes]:
        block = bytearray()
        for line in self._kept():
            block += line
            if len(block) > size:
                yield bytes(block)
                block.clear()
        if block:
            yield bytes(block)

    def remove(self) -> None:
        self.path.unlink()
        self._index.unlink()

    def _kept(self) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            yield from compress(file, (self.statuses == PairStatus.KEPT).data)
