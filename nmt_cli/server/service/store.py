"""Each key's corrections and glossaries, in an SQLite database. docs/formats.md describes it."""

import json
import secrets
import sqlite3
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache
from hashlib import pbkdf2_hmac, sha256
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

from nmt_cli.errors import DamagedError, NmtError
from nmt_cli.server import limits
from nmt_cli.server.refusals import RefusalError
from nmt_cli.text.languages import Languages

FILE = "store.sqlite"
FORMAT_VERSION = 1
EVERYONE = ""  # Without keys, all callers are this owner.

_APPLICATION_ID = int.from_bytes(b"nmts")
_ROUNDS = 100_000
_BUSY_SECONDS = 30  # A write waits this long for another replica's.
_SCHEMA = """
CREATE TABLE salt (value BLOB NOT NULL);
CREATE TABLE corrections (
    id INTEGER PRIMARY KEY AUTOINCREMENT, owner TEXT NOT NULL,
    source_language TEXT NOT NULL, target_language TEXT NOT NULL,
    source TEXT NOT NULL, target TEXT NOT NULL, created TEXT NOT NULL,
    UNIQUE (owner, source_language, target_language, source));
CREATE INDEX corrections_in_order ON corrections (owner, source_language, target_language, id);
CREATE TABLE glossaries (
    id TEXT PRIMARY KEY, owner TEXT NOT NULL, name TEXT NOT NULL, created TEXT NOT NULL);
CREATE TABLE dictionaries (
    glossary TEXT NOT NULL REFERENCES glossaries ON DELETE CASCADE,
    source_language TEXT NOT NULL, target_language TEXT NOT NULL,
    count INTEGER NOT NULL, size INTEGER NOT NULL, terms TEXT NOT NULL,
    PRIMARY KEY (glossary, source_language, target_language))
"""
_IN_DIRECTION = "source_language = ? AND target_language = ?"

Dictionaries = Mapping[Languages, dict[str, str]]  # A glossary has terms for each direction.


class Correction(NamedTuple):
    id: int  # A later correction has a higher id, even if it replaces an earlier one.
    source: str
    target: str


class StoredGlossary(NamedTuple):
    id: str
    name: str
    created: str
    counts: dict[Languages, int]  # This is the number of terms in each direction.


def digest(key: str) -> str:
    """Return the name by which the running server knows a key's owner."""
    return sha256(key.strip().encode(errors="replace")).hexdigest()


