"""A cache that tells, without parsing them, that a source and its output are as they were left.

The record has no digests of whole files, as any two branches that change a file would conflict
over them. Without the cache, a run is slower and does the same.
"""

from contextlib import suppress
from pathlib import Path

import msgspec

from nmt_cli.documents import files
from nmt_cli.documents.units import digest
from nmt_cli.errors import NmtError
from nmt_cli.store.cache import cache_folder


class Stamp(msgspec.Struct, array_like=True):
    digest: str  # It covers the source, the output, their part of the record and the settings.
    places: list[str]  # The review list needs the place of each unit.
    lessons: str = ""  # This is a digest of the direction's corrections, in all its outputs.


class Stamps:
    def __init__(self) -> None:
        self._files = dict[Path, tuple[bytes, dict[str, Stamp]]]()  # Each has its bytes as read.

    def of(self, record: Path) -> dict[str, Stamp]:
        """Return the stamps of a record's outputs. `save` keeps any change to them."""
        path = cache_folder() / "documents" / f"{digest(str(record))}.json"
        if path not in self._files:
            self._files[path] = b"{}", {}
            with suppress(OSError, msgspec.DecodeError):
                content = path.read_bytes()
                self._files[path] = content, msgspec.json.decode(content, type=dict[str, Stamp])
        return self._files[path][1]

    def save(self) -> None:
        for path, (old, stamps) in self._files.items():
            if (new := msgspec.json.encode(stamps)) != old:
                with suppress(NmtError):
                    files.write(path, new, 0o600)
