"""Keeps the index of a large memory in the user's cache, so that it is built only once."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from xxhash import xxh3_128, xxh3_128_hexdigest

from nmt_cli.errors import NmtError
from nmt_cli.memory.index import Entry, GrowingIndex, Index, StoredIndex
from nmt_cli.store import writer
from nmt_cli.store.cache import cache_folder

LARGE_BYTES = 500_000  # Smaller files are read in about the time that a model takes to load.
KEPT_INDICES = 8  # The cache keeps this many of the most recently used.

_CHECKSUM = ".checksum"
_FAULTS = (NmtError, OSError, ValueError)  # tantivy raises ValueError.


def cached_index(
    paths: list[Path], settings: object, entries: Iterable[tuple[str, Entry]]
) -> Index:
    """Return the index of the files' `entries`, which are read only if the cache lacks it.

    A cache that is missing, damaged, in use or read-only costs time and nothing else.
    """
    if not all(map(Path.is_file, paths)) or sum(p.stat().st_size for p in paths) < LARGE_BYTES:
        return GrowingIndex(entries)
    folder = _folder(paths, settings)
    with suppress(*_FAULTS):
        return _open(folder)
    index = GrowingIndex(entries)
    with suppress(*_FAULTS):
        if index.by_key and folder == _folder(paths, settings):  # A file may change as it is read.
            _write(folder, index)
            return _open(folder)
    return index


def _folder(paths: list[Path], settings: object) -> Path:
    """Name an index for its files, and then for their content and the code that reads them."""
    files = xxh3_128_hexdigest(ascii(([path.resolve() for path in paths], settings)).encode())
    package = Path(__file__).parents[1]
    readers = "corpus", "documents", "memory", "text"
    code = [p for name in readers for p in (package / name).rglob("*.py")]
    content = _checksum([*paths, *sorted(code)], version("tantivy"))
    return cache_folder() / "memories" / f"{files}-{content}"


def _open(folder: Path) -> StoredIndex:
    if (folder / _CHECKSUM).read_text("ascii") != _index_checksum(folder):
        raise NmtError(f"{folder} is damaged.")
    with suppress(OSError):
        os.utime(folder)
    return StoredIndex(folder)


def _write(folder: Path, index: GrowingIndex) -> None:
    folder.parent.mkdir(0o700, parents=True, exist_ok=True)  # It holds the user's text.
    with writer.staged(folder) as aside:
        aside.mkdir(0o700)
        StoredIndex.write(aside, index.by_key)
        (aside / _CHECKSUM).write_text(_index_checksum(aside), "ascii")
    _prune(folder)


def _prune(newest: Path) -> None:
    """Remove the indices of the same files' earlier contents, and the least recently used."""
    writer.sweep(newest.parent, bool)
    files = newest.name.partition("-")[0]
    others = [path for path in newest.parent.glob("[!.]*") if path != newest]
    others.sort(key=lambda path: path.stat().st_mtime, reverse=True)
    kept = [path for path in others if not path.name.startswith(files)][: KEPT_INDICES - 1]
    for path in set(others) - set(kept):
        shutil.rmtree(path, ignore_errors=True)


def _index_checksum(folder: Path) -> str:
    return _checksum(sorted(folder.glob("[!.]*")))  # The hidden files include tantivy's locks.


def _checksum(paths: list[Path], salt: str = "") -> str:
    checksum = xxh3_128(salt.encode())
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                checksum.update(block)
            checksum.update(f"\0{file.tell()}".encode())
    return checksum.hexdigest()