class Store:
    """A write is on the disk when its method returns. Threads and processes may share a store.

    Each `owner` is the `digest` of a key, or `EVERYONE`.
    """

    def __init__(self, folder: Path | None) -> None:
        """With no folder, the store is in memory."""
        self.is_durable = folder is not None
        self._path, self._lock = folder / FILE if folder else ":memory:", Lock()
        if folder:
            folder.mkdir(0o700, parents=True, exist_ok=True)
            if not (folder / FILE).exists():  # SQLite gives its other files this one's mode.
                (folder / FILE).touch(0o600)
        with self._connection():
            self._database = sqlite3.connect(
                self._path, _BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
            for setting in "synchronous = EXTRA", "foreign_keys = ON", "secure_delete = ON":
                self._database.execute(f"PRAGMA {setting}")
        is_new = not (folder and (folder / FILE).stat().st_size)
        with self._transaction("IMMEDIATE" if is_new else "DEFERRED"):  # A backup may be read-only.
            self._check_format()
            ((self._salt,),) = self._database.execute("SELECT value FROM salt")
        self._stored_name = cache(self._salted_hash)

    def close(self) -> None:
        self._database.close()

    def add_corrections(self, owner: str, lines: Sequence[tuple[Languages, str, str]]) -> None:
        """Store all lines or none. Each has its direction, its source and its translation."""
        owner = self._stored_name(owner)
        rows = [(owner, *direction, source, target, _now()) for direction, source, target in lines]
        with self._transaction():
            self._database.executemany(
                "REPLACE INTO corrections VALUES (NULL, ?, ?, ?, ?, ?, ?)", rows
            )
            count = "SELECT count(*) FROM corrections WHERE owner = ?"
            self._check_limit(count, owner, limits.CORRECTIONS, "corrections")

    def corrections(
        self, owner: str | None, direction: Languages, after: int = 0
    ) -> list[Correction]:
        """Return the corrections since the id `after`, oldest first. None means every owner."""
        query = f"SELECT id, source, target FROM corrections WHERE {_IN_DIRECTION} AND id > ?"
        values = [*direction, after]
        if owner is not None:
            query += " AND owner = ?"
            values.append(self._stored_name(owner))
        with self._connection():
            return [Correction(*row) for row in self._rows(f"{query} ORDER BY id", *values)]

    def corrected_directions(self) -> list[Languages]:
        query = "SELECT DISTINCT source_language, target_language FROM corrections ORDER BY 1, 2"
        with self._connection():
            return [Languages(*row) for row in self._rows(query)]

    def add_glossary(self, owner: str, name: str, dictionaries: Dictionaries) -> StoredGlossary:
        owner, glossary = self._stored_name(owner), str(uuid.uuid4())
        with self._transaction():
            self._rows("INSERT INTO glossaries VALUES (?, ?, ?, ?)", glossary, owner, name, _now())
            count = "SELECT count(*) FROM glossaries WHERE owner = ?"
            self._check_limit(count, owner, limits.GLOSSARIES, "glossaries")
            self._write_dictionaries(owner, glossary, dictionaries)
            return self._glossary(owner, glossary)

    def edit_glossary(
        self, owner: str, glossary: str, name: str, dictionaries: Dictionaries, merge: bool
    ) -> StoredGlossary:
        """Rename it unless `name` is empty. With `merge`, a direction keeps its other terms."""
        owner = self._stored_name(owner)
        with self._transaction():
            old = self._glossary(owner, glossary)
            self._rows("UPDATE glossaries SET name = ? WHERE id = ?", name or old.name, glossary)
            edited = dict(dictionaries)
            for direction in edited.keys() & old.counts if merge else ():
                edited[direction] = json.loads(self._terms(old, direction)) | edited[direction]
            self._write_dictionaries(owner, glossary, edited)
            return self._glossary(owner, glossary)

    def remove_glossary(self, owner: str, glossary: str) -> None:
        owner = self._stored_name(owner)
        with self._transaction():
            self._rows("DELETE FROM glossaries WHERE id = ?", self._glossary(owner, glossary).id)

    def remove_dictionary(self, owner: str, glossary: str, direction: Languages) -> None:
        owner = self._stored_name(owner)
        with self._transaction():
            self._terms(self._glossary(owner, glossary), direction)
            query = f"DELETE FROM dictionaries WHERE glossary = ? AND {_IN_DIRECTION}"
            self._rows(query, glossary, *direction)

    def glossaries(self, owner: str) -> list[StoredGlossary]:
        owner = self._stored_name(owner)
        with self._transaction("DEFERRED"):
            rows = self._rows("SELECT id FROM glossaries WHERE owner = ? ORDER BY rowid", owner)
            return [self._glossary(owner, glossary) for (glossary,) in rows]

    def glossary(self, owner: str, glossary: str) -> StoredGlossary:
        owner = self._stored_name(owner)
        with self._transaction("DEFERRED"):
            return self._glossary(owner, glossary)

    def terms(self, owner: str, glossary: str, direction: Languages) -> str:
        """Return a JSON object, which maps each term to its translation."""
        owner = self._stored_name(owner)
        with self._transaction("DEFERRED"):
            return self._terms(self._glossary(owner, glossary), direction)

    def _glossary(self, owner: str, glossary: str) -> StoredGlossary:
        query = "SELECT name, created FROM glossaries WHERE id = ? AND owner = ?"
        if not (rows := self._rows(query, glossary, owner)):
            raise RefusalError("not_found", "This key has no glossary with that id.")
        query = (
            "SELECT source_language, target_language, count FROM dictionaries WHERE glossary = ?"
        )
        counts = {Languages(*codes): count for *codes, count in self._rows(query, glossary)}
        ((name, created),) = rows
        return StoredGlossary(glossary, name, created, counts)

    def _terms(self, glossary: StoredGlossary, direction: Languages) -> str:
        if direction not in glossary.counts:
            raise RefusalError("not_found", f"The glossary has no dictionary for {direction}.")
        query = f"SELECT terms FROM dictionaries WHERE glossary = ? AND {_IN_DIRECTION}"
        return str(self._rows(query, glossary.id, *direction)[0][0])

    def _write_dictionaries(self, owner: str, glossary: str, dictionaries: Dictionaries) -> None:
        for direction, terms in dictionaries.items():
            if len(terms) > limits.DICTIONARY_TERMS:
                most = f"{limits.DICTIONARY_TERMS:,} terms in each direction"
                raise RefusalError("too_large", f"A glossary may have {most}.")
            text = json.dumps(terms, ensure_ascii=False)
            row = glossary, *direction, len(terms), len(text), text
            self._rows("REPLACE INTO dictionaries VALUES (?, ?, ?, ?, ?, ?)", *row)
        size = (
            "SELECT total(size) FROM dictionaries JOIN glossaries ON glossary = id WHERE owner = ?"
        )
        self._check_limit(size, owner, limits.GLOSSARY_CHARACTERS, "characters in glossaries")

    def _check_limit(self, query: str, owner: str, limit: int, what: str) -> None:
        if self._rows(query, owner)[0][0] > limit:
            raise RefusalError("store_full", f"The store holds at most {limit:,} {what} for a key.")

    def _check_format(self) -> None:
        """Make the tables in an empty database, and refuse one that this release cannot read."""
        if not self._rows("SELECT 1 FROM sqlite_master"):
            for statement in _SCHEMA.split(";"):
                self._rows(statement)
            self._rows("INSERT INTO salt VALUES (?)", secrets.token_bytes(16))
            self._rows(f"PRAGMA application_id = {_APPLICATION_ID}")
            self._rows(f"PRAGMA user_version = {FORMAT_VERSION}")
        if self._rows("PRAGMA application_id") != [(_APPLICATION_ID,)]:
            raise NmtError(f"{self._path} is another program's database. Choose another folder.")
        ((version,),) = self._rows("PRAGMA user_version")
        if version > FORMAT_VERSION:
            raise NmtError(f"{self._path} has the format version {version}. Upgrade nmt.")

    def _salted_hash(self, owner: str) -> str:
        """Hash slowly and with a salt, so that keys are hard to guess from a stolen store."""
        return owner and pbkdf2_hmac("sha256", owner.encode(), self._salt, _ROUNDS).hex()

    def _rows(self, statement: str, *values: object) -> list[Any]:
        return self._database.execute(statement, values).fetchall()

    @contextmanager
    def _connection(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except sqlite3.DatabaseError as error:
                cause = f"The store {self._path} cannot be used: {error}."
                raise DamagedError(cause, "Check its disk, or restore a copy.") from error

    @contextmanager
    def _transaction(self, kind: str = "IMMEDIATE") -> Iterator[None]:
        with self._connection(), self._database:  # It commits, or rolls back after an error.
            self._rows(f"BEGIN {kind}")
            yield


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
