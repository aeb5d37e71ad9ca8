"""Translated files that wait to be fetched."""

import os
import re
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile, gettempdir
from threading import Event, Thread

from nmt_cli.errors import NmtError
from nmt_cli.server import limits
from nmt_cli.server.refusals import RefusalError
from nmt_cli.store.writer import locked

_TOKEN = re.compile("nmt-[0-9a-f]{32}")
_SWEEP_SECONDS = 10


class Downloads:
    """The folder holds all the state, so replicas that share it serve each other's links."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._awaited = set[str]()  # This server is still working on these files.

    def check_room(self) -> None:
        if self.sweep() >= limits.STORED_BYTES:
            full = f"The server holds {limits.STORED_BYTES >> 20} MiB of files, its limit."
            raise RefusalError("busy", f"{full} Try again later.")

    def add(self, content: bytes) -> str:
        token = f"nmt-{secrets.token_hex(16)}"
        self._folder.mkdir(0o700, exist_ok=True)  # The system clears out old temporary folders.
        (self._folder / token).touch(0o600)
        (self._folder / token).write_bytes(content)
        return token

    def reserve(self, token: str) -> None:
        """Write an empty file, which does not expire until `deliver` fills it."""
        self.deliver(token, b"")
        self._awaited.add(token)

    def deliver(self, token: str, content: bytes) -> None:
        self._awaited.discard(token)
        (self._folder / self.add(content)).replace(self._folder / token)

    def read(self, token: str) -> bytes:
        """Return the file, which is empty while a server is working on it."""
        if _TOKEN.fullmatch(token):
            with suppress(FileNotFoundError):
                return (self._folder / token).read_bytes()
        kept = f"Each is kept for {limits.STORED_SECONDS // 60} minutes."
        raise RefusalError("not_found", f"There is no such file here. {kept}")

    def remove(self, token: str) -> None:
        (self._folder / token).unlink(missing_ok=True)

    def sweep(self) -> int:
        """Delete the expired files, and return the size of the others."""
        size, oldest = 0, time.time() - limits.STORED_SECONDS
        for path in filter(lambda path: _TOKEN.fullmatch(path.name), self._folder.glob("nmt-*")):
            with suppress(OSError):  # Another replica has deleted it, or owns it.
                if path.name in self._awaited:
                    os.utime(path)
                if (status := path.stat()).st_mtime < oldest:
                    path.unlink()
                else:
                    size += status.st_size
        return size


@contextmanager
def open_downloads(folder: Path | None) -> Iterator[Downloads]:
    """Keep downloads in `folder` or a temporary folder, while a thread deletes expired ones."""

    def sweep() -> None:
        while not stopped.wait(_SWEEP_SECONDS):
            downloads.sweep()

    with _temporary_folder() as own:
        (folder := folder or own).mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()  # A folder that cannot be written fails now.
        downloads, stopped = Downloads(folder), Event()
        Thread(target=sweep, name="nmt-sweeper").start()
        try:
            yield downloads
        finally:
            stopped.set()


@contextmanager
def _temporary_folder() -> Iterator[Path]:
    """Yield a private folder, and remove those of servers that were killed.

    A server holds a lock beside its folder, which the system releases however the server ends.
    """
    for lock in Path(gettempdir()).glob("nmt-downloads-*.lock"):
        with suppress(NmtError, OSError), locked(lock, if_busy="Its server is running."):
            shutil.rmtree(lock.with_suffix(""))
    folder = Path(gettempdir(), f"nmt-downloads-{secrets.token_hex(8)}")
    with locked(folder.with_suffix(".lock")):
        folder.mkdir(0o700)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
