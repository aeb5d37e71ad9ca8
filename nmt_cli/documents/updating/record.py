"""The record beside the outputs: what each unit was translated from, into what, and by whom.

docs/formats.md describes the file. A run appends to a journal before it replaces an output, and
folds the journal into the record when it ends. So a run may be killed at any moment.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct

from nmt_cli.documents import files
from nmt_cli.documents.segments import CloseMatch, Origin
from nmt_cli.documents.units import digest
from nmt_cli.errors import NmtError
from nmt_cli.store import writer

FORMAT_VERSION = 1
RECORD = ".nmt-record.jsonl"
JOURNAL = ".nmt-record.journal"
# A file that holds all its languages has a name for each, such as a.xcstrings//de.
LANGUAGE_SEPARATOR = "//"
_LOCK = ".nmt-record.lock"


class Doubt(Struct, omit_defaults=True):
    """A segment that a person should check."""

    source: str
    translation: str
    flags: list[str]
    confidence: float = 0.0
    matches: list[CloseMatch] = []
    previous: str = ""  # A fuzzy translation was made for this source.
    count: int | None = None  # It is the plural form that this count takes.

    @property
    def key(self) -> str:
        return correction_key(self.source, self.count)


class Entry(Struct, tag="unit", omit_defaults=True):
    """A unit of an output."""

    source: str
    translation: str
    by: Origin
    key: str = ""
    spelling: str | None = None  # The file has this text, unless it is just the translation.
    state: str = ""  # This is a digest of the unit's state.
    gap: str = ""  # This is a digest of what was written before the unit.
    basis: str = ""  # This is a digest of the terms and memory matches that bore on it.
    lessons: list[str] = []  # These are digests of the corrections that bore on it.
    continues: bool = False
    anchors: list[str] = []  # A heading's name comes first, and then those that it has had.
    doubts: list[Doubt] = []
    # These two map a `correction_key` to a wording from the review list.
    corrections: dict[str, str] = {}  # These are not written yet.
    corrected: dict[str, str] = {}  # These are written.

    @property
    def text(self) -> str:
        return self.translation if self.spelling is None else self.spelling

    @property
    def identity(self) -> str:
        return identity(self.key, self.source)

    @property
    def is_persons(self) -> bool:
        return self.by == "person" or bool(self.corrections)


class Former(Struct, tag="former", omit_defaults=True):
    """A person's translation that the output no longer has."""

    entry: Entry
    successor: str = ""  # The unit with this identity has taken its place.
    settled: bool = False  # A person has dealt with it, so it is not listed for review.


class Output(Struct, tag="output", omit_defaults=True):
    """A translated file. Its paths are relative to the record's folder."""

    path: str
    source: str
    languages: str
    model: str = ""
    encoding: str = "utf-8"  # It is UTF-8 if the source's encoding lacks a character.
    columns: list[str] = []  # A table was written with these columns translated.
    last_gap: str = ""
    entries: list[Entry] = []
    formers: list[Former] = []

    @property
    def gaps(self) -> list[str]:
        return [*(entry.gap for entry in self.entries), self.last_gap]

    @property
    def successors(self) -> set[str]:
        """The identities of the units that replace a wording which a person has yet to look at."""
        return {former.successor for former in self.formers if not former.settled}


class Copy(Struct, tag="copy"):
    """A picture or the like, which was copied because a translated file points to it."""

    path: str
    source: str
    digest: str


class _Header(Struct):
    format_version: int


class _Change(Struct):
    """A line of the journal. It does not count while the file still has the digest `before`."""

    path: str
    before: str | None
    new: Output | Copy | None


