"""The one reader of users' text files."""

import bz2
import codecs
import gzip
import lzma
import os
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, zip_longest
from pathlib import Path
from typing import IO, Any

from nmt_cli.errors import NmtError, option

STDIN = Path("-")
MAX_LINE_BYTES = 1_000_000
DECOMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".xz": lzma.open,
    ".bz2": bz2.open,
}

_BLOCK_BYTES = 1 << 18
_UNDECODED = re.compile("[\udc80-\udcff]")  # What surrogateescape makes of a bad byte.
_SENTENCE_END = re.compile(r"[.!?。！？।؟]\W?\r")
_MOST_STRAY_CRS = 9  # In the first line. More are a CR file with an LF file joined to it.
_BOM = "\ufeff"
_CR_ONLY = "its lines end in CR alone. Convert them to LF, for example with: tr '\\r' '\\n'"


def name_of(path: Path) -> str:
    return "standard input" if path == STDIN else str(path)


def suffix_of(path: Path) -> str:
    """`.tsv` for pairs.tsv and PAIRS.TSV.gz."""
    name = Path(path.name.lower())
    return (Path(name.stem) if name.suffix in DECOMPRESSORS else name).suffix


def read_bytes(path: Path) -> Iterator[bytes]:
    """Yield the content as it arrives, decompressed."""
    try:
        with _open(path) as file:
            while block := file.read1(_BLOCK_BYTES):
                yield block
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or f"it is damaged or misnamed ({error})"
        raise NmtError(f"Cannot read {name_of(path)}: {cause}.") from error


def open_seekable(path: Path, content: Iterator[bytes]) -> IO[bytes]:
    """For a format that keeps its index at the end. A pipe or a compressed file is copied."""
    if path != STDIN and path.is_file() and path.suffix.lower() not in DECOMPRESSORS:
        return path.open("rb")
    from tempfile import TemporaryFile

    file = TemporaryFile()  # noqa: SIM115
    file.writelines(content)
    file.seek(0)
    return file


def split_lines(content: Iterator[bytes], path: Path, encoding: str) -> Iterator[list[str]]:
    """Yield the lines of `path`'s content as they arrive, unnormalised and without line ends.

    Every line before a bad one is yielded before the error is raised.
    """
    number = 0
    pending = ""
    for text in chain(_decode(content, path, encoding), [None]):
        pending += text or ""
        if number == 0 and _has_cr_line_ends(pending) and not _is_too_long(pending):
            if text is None:
                raise NmtError(f"Cannot read {name_of(path)}: {_CR_ONLY}")
            continue  # A second line would show that the CRs are strays.
        *lines, pending = pending.split("\n")
        if _is_too_long(pending) or (text is None and pending.lstrip(_BOM)):
            lines.append(pending)
        block: list[str] = []
        for line in lines:
            number += 1
            if fault := _fault(line, number, encoding):
                if block:
                    yield block
                raise NmtError(f"{name_of(path)}, line {number}: {fault}")
            # Any line may start with a byte-order mark, once files have been concatenated.
            block.append(line.lstrip(_BOM).rstrip("\r"))
        if block:
            yield block


def count_lines(path: Path) -> int | None:
    """About how many lines there are, for a progress bar. None if counting would consume them."""
    if path.suffix.lower() in DECOMPRESSORS or not os.path.isfile(0 if path == STDIN else path):  # noqa: PTH113
        return None
    with _open(path) as file:
        start = file.tell()
        count = sum(block.count(b"\n") for block in iter(lambda: file.read(_BLOCK_BYTES), b""))
        file.seek(start)
    return count


