"""An index of approved pairs. It finds them by their source's key, and finds similar keys."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import pairwise
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import msgspec
import tantivy
from xxhash import xxh3_64_intdigest

_POSTINGS = 6000  # A look-up reads about this many postings, however large the index is.
_CANDIDATES = 48  # A look-up returns this many keys, for the caller to compare word by word.
_MOST_TERMS = 32
_WRITER_BYTES = 256_000_000


class Entry(NamedTuple):
    """An approved pair, with its inline codes spelled as tags."""

    source: str
    target: str
    context: str = ""
    counts: bytes = b""  # A plural form lists the counts below 200 that it is for.
    is_exact: bool = True  # One sentence of an approved pair, say, is only ever a close match.


class Index(ABC):
    @abstractmethod
    def entries(self, key: str) -> list[Entry]:
        """Return the entries with this key, in the order of their file."""

    @abstractmethod
    def _searcher(self) -> tantivy.Searcher: ...

    def similar_keys(self, key: str) -> list[str]:
        """Return the keys that share most with this one, by its rarest words and pairs of words."""
        searcher = self._searcher()
        by_rarity = sorted((searcher.doc_freq("terms", term), term) for term in set(_terms(key)))
        clauses, postings = list[tuple[tantivy.Occur, tantivy.Query]](), 0
        for frequency, term in by_rarity:
            postings += frequency
            if len(clauses) == _MOST_TERMS or (postings > _POSTINGS and clauses):
                break
            if frequency:
                query = tantivy.Query.term_query(_schema(), "terms", term, "freq")
                clauses.append((tantivy.Occur.Should, query))
        hits = searcher.search(tantivy.Query.boolean_query(clauses), _CANDIDATES, count=False).hits
        return [searcher.doc(address)["key"][0].decode() for _, address in hits]


class GrowingIndex(Index):
    """An index in RAM. New keys become searchable when they are first searched for."""

    def __init__(self, entries: Iterable[tuple[str, Entry]] = ()) -> None:
        self.by_key: dict[str, list[Entry]] = {}
        for key, entry in entries:
            self.by_key.setdefault(key, []).append(entry)
        self._new_keys = list(self.by_key)
        self._index: tantivy.Index | None = None
        self._lock = Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        with self._lock:
            entries = [(key, entry) for key, own in self.by_key.items() for entry in own]
        return GrowingIndex, (entries,)

    def __bool__(self) -> bool:
        return bool(self.by_key)

    def replace(self, entries: Iterable[tuple[str, Entry]]) -> None:
        """Add entries, and remove the earlier ones with the same source and context."""
        with self._lock:
            for key, new in entries:
                if key not in self.by_key:
                    self._new_keys.append(key)
                kept = [e for e in self.by_key.get(key, []) if e._replace(target=new.target) != new]
                self.by_key[key] = [*kept, new]

    def entries(self, key: str) -> list[Entry]:
        with self._lock:
            return _without_repeats(self.by_key.get(key, []))

    def similar_keys(self, key: str) -> list[str]:
        with self._lock:
            if len(self.by_key) <= _CANDIDATES:
                return list(self.by_key)
        return super().similar_keys(key)

    def _searcher(self) -> tantivy.Searcher:
        with self._lock:
            self._index = self._index or _configured(tantivy.Index(_schema()))
            if self._new_keys:
                _write(self._index, map(_document, self._new_keys))
                self._new_keys.clear()
            return self._index.searcher()


class StoredIndex(Index):
    """An index in a folder, which is mapped and not read."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._opened = _configured(tantivy.Index.open(str(folder))).searcher()

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredIndex, (self._folder,)

    @staticmethod
    def write(folder: Path, by_key: Mapping[str, list[Entry]]) -> None:
        def documents() -> Iterator[tantivy.Document]:
            for key, entries in by_key.items():
                document = _document(key)
                document.add_unsigned("hash", _hash(key))
                document.add_bytes("entries", msgspec.msgpack.encode(_without_repeats(entries)))
                yield document

        _write(_configured(tantivy.Index(_schema(), str(folder))), documents())

    def entries(self, key: str) -> list[Entry]:
        query = tantivy.Query.term_query(_schema(), "hash", _hash(key), "basic")
        for _, address in self._opened.search(query, 4, count=False).hits:
            document = self._opened.doc(address)
            if document["key"][0] == key.encode():
                return msgspec.msgpack.decode(document["entries"][0], type=list[Entry])
        return []

    def _searcher(self) -> tantivy.Searcher:
        return self._opened


@cache
def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_text_field("terms", tokenizer_name="whitespace", index_option="freq")
    builder.add_unsigned_field("hash", indexed=True)
    builder.add_bytes_field("key", stored=True)
    builder.add_bytes_field("entries", stored=True)
    return builder.build()


def _configured(index: tantivy.Index) -> tantivy.Index:
    index.config_reader("manual")  # Otherwise a thread watches the index for changes.
    return index


def _terms(key: str) -> list[str]:
    """List the words and the pairs of neighbouring words. The text's two ends count as words."""
    words = key.split(" ")
    return [*words, *map("\1".join, pairwise(["", *words, ""]))]


def _hash(key: str) -> int:
    return xxh3_64_intdigest(key.encode()) >> 1


def _document(key: str) -> tantivy.Document:
    document = tantivy.Document()
    document.add_text("terms", " ".join(_terms(key)))
    document.add_bytes("key", key.encode())
    return document


def _write(index: tantivy.Index, documents: Iterable[tantivy.Document]) -> None:
    writer = index.writer(_WRITER_BYTES, num_threads=1)  # One thread keeps ties in their order.
    for document in documents:
        writer.add_document(document)
    writer.commit()
    writer.wait_merging_threads()
    index.reload()


def _without_repeats(entries: list[Entry]) -> list[Entry]:
    """Keep the last of equal entries."""
    return list(dict.fromkeys(reversed(entries)))[::-1]
