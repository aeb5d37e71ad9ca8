"""Files and folders that are written whole or not at all."""

import glob
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nmt_cli.errors import NmtError

PARTIAL = ".partial"


class WriteError(NmtError):
    def __init__(self, path: Path, cause: str) -> None:
        self.cause = cause
        super().__init__(
            f"Cannot write {path}: {cause}. What was saved before is intact. "
            "Check the free space and permissions there, then run the same command again."
        )


@contextmanager
def staged(destination: Path) -> Iterator[Path]:
    """Yield a path to make a file or folder at, which then takes the place of `destination`."""
    destination = destination.resolve()
    aside = destination.with_name(f".{destination.name}.{os.getpid()}{PARTIAL}")
    old = aside.with_suffix(f".old{PARTIAL}")
    with writing(destination):
        destination.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(destination)
        try:
            yield aside
            for path in [*aside.rglob("*"), aside]:
                _sync(path)
            if aside.is_dir() and destination.is_dir():
                destination.rename(old)  # A rename cannot replace a folder that holds files.
            aside.replace(destination)
            _sync(destination.parent)
            remove(old)
        finally:
            remove(aside)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, WriteError) as error:
        cause = error.cause if isinstance(error, WriteError) else error.strerror or str(error)
        raise WriteError(path, cause) from error


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _remove_abandoned(destination: Path) -> None:
    """Remove what killed processes had staged for `destination`."""
    for path in destination.parent.glob(f".{glob.escape(destination.name)}.*{PARTIAL}"):
        owner = path.name.split(".")[-2]
        if owner.isdecimal() and (int(owner) == os.getpid() or not _is_running(int(owner))):
            remove(path)


def _is_running(process: int) -> bool:
    try:
        if os.name == "posix":  # On Windows, signal 0 is no mere question.
            os.kill(process, 0)
    except OSError as error:
        return not isinstance(error, ProcessLookupError)
    return True


def _sync(path: Path) -> None:
    if os.name == "posix":  # Windows cannot open a folder, nor sync a read-only file.
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