def align(sides: Sequence[tuple[str, Iterator[str]]]) -> Iterator[tuple[str, ...]]:
    """Zip named streams of lines. Only blank lines may be left over at the end."""
    rows = zip_longest(*(lines for _, lines in sides))
    for complete, row in enumerate(rows):
        if None not in row:
            yield row
            continue
        counts, uneven = [complete] * len(sides), False
        for extra in chain([row], rows):
            counts = [n + (line is not None) for n, line in zip(counts, extra, strict=True)]
            uneven = uneven or any(extra)
        if uneven:
            sizes = (f"{name} has {n} lines" for (name, _), n in zip(sides, counts, strict=True))
            raise NmtError(
                f"{', but '.join(sizes)}. Line n of one must go with line n of the other: "
                "look for a missing or broken line."
            )


def is_utf8(block: bytes) -> bool:
    """Whether it has characters beyond ASCII, and all of them are valid UTF-8."""
    text, _ = codecs.utf_8_decode(block, "surrogateescape")
    return not text.isascii() and not _UNDECODED.search(text)


def declared_encoding(start: bytes, declaration: bytes) -> str | None:
    """The one that the pattern's group finds. None if it or the bytes say UTF-8.

    Editors re-encode a file but not its declaration.
    """
    if not (found := re.search(declaration, start)) or is_utf8(start):
        return None
    try:
        name = codecs.lookup(found[1].decode()).name
        return name if found[1].decode(name) == found[1].decode() and name != "utf-8" else None
    except (LookupError, ValueError):  # A template says CHARSET.
        return None


def _open(path: Path) -> Any:
    if path == STDIN:
        return open(0, "rb", closefd=False)
    return DECOMPRESSORS.get(path.suffix.lower(), open)(path, "rb")


def _decode(content: Iterator[bytes], path: Path, encoding: str) -> Iterator[str]:
    decoder = codecs.getincrementaldecoder(encoding)("surrogateescape")
    unchecked = not codecs.lookup(encoding).name.startswith("utf")
    try:
        for block in content:
            if unchecked and not block.isascii():
                unchecked = False
                _refuse_utf8(block, path, encoding)
            yield decoder.decode(block)
        yield decoder.decode(b"", final=True)
    except UnicodeError:  # Wide encodings fail on bytes that surrogateescape cannot stand for.
        yield "\udcff\n"


def _refuse_utf8(block: bytes, path: Path, encoding: str) -> None:
    """One encoding covers all of a command's files, and `translate` writes UTF-8."""
    if is_utf8(block):
        raise NmtError(
            f"{name_of(path)} is UTF-8, not {encoding.upper()}. Leave out {option('encoding')}, "
            f"and convert any other file first: iconv -f {encoding} -t utf-8"
        )


def _has_cr_line_ends(text: str) -> bool:
    """Whether `text` has CRs between its lines and at most a final LF, which editors add."""
    body = text.rstrip()
    if "\n" in body or "\r" not in body:
        return False
    # One CR in the middle of an LF-ended sentence is a stray.
    return "\n" not in text or body.count("\r") > 1 or bool(_SENTENCE_END.search(body))


def _is_too_long(line: str) -> bool:
    if len(line) <= MAX_LINE_BYTES // 4:
        return False
    return len(line.removesuffix("\r").removeprefix(_BOM).encode(errors="replace")) > MAX_LINE_BYTES


def _fault(line: str, number: int, encoding: str) -> str | None:
    # UTF-16 without a byte-order mark can be valid UTF-8, with a NUL beside every letter.
    wide = number == 1 and line.count("\0") > max(1, len(line) // 3)
    if wide or (not line.isascii() and _UNDECODED.search(line)):
        return (
            f"this is not {encoding.upper()} text. Name the file's encoding, such as "
            f"{option('encoding', 'cp1252')} or {option('encoding', 'utf-16')}."
        )
    if _is_too_long(line):
        cause = _CR_ONLY if line.count("\r") > 1 else "put one sentence on each line."
        return f"longer than the limit of {MAX_LINE_BYTES:,} bytes: {cause}"
    if number == 1 and line.rstrip().count("\r") > _MOST_STRAY_CRS:
        return _CR_ONLY
    return None
