"""Reads users' files and pipes as they arrive, as bytes or as lines."""

import bz2
import gzip
import io
import lzma
import os
import zlib
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, takewhile, zip_longest
from pathlib import Path
from typing import IO, Any

from nmt_cli.errors import NmtError
from nmt_cli.text.decoding import decode, wrong_encoding
from nmt_cli.text.normalization import normalize

STDIN = Path("-")
MAX_LINE_BYTES = 1_000_000
DECOMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".xz": lzma.open,
    ".bz2": bz2.open,
}
TOO_LONG = f"longer than the limit of {MAX_LINE_BYTES:,} bytes. Split it into sentences."

_BLOCK_BYTES = 1 << 18
_MOST_STRAY_CRS = 9  # A first line with more is a file whose lines end in CR.
_BOM = "\ufeff"


def name_of(path: Path) -> str:
    return "standard input" if path == STDIN else str(path)


def error_at(path: Path, line: int, cause: str) -> NmtError:
    return NmtError(f"{name_of(path)}, line {line}: {cause}")


def suffix_of(path: Path) -> str:
    """Return `.tsv` for pairs.tsv and PAIRS.TSV.gz."""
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
    """Open a file whose index is at its end. A pipe or a compressed file is copied first."""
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
    for text in chain(_with_lf_line_ends(decode(content, name_of(path), encoding)), [None]):
        *lines, pending = (pending + (text or "")).split("\n")
        if not fits_limit(pending) or (text is None and pending.lstrip(_BOM)):
            lines.append(pending)
        if number == 0 and lines and _is_unmarked_utf16(lines[0]):
            raise error_at(path, 1, wrong_encoding(encoding))
        # Any line may start with a byte-order mark, once files have been concatenated.
        block = [line.lstrip(_BOM).rstrip("\r") for line in takewhile(fits_limit, lines)]
        number += len(block)
        if block:
            yield block
        if len(block) < len(lines):
            raise error_at(path, number + 1, TOO_LONG)


def count_lines(path: Path) -> int | None:
    """Estimate the lines for a progress bar. Return None if counting would consume them."""
    if path.suffix.lower() in DECOMPRESSORS or not os.path.isfile(0 if path == STDIN else path):  # noqa: PTH113
        return None
    with _open(path) as file:
        start = file.tell()
        blocks = iter(lambda: file.read(_BLOCK_BYTES), b"")
        count = sum(max(block.count(b"\n"), block.count(b"\r")) for block in blocks)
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
            uneven = uneven or any(normalize(line) for line in extra if line)
        if uneven:
            sizes = (f"{name} has {n} lines" for (name, _), n in zip(sides, counts, strict=True))
            raise NmtError(
                f"{', but '.join(sizes)}. Line n of one must go with line n of the other: "
                "look for a missing or broken line."
            )


def _open(path: Path) -> Any:
    if path == STDIN:
        return open(0, "rb", closefd=False)
    return DECOMPRESSORS.get(path.suffix.lower(), open)(path, "rb")


def _with_lf_line_ends(texts: Iterator[str]) -> Iterator[str]:
    """Turn each CR into LF if CRs end the file's lines, as in a Macintosh CSV."""
    start = ""
    for text in texts:
        start += text
        # A second line can still show that the CRs of the first are strays.
        if len(start) > MAX_LINE_BYTES or ("\n" in start and not _has_cr_line_ends(start)):
            break
    if _has_cr_line_ends(start):
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        yield from map(newlines.decode, chain([start], texts))
        yield newlines.decode("", final=True)
    else:
        yield from chain([start], texts)


def _has_cr_line_ends(start: str) -> bool:
    first, line_feed, rest = start.partition("\n")
    returns = first.count("\r")
    if "\r" not in first.rstrip():
        return False
    if not rest.strip():  # Editors add a final LF. A single CR before it is a stray.
        return returns > 1 or not line_feed
    # A Macintosh CSV still has LF inside its cells.
    is_mostly_cr = start.count("\r") > 2 * start.count("\n") and "\r\n" not in start.rstrip()
    return is_mostly_cr or returns > _MOST_STRAY_CRS


def fits_limit(line: str) -> bool:
    if len(line) <= MAX_LINE_BYTES // 4:
        return True
    text = line.removesuffix("\r").removeprefix(_BOM)
    return len(text.encode(errors="replace")) <= MAX_LINE_BYTES


def _is_unmarked_utf16(line: str) -> bool:
    """Such text can be valid UTF-8 too, with a NUL beside every letter."""
    return line.count("\0") > max(1, len(line) // 3)
