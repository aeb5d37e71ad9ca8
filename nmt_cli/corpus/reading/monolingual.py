"""The segments of a file that holds one language: plain text, a one-column CSV or a WMT test set.

`nmt translate` starts here, so each parser is imported only for its own format.
"""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Literal

from nmt_cli.corpus.reading.identify import Format, format_on_disk, identify
from nmt_cli.errors import NmtError
from nmt_cli.text import lines
from nmt_cli.text.lines import STDIN, align, name_of, split_lines, suffix_of
from nmt_cli.text.normalization import normalize

Side = Literal["source", "target"]  # Which one to take from WMT's XML, which may hold both.

_BLOCK_SEGMENTS = 2000


def read_blocks(
    path: Path, encoding: str = "utf-8", side: Side = "source", normalized: bool = True
) -> Iterator[list[str]]:
    """Yield segments as they arrive: thousands from a file, one from a waiting pipe.

    Without `normalized`, a line loses only its line end and a byte-order mark.
    """
    for block in _raw_blocks(path, encoding, side):
        yield list(map(normalize, block)) if normalized else block


def read_lines(
    path: Path, encoding: str = "utf-8", side: Side = "source", normalized: bool = True
) -> Iterator[str]:
    return chain.from_iterable(read_blocks(path, encoding, side, normalized))


def read_pairs(
    source: Path, target: Path, encoding: str = "utf-8"
) -> Iterator[tuple[int, str, str]]:
    """The line of each source, its normalised text and its translation."""
    if source == target == STDIN:
        raise NmtError("Standard input can stand for only one file. Name the other.")
    if format_on_disk(source) == format_on_disk(target) == Format.SGML:
        from nmt_cli.corpus.formats import sgml

        pairs = sgml.read_pairs(source, target, encoding)
        return ((line, normalize(one), normalize(other)) for line, one, other in pairs)
    sources, targets = read_lines(source, encoding), read_lines(target, encoding, "target")
    rows = align([(name_of(source), sources), (name_of(target), targets)])
    return ((line, one, other) for line, (one, other) in enumerate(rows, 1))


def count_lines(path: Path) -> int | None:
    """About how many segments there are, for a progress bar. None if that is not quick to tell."""
    return (
        None if format_on_disk(path) in (Format.SGML, Format.WMT_XML) else lines.count_lines(path)
    )


def _raw_blocks(path: Path, encoding: str, side: Side) -> Iterator[list[str]]:
    found, _, content = identify(path)
    if found == Format.SGML:
        from nmt_cli.corpus.formats import sgml

        return _in_blocks(segment.text for segment in sgml.read_set(path, content, encoding))
    if found == Format.WMT_XML:
        from nmt_cli.corpus.formats import wmt_xml

        return _in_blocks(wmt_xml.read_side(path, content, side))
    return text_blocks(path, found, content, encoding)


def text_blocks(
    path: Path, found: Format, content: Iterator[bytes], encoding: str
) -> Iterator[list[str]]:
    """The unnormalised lines of an identified file, or its cells if it is a CSV."""
    if found not in (Format.TEXT, Format.TABLE, Format.JSONL):
        raise NmtError(
            f"{name_of(path)} is {found.value}, where the text of one language is wanted. "
            "Save that as .txt, one sentence on each line."
        )
    blocks = split_lines(content, path, encoding)
    if suffix_of(path) == ".csv":
        from nmt_cli.corpus.formats.rows import read_column

        return _in_blocks(read_column(chain.from_iterable(blocks)))
    return blocks


def _in_blocks(segments: Iterator[str]) -> Iterator[list[str]]:
    while block := list(islice(segments, _BLOCK_SEGMENTS)):
        yield block