class Record:
    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / RECORD
        self.files = dict[str, Output | Copy]()
        self._read()
        for change in self._journal():
            if change.before is None or change.before != _digest_of(self.locate(change.path)):
                self._apply(change)

    def name(self, path: Path) -> str:
        return Path(os.path.relpath(os.path.realpath(path), self.folder)).as_posix()

    def locate(self, name: str) -> Path:
        return Path(os.path.normpath(self.folder / file_of(name)))

    def output(self, path: Path) -> Output | None:
        found = self.files.get(self.name(path))
        return found if isinstance(found, Output) else None

    def put(self, name: str, new: Output | Copy | None, mode: int = 0o666) -> None:
        """Change what the record says of a file, and leave the file alone."""
        self._apply(self._announce(_Change(name, None, new), mode))

    def write(self, new: Output | Copy, content: bytes, old: bytes | None, mode: int) -> None:
        """Replace a file, which must still be `old`, and what the record says of it."""
        change = self._announce(_Change(new.path, "" if old is None else digest(old), new), mode)
        try:
            files.write(self.locate(new.path), content, mode, old)
        except NmtError:
            if _digest_of(self.locate(new.path)) != digest(content):
                self.put(new.path, self.files.get(new.path))
            raise
        self._apply(change)

    def save(self) -> None:
        """Fold the journal into the record. Another run may have changed either meanwhile."""
        if not (journal := self.folder / JOURNAL).exists():
            return
        with writer.writing(self.path), writer.locked(self.folder / _LOCK):
            if journal.exists():
                content = b"".join(Record(self.folder)._lines())
                files.write(self.path, content, journal.stat().st_mode)
                journal.unlink()

    def _announce(self, change: _Change, mode: int) -> _Change:
        """Append a change to the journal, which is no more readable than any source in it."""
        journal = self.folder / JOURNAL
        with writer.writing(journal):
            self.folder.mkdir(parents=True, exist_ok=True)
            with writer.locked(self.folder / _LOCK), journal.open("ab") as file:
                files.restrict(journal, mode)
                file.write(b"\n" + msgspec.json.encode(change))
                file.flush()
                os.fsync(file.fileno())
        return change

    def _apply(self, change: _Change) -> None:
        if change.new:
            self.files[change.path] = change.new
        else:
            self.files.pop(change.path, None)

    def _lines(self) -> Iterator[bytes]:
        """A blank line between two files lets git merge changes to both."""
        encode = msgspec.json.encode
        yield encode(_Header(FORMAT_VERSION)) + b"\n"
        for _, file in sorted(self.files.items()):
            lines: list[Struct] = [file]
            if isinstance(file, Output):
                head = msgspec.structs.replace(file, entries=[], formers=[])
                lines = [head, *file.formers, *file.entries]
            yield b"\n" + b"".join(encode(line) + b"\n" for line in lines)

    def _read(self) -> None:
        if not self.path.exists():
            return
        decoder = msgspec.json.Decoder(Output | Copy | Entry | Former)
        header, *lines = files.read(self.path, None).removeprefix(b"\xef\xbb\xbf").split(b"\n")
        number, output = 1, None
        try:
            version = msgspec.json.decode(header, type=_Header).format_version
            if version > FORMAT_VERSION:
                raise NmtError(
                    f"{self.path} has format version {version}, and this nmt reads up to version "
                    f"{FORMAT_VERSION}. Upgrade nmt to open it."
                )
            for line in lines:
                number += 1
                match decoder.decode(line) if line.strip() else None:
                    case Output() | Copy() as file:
                        self.files[file.path] = file
                        output = file if isinstance(file, Output) else None
                    case Entry() as entry if output:
                        output.entries.append(entry)
                    case Former() as former if output:
                        output.formers.append(former)
                    case Entry() | Former():
                        raise msgspec.DecodeError("a unit is before its file")
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise NmtError(
                f"{self.path}, line {number}: the record is damaged ({error}). "
                "If it has a merge conflict, keep either side. Otherwise restore it from a copy."
            ) from error

    def _journal(self) -> Iterator[_Change]:
        with suppress(FileNotFoundError):
            for line in (self.folder / JOURNAL).read_bytes().split(b"\n"):
                with suppress(msgspec.DecodeError):  # A killed run has left half a line.
                    yield msgspec.json.decode(line, type=_Change)


class Records:
    """It finds the record of each output, and opens every record once."""

    def __init__(self) -> None:
        self.opened = dict[Path, Record]()
        self._above = cache(self._find_above)

    def listing(self, path: Path) -> Record | None:
        """Return the nearest record, in the folders above a file, that lists it."""
        real = Path(os.path.realpath(path))
        return next((r for r in self._above(real.parent) if r.name(real) in r.files), None)

    def at(self, folder: Path) -> Record:
        if (real := Path(os.path.realpath(folder))) not in self.opened:
            self.opened[real] = Record(real)
        return self.opened[real]

    def _find_above(self, folder: Path) -> list[Record]:
        higher = self._above(folder.parent) if folder.parent != folder else []
        return [self.at(folder), *higher] if has_record(folder) else higher


def file_of(name: str) -> str:
    """Return the path in a record's name for a file, without any language."""
    return name.partition(LANGUAGE_SEPARATOR)[0]


def has_record(folder: Path) -> bool:
    return os.access(folder / RECORD, os.R_OK) or os.access(folder / JOURNAL, os.R_OK)


def correction_key(source: str, count: int | None) -> str:
    """Name a segment within its unit. Several plural forms may have the same source."""
    return source if count is None else f"{source}\0{count}"


def corrected_source(key: str) -> str:
    return key.partition("\0")[0]


def identity(key: str, source: str) -> str:
    """A unit with the same identity can have the same translation."""
    return digest(f"{key}\0{source}")


def _digest_of(path: Path) -> str:
    return digest(path.read_bytes()) if path.is_file() else ""
