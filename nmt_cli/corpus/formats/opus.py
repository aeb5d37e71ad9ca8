"""Reads OPUS's downloads in Moses format: a zip with NAME.de-en.de and NAME.de-en.en."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import IO
from zipfile import ZipFile

from nmt_cli.corpus.formats import library_errors
from nmt_cli.errors import NmtError
from nmt_cli.text.languages import is_code
from nmt_cli.text.lines import name_of, split_lines

_BLOCK_BYTES = 1 << 18
_REMEDY = "Fetch it again if it is damaged. Otherwise unpack it, and name the files."


def open_archive(path: Path, file: IO[bytes]) -> ZipFile:
    with library_errors(path, "a zip archive", _REMEDY):
        return ZipFile(file)


def find_sides(path: Path, archive: ZipFile) -> tuple[dict[str, str], list[str]]:
    """Return the member for each language, and the direction that the members' names give."""
    members = [PurePosixPath(name) for name in archive.namelist() if not name.endswith("/")]
    members = [member for member in members if not member.name.startswith(".")]  # macOS adds them.
    prefixes: dict[str, dict[str, str]] = {}
    for member in members:
        prefix, _, code = str(member).rpartition(".")
        if is_code(code) and code not in ("ids", "md"):
            prefixes.setdefault(prefix, {})[code] = str(member)
    corpora = [(prefix, sides) for prefix, sides in prefixes.items() if len(sides) > 1]
    if len(corpora) != 1:
        held = ", ".join(repr(member.name) for member in members[:6]) or "nothing"
        raise NmtError(
            f"{name_of(path)} is a zip archive with {held}{' and more' * (len(members) > 6)}, "
            "and not one pair of files such as OPUS's NAME.de-en.de and NAME.de-en.en. "
            "Unpack it, and name the files."
        )
    ((prefix, sides),) = corpora
    order = prefix.rpartition(".")[2].split("-", 1)
    return sides, order if set(order) == set(sides) else []


def read_member(path: Path, archive: ZipFile, member: str, encoding: str) -> Iterator[str]:
    def content() -> Iterator[bytes]:
        with library_errors(path, "a zip archive", _REMEDY), archive.open(member) as file:
            while block := file.read(_BLOCK_BYTES):
                yield block

    return chain.from_iterable(split_lines(content(), Path(f"{name_of(path)}/{member}"), encoding))
