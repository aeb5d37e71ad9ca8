"""Reading and writing documents. An output is never more readable than its source."""

import stat
from pathlib import Path
from types import EllipsisType

from nmt_cli.documents.formats import MAX_BYTES, check_size
from nmt_cli.errors import NmtError
from nmt_cli.store import writer


def read(path: Path, limit: int | None = MAX_BYTES) -> bytes:
    try:
        if limit:
            check_size(path, path.stat().st_size, limit)
        return path.read_bytes()
    except OSError as error:
        raise NmtError(f"Cannot read {path}: {error.strerror}.") from error


def write(path: Path, content: bytes, mode: int, old: bytes | EllipsisType | None = ...) -> None:
    """Replace a file. If `old` is given, the file must still be that: bytes, or None if missing."""

    def check(path: Path) -> None:
        if old is not ... and old != (read(path) if path.exists() else None):
            raise NmtError(f"{path} changed while this command ran, so it stays. Run it again.")

    with writer.staged(path, check) as aside:
        aside.touch(0o666 & (mode | stat.S_IRWXU))
        aside.write_bytes(content)
        restrict(path, mode)


def restrict(path: Path, mode: int) -> None:
    """Take from a file's group and from others what `mode` does not allow them."""
    if path.exists() and (own := stat.S_IMODE(path.stat().st_mode)) & ~mode & 0o077:
        with writer.writing(path):
            path.chmod(own & (mode | stat.S_IRWXU))
