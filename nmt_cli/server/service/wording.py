"""The glossaries, memories and patterns that the server was started with, by direction."""

from collections.abc import Sequence
from itertools import islice
from threading import Lock
from typing import NamedTuple

from nmt_cli.corpus.locate import locate
from nmt_cli.corpus.reading.base import ReadOptions
from nmt_cli.errors import NmtError, option
from nmt_cli.memory import Memory
from nmt_cli.reporting import Reporter
from nmt_cli.routing.wording import files_for
from nmt_cli.server.service.directions import Directions
from nmt_cli.text.languages import UNNAMED, Languages
from nmt_cli.translation.glossary import Found, Glossary, without_overlaps
from nmt_cli.translation.options import compile_patterns

_MAX_PROBES = 1000  # At the start, a file of many languages is tried for this many directions.


class Approved(NamedTuple):
    glossaries: list[Glossary]
    memory: Memory


class Wording:
    """A file serves the directions that it has. It is read for each when that is first needed."""

    def __init__(
        self,
        directions: Directions,
        reporter: Reporter,
        glossaries: Sequence[str] = (),
        memories: Sequence[str] = (),
        protect: Sequence[str] = (),
        encoding: str = "utf-8",
    ) -> None:
        self.protect = compile_patterns(protect)
        self._glossaries, self._memories = glossaries, memories
        self._reporter, self._encoding = reporter, encoding
        self._approved: dict[Languages, Approved] = {}
        self._reading: dict[Languages, Lock] = {}
        for name in (*glossaries, *memories):  # A faulty file is refused now.
            own = self._direction_in(name, directions)
            load = Glossary.load if name in glossaries else Memory.load
            load(name, own, encoding)
            if not (directions.has(own) or directions.has(own.reverse())):
                reporter.warn(f"{name} is for {own}, which is not served.")

    def of(self, direction: Languages) -> Approved:
        if direction not in self._approved:
            with self._reading.setdefault(direction, Lock()):
                if direction not in self._approved:
                    self._approved[direction] = self._read(direction)
        return self._approved[direction]

    def _read(self, direction: Languages) -> Approved:
        glossaries = files_for(direction, self._glossaries, self._encoding, self._reporter.note)
        memories = files_for(direction, self._memories, self._encoding, self._reporter.note)
        return Approved(
            [Glossary.load(name, direction, self._encoding) for name in glossaries],
            Memory.load(memories, direction, self._encoding),
        )

    def _direction_in(self, name: str, directions: Directions) -> Languages:
        """Return one of the file's directions, without reading the whole file."""
        faults = []
        for default in (UNNAMED, *islice(directions.pairs(), _MAX_PROBES)):
            options = ReadOptions(default_languages=default, encoding=self._encoding)
            try:
                own = locate([name], [], [], options).train[0].languages
                break
            except NmtError as error:
                faults.append(error)
        else:
            raise faults[0]
        if not set(own) & set(UNNAMED):
            return own
        if directions.count > 1:
            raise NmtError(
                f"{name} does not name its languages, and {directions.count:,} directions are "
                f"served. Give it a header with their codes, put them in its name, as in "
                f"terms.{directions.default}.tsv, or add {option('langs')}."
            )
        return directions.default


class Layered(Glossary):
    """Several glossaries as one. Where their terms overlap, the longest wins, then the first's."""

    def __init__(self, layers: Sequence[Glossary]) -> None:
        super().__init__()
        self._layers = layers

    def __len__(self) -> int:
        return sum(map(len, self._layers))

    def find(self, text: str, any_case: bool = False) -> list[Found]:
        found = [term for layer in self._layers for term in layer.find(text, any_case)]
        return without_overlaps(found, len(text))
