"""The one writer of files and folders: whole or not at all, and by one command at a time.

A result is built under a hidden name beside its destination, synced, and then renamed.
"""

import itertools
import os
import re
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import TextIO

from nmt_cli.errors import NmtError, option
from nmt_cli.text.lines import DECOMPRESSORS

PARTIAL = ".partial"
# .NAME.PID.partial is being built, and .NAME.PID.old.partial is a folder being refilled.
_LEFTOVER = re.compile(r"\.(?P<name>.+)\.(\d+|\d+\.old|lock)\.partial")
_DESCRIPTORS = ("/dev/std", "/dev/fd/", "/proc/")  # These name files that the shell has opened.

# A snapshot has the inode, size and time of all under each name in a folder, or "" for a file.
_Snapshot = dict[str, list[tuple[int, int, int]]]


class WriteError(NmtError):
    def __init__(self, path: Path, cause: str) -> None:
        self.cause = cause
        super().__init__(
            f"Cannot write {path}: {cause}. What was saved before is intact. "
            "Check the free space and permissions there, then run the same command again."
        )


@contextmanager
def staged(destination: Path, check: Callable[[Path], None] | None = None) -> Iterator[Path]:
    """Yield a path to make a file or folder at, which then takes the place of `destination`.

    `check` raises unless what is there now may be replaced. What arrives later never is.
    """
    with _claimed(destination) as (target, before):
        if check:
            check(destination)
        if target.is_dir() and not os.access(target, os.W_OK):
            raise WriteError(destination, "it is read-only")
        aside = target.with_name(f".{target.name}.{os.getpid()}{PARTIAL}")
        yield aside
        _commit(aside, target, before)


def new_folder(destination: Path) -> AbstractContextManager[Path]:
    """Stage a folder whose destination must be missing or empty."""
    return staged(destination, check_new)


