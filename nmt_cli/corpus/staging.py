"""The training pairs on disk, to be gone through several times: a pipe can be read only once."""

import random
import struct
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nmt_cli.corpus.reading.base import NumberedPair
from nmt_cli.corpus.status import PairStatus
from nmt_cli.reporting import Reporter
from nmt_cli.text.languages import Languages

# For each pair: its line in the user's file, the bytes of each side, and a hash of both and of
# its direction.
_INDEX = np.dtype([("line", "<u4"), ("source", "<u4"), ("target", "<u4"), ("hash", "<i8")])
_pack = struct.Struct("<IIIq").pack
_CHUNK = 1 << 19


class Part(NamedTuple):
    """Where one corpus lies among the staged pairs."""

    rows: range
    offset: int  # In the text file.


class StagedPairs:
    """A text file with a line for each pair, and an index. Memory holds one byte for its status.

    Methods that take `parts` go through the kept pairs of those corpora.
    """

    def __init__(
        self,
        path: Path,
        corpora: Iterable[tuple[Languages, Iterator[NumberedPair]]],
        status_of: Callable[[str, str], PairStatus],
        reporter: Reporter,
    ):
        self.path = path
        self._index = path.with_suffix(".index")
        self.parts: list[Part] = []
        statuses = bytearray()
        reporter.progress("Reading", 0, None, "pairs")
        with path.open("wb") as texts, self._index.open("wb") as index:
            for languages, pairs in corpora:
                first, offset, salt = len(statuses), texts.tell(), hash(languages)
                for line, source, target in pairs:
                    text = f"{source}\t{target}\n".encode()
                    tab = text.index(9)
                    texts.write(text)
                    index.write(_pack(line, tab, len(text) - tab - 2, hash(text) ^ salt))
                    statuses.append(status_of(source, target))
                    if len(statuses) % 10_000 == 0:
                        reporter.progress("Reading", len(statuses), None, "pairs")
                self.parts.append(Part(range(first, len(statuses)), offset))
        self.statuses = np.frombuffer(statuses, np.uint8)

    @property
    def pairs(self) -> int:
        """How many are still kept."""
        return int(np.count_nonzero(self.statuses == PairStatus.KEPT))

    def statuses_of(self, part: Part) -> NDArray[np.uint8]:
        """A view, through which they can be changed."""
        return self.statuses[part.rows.start : part.rows.stop]

    def size(self, parts: Iterable[Part]) -> int:
        """In bytes."""
        entries = (entries for _, entries in self.index(parts))
        return sum(int(f["source"].sum() + f["target"].sum()) + 2 * len(f) for f in entries)

    def index(self, parts: Iterable[Part]) -> Iterator[tuple[NDArray[np.intp], NDArray[Any]]]:
        """Many pairs at a time: their rows, and their entries in the index."""
        for rows, _ in parts:
            for start in rows[::_CHUNK]:
                statuses = self.statuses[start : min(start + _CHUNK, rows.stop)]
                kept = np.flatnonzero(statuses == PairStatus.KEPT)
                yield start + kept, self._entries(start, len(statuses))[kept]

    def line_of(self, row: int) -> int:
        return int(self._entries(row, 1)["line"][0])

    def sample(self, parts: Iterable[Part], share: float = 1, seed: int = 0) -> Iterator[list[str]]:
        draw = random.Random(seed).random
        lines = (line for part in parts for line in self._kept(part) if draw() < share)
        return (line[:-1].decode().split("\t") for line in lines)

    def dropped(self) -> Iterator[tuple[int, PairStatus, list[str]]]:
        with self.path.open("rb") as file:
            for row, line in compress(enumerate(file), self.statuses.data):
                yield row, PairStatus(self.statuses.data[row]), line[:-1].decode().split("\t")

    def blocks(self, parts: Iterable[Part], size: int) -> Iterator[bytes]:
        block = bytearray()
        for line in chain.from_iterable(map(self._kept, parts)):
            block += line
            if len(block) > size:
                yield bytes(block)
                block.clear()
        if block:
            yield bytes(block)

    def set_statuses(self, parts: Iterable[Part], statuses: bytearray) -> None:
        """One for each kept pair."""
        for own in map(self.statuses_of, parts):
            count = np.count_nonzero(kept := own == PairStatus.KEPT)
            own[kept], statuses = statuses[:count], statuses[count:]

    def remove(self) -> None:
        self.path.unlink()
        self._index.unlink()

    def _entries(self, row: int, count: int) -> NDArray[Any]:
        return np.fromfile(self._index, _INDEX, count, offset=row * _INDEX.itemsize)

    def _kept(self, part: Part) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            file.seek(part.offset)
            yield from compress(file, (self.statuses_of(part) == PairStatus.KEPT).data)
