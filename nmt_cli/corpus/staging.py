"""Keeps the training pairs on disk for several passes, as a pipe can be read only once."""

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


class CorpusSpan(NamedTuple):
    """Says where one corpus lies among the staged pairs."""

    rows: range
    offset: int  # In bytes of the text file.


class StagedPairs:
    """Each pair has a line in a text file, a record in an index, and a status byte in memory.

    Methods that take `spans` go through the kept pairs of those corpora.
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
        self.spans: list[CorpusSpan] = []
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
                self.spans.append(CorpusSpan(range(first, len(statuses)), offset))
        self.statuses = np.frombuffer(statuses, np.uint8)

    @property
    def kept(self) -> int:
        return int(np.count_nonzero(self.statuses == PairStatus.KEPT))

    def statuses_of(self, span: CorpusSpan) -> NDArray[np.uint8]:
        """Return a view, through which the statuses can be changed."""
        return self.statuses[span.rows.start : span.rows.stop]

    def text_bytes(self, spans: Iterable[CorpusSpan]) -> int:
        chunks = (records for _, records in self.index(spans))
        return sum(int(c["source"].sum() + c["target"].sum()) + 2 * len(c) for c in chunks)

    def index(self, spans: Iterable[CorpusSpan]) -> Iterator[tuple[NDArray[np.intp], NDArray[Any]]]:
        """Yield the rows and the index records of many pairs at a time."""
        for rows, _ in spans:
            for start in rows[::_CHUNK]:
                statuses = self.statuses[start : min(start + _CHUNK, rows.stop)]
                kept = np.flatnonzero(statuses == PairStatus.KEPT)
                yield start + kept, self._records(start, len(statuses))[kept]

    def line_of(self, row: int) -> int:
        return int(self._records(row, 1)["line"][0])

    def sample(
        self, spans: Iterable[CorpusSpan], share: float = 1, seed: int = 0
    ) -> Iterator[list[str]]:
        draw = random.Random(seed).random
        lines = (line for span in spans for line in self._kept_lines(span) if draw() < share)
        return (line[:-1].decode().split("\t") for line in lines)

    def dropped(self) -> Iterator[tuple[int, PairStatus, list[str]]]:
        with self.path.open("rb") as file:
            for row, line in compress(enumerate(file), self.statuses.data):
                yield row, PairStatus(self.statuses.data[row]), line[:-1].decode().split("\t")

    def blocks(self, spans: Iterable[CorpusSpan], size: int) -> Iterator[bytes]:
        block = bytearray()
        for line in chain.from_iterable(map(self._kept_lines, spans)):
            block += line
            if len(block) > size:
                yield bytes(block)
                block.clear()
        if block:
            yield bytes(block)

    def set_statuses(self, spans: Iterable[CorpusSpan], statuses: bytearray) -> None:
        """Give each pair that has been kept so far its new status."""
        for own in map(self.statuses_of, spans):
            count = np.count_nonzero(kept := own == PairStatus.KEPT)
            own[kept], statuses = statuses[:count], statuses[count:]

    def remove(self) -> None:
        self.path.unlink()
        self._index.unlink()

    def _records(self, row: int, count: int) -> NDArray[Any]:
        return np.fromfile(self._index, _INDEX, count, offset=row * _INDEX.itemsize)

    def _kept_lines(self, span: CorpusSpan) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            file.seek(span.offset)
            yield from compress(file, (self.statuses_of(span) == PairStatus.KEPT).data)