def check_new(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise NmtError(f"{folder} already exists. Name a new folder with {option('output')}.")


@contextmanager
def text_file(destination: Path, on_unfinished: Callable[[Path], None]) -> Iterator[TextIO]:
    """Write UTF-8, compressed if the name says so. Unfinished text is kept, in NAME.partial."""
    opener = DECOMPRESSORS.get(destination.suffix.lower(), open)
    special = destination.exists() and not destination.is_file()
    if special or str(destination).startswith(_DESCRIPTORS):  # A pipe or device cannot be replaced.
        with writing(destination):
            file = opener(destination, "at", encoding="utf-8", newline="\n")
        with file:
            yield file
        return
    with _claimed(destination) as (target, before):
        if before and not os.access(target, os.W_OK):
            raise WriteError(destination, "it is read-only")
        partial = unused_path(target, PARTIAL)  # An existing one may be someone's input.
        partial.touch(stat.S_IMODE(target.stat().st_mode) if before else 0o666, exist_ok=False)
        try:
            with opener(partial, "wt", encoding="utf-8", newline="\n") as file:
                yield file
        except BaseException:
            if partial.stat().st_size:
                on_unfinished(partial)
            else:
                partial.unlink()
            raise
        _commit(partial, target, before)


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


def sweep(folder: Path, is_ours: Callable[[str], object]) -> None:
    """Clear up after killed commands that were writing the names in `folder` that `is_ours`."""
    for name in filter(is_ours, set(_leftovers(folder).values())):
        with suppress(NmtError), _claimed(folder / name):  # This fails while a command writes it.
            pass


@contextmanager
def locked(path: Path, if_busy: str | None = None) -> Iterator[None]:
    """Hold the lock file `path`. If it is taken, wait, or raise with the message `if_busy`.

    The system holds the lock, so it ends with the process, however that ends.
    """
    from filelock import FileLock, Timeout  # It is slow to import, and most commands write no file.

    lock = FileLock(path, timeout=0 if if_busy else -1)
    try:
        lock.acquire()
    except Timeout:
        raise NmtError(if_busy) from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows cannot delete an open file; filelock does it there.
            path.unlink()
        lock.release()


def unused_path(path: Path, suffix: str = "") -> Path:
    """Return the first of NAME, NAME-2, NAME-3 and so on that is free with `suffix` after it."""
    numbers = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    paths = (path.with_name(f"{path.name}{number}{suffix}") for number in numbers)
    return next(path for path in paths if not os.path.lexists(path))


@contextmanager
def _claimed(destination: Path) -> Iterator[tuple[Path, _Snapshot]]:
    """Keep other commands from `destination`. Yield its real path, and what it holds."""
    target = Path(os.path.realpath(destination))
    if target.is_dir() and os.path.ismount(target):
        raise NmtError(f"{destination} is a mount point. Name a folder inside it.")
    remedy = "Wait for it, stop it, or name another destination."
    busy = f"Another nmt command is writing {destination}. {remedy}"
    with writing(destination):
        target.parent.mkdir(parents=True, exist_ok=True)
        with locked(target.with_name(f".{target.name}.lock{PARTIAL}"), busy):
            _clear_up(target)
            try:
                yield target, _snapshot(target)
            finally:
                _clear_up(target)


def _commit(aside: Path, target: Path, before: _Snapshot) -> None:
    for path in [*aside.rglob("*"), aside]:
        _sync(path)
    now = _snapshot(target)
    changed = {name for name in now if now[name] != before.get(name)}
    if clashes := sorted(target / name for name in changed if os.path.lexists(aside / name)):
        hidden = _LEFTOVER.fullmatch(aside.name)
        kept = aside.rename(unused_path(target, PARTIAL)) if hidden else aside
        raise NmtError(
            f"{clashes[0]} changed while this command ran, so it was left as it is. "
            f"The command's result is in {kept}."
        )
    for name in now:
        if (aside / name).is_file() and (target / name).is_file():
            shutil.copymode(target / name, aside / name)
    if aside.is_dir() and target.is_dir():
        # The folder itself stays, since a shell may be in it. It is refilled under another name,
        # so that no reader sees old and new files together.
        old = target.rename(aside.with_suffix(f".old{PARTIAL}"))
        for name in now.keys() - changed:
            remove(old / name)
        _refill(old, aside, target)
    else:
        aside.replace(target)
    _sync(target.parent)


def _refill(old: Path, aside: Path, target: Path) -> None:
    """Move the files of `aside` into `old`, and rename that. It is safe to interrupt and repeat."""
    for path in list(aside.glob("*")):
        remove(old / path.name)
        path.rename(old / path.name)
    _sync(old)
    old.rename(target)


def _clear_up(target: Path) -> None:
    """Finish a replacement that was interrupted, and remove whatever else was staged."""
    found = _leftovers(target.parent, f".{target.name}.")
    paths = [path for path, name in found.items() if name == target.name]
    for path in paths:
        # It is the only copy.
        if path.name.endswith(f".old{PARTIAL}") and not any(target.glob("*")):
            _refill(path, path.with_suffix("").with_suffix(PARTIAL), target)
    for path in paths:
        if not path.name.endswith(f".lock{PARTIAL}"):
            remove(path)


def _leftovers(folder: Path, start: str = ".") -> dict[Path, str]:
    """Map this module's hidden files in `folder` to the names of their destinations."""
    # Each of a folder's thousands of outputs comes here, and glob takes several times as long.
    names = os.listdir(folder) if folder.is_dir() else []  # noqa: PTH208
    matches = (_LEFTOVER.fullmatch(name) for name in names if name.startswith(start))
    return {folder / match[0]: match["name"] for match in matches if match}


def _snapshot(path: Path) -> _Snapshot:
    def versions(child: Path) -> list[tuple[int, int, int]]:
        statuses = (inner.lstat() for inner in [child, *child.rglob("*")])
        return sorted((status.st_ino, status.st_size, status.st_mtime_ns) for status in statuses)

    if path.is_dir():
        return {child.name: versions(child) for child in path.iterdir()}
    return {"": versions(path)} if path.exists() else {}


def _sync(path: Path) -> None:
    if os.name == "posix":  # Windows cannot open a folder, nor sync a read-only file.
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
