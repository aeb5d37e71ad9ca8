"""Reads a file that holds one language: plain text, a one-column CSV or a WMT test set.

`nmt translate` starts here, so each parser is imported only for its own format.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Literal

from nmt_cli.corpus.reading.identify import USE_DOCUMENT, Format, format_on_disk, identify
from nmt_cli.errors import NmtError
from nmt_cli.text import lines
from nmt_cli.text.lines import STDIN, align, name_of, split_lines, suffix_of
from nmt_cli.text.normalization import normalize

Side = Literal["source", "target"]  # Which one to take from WMT's XML, which may hold both.

_BLOCK_SEGMENTS = 2000
# A Word file is a zip archive.
_DOCUMENTS = (Format.PO, Format.XLIFF, Format.CATALOGUE, Format.JSONL, Format.ZIP)


def read_blocks(path: Path, encoding: str = "utf-8", side: Side = "source") -> Iterator[list[str]]:
    """Yield normalised segments as they arrive: thousands from a file, one from a waiting pipe."""
    for block in raw_blocks(path, encoding, side):
        yield list(map(normalize, block))


def read_lines(path: Path, encoding: str = "utf-8", side: Side = "source") -> Iterator[str]:
    return chain.from_iterable(read_blocks(path, encoding, side))


def read_pairs(
    source: Path, target: Path, encoding: str = "utf-8"
) -> Iterator[tuple[int, str, str]]:
    """Yield the line of each source, its normalised text and its translation."""
    pairs = raw_pairs(source, target, encoding)
    return ((line, normalize(one), normalize(other)) for line, one, other in pairs)


def raw_pairs(source: Path, target: Path, encoding: str) -> Iterator[tuple[int, str, str]]:
    """Yield the pairs without normalising them."""
    if source == target == STDIN:
        raise NmtError("Standard input can stand for only one file. Name the other.")
    if format_on_disk(source) == format_on_disk(target) == Format.SGML:
        from nmt_cli.corpus.formats import sgml

        return sgml.read_pairs(source, target, encoding)
    sources = chain.from_iterable(raw_blocks(source, encoding))
    targets = chain.from_iterable(raw_blocks(target, encoding, "target"))
    rows = align([(name_of(source), sources), (name_of(target), targets)])
    return ((line, one, other) for line, (one, other) in enumerate(rows, 1))


def count_lines(path: Path) -> int | None:
    """Estimate the segments for a progress bar. Return None if that is not quick to do."""
    is_test_set = format_on_disk(path) in (Format.SGML, Format.WMT_XML)
    return None if is_test_set else lines.count_lines(path)


def raw_blocks(path: Path, encoding: str, side: Side = "source") -> Iterator[list[str]]:
    """Yield segments as they arrive, without normalising them."""
    found, _, content = identify(path)
    if found == Format.SGML:
        from nmt_cli.corpus.formats import sgml

        return _in_blocks(segment.text for segment in sgml.read_set(path, content, encoding))
    if found == Format.WMT_XML:
        from nmt_cli.corpus.formats import wmt_xml

        return _in_blocks(wmt_xml.read_side(path, content, encoding, side))
    blocks = text_blocks(path, found, content, encoding)
    if found == Format.TABLE and (first := next(blocks, None)):
        if has_tab_columns(first):
            raise several_columns(path)
        return chain([first], blocks)
    return blocks


def text_blocks(
    path: Path, found: Format, content: Iterator[bytes], encoding: str
) -> Iterator[list[str]]:
    """Yield the unnormalised lines of an identified file, or its cells if it is a CSV."""
    if found not in (Format.TEXT, Format.TABLE):
        remedy = USE_DOCUMENT if found in _DOCUMENTS else ""
        raise NmtError(
            f"{name_of(path)} is {found.value}, where the text of one language is wanted. "
            f"Save that as .txt, one sentence on each line. {remedy}".rstrip()
        )
    blocks = split_lines(content, path, encoding)
    if suffix_of(path) == ".csv":
        return _in_blocks(_csv_cells(path, chain.from_iterable(blocks)))
    return blocks


def has_tab_columns(lines: Sequence[str]) -> bool:
    """A stray tab in a few lines is white space, and so is one at the end of every line."""
    with_tab = [line for line in lines if "\t" in line]
    is_most = 2 * len(with_tab) > sum(1 for line in lines if line.strip())
    return is_most and any("\t" in line.strip() for line in with_tab)


def _csv_cells(path: Path, lines: Iterator[str]) -> Iterator[str]:
    """A spreadsheet may save empty columns beside the one with the text."""
    from nmt_cli.corpus.formats import rows

    sample = list(islice(lines, rows.SAMPLE))
    if sample and sample[0] in ("sep=,", "sep=;"):  # A hint for Excel, which shows no row for it.
        del sample[0]
    lines = chain(sample, lines)
    if not (separator := rows.column_separator(sample)):
        yield from rows.read_column(lines)
        return
    columns_with_text: set[int] = set()
    for _, cells in rows.naming_file(rows.quoted_rows(lines, separator), path):
        columns_with_text.update(place for place, cell in enumerate(cells) if cell.strip())
        if len(columns_with_text) > 1:
            raise several_columns(path)
        yield "".join(cells)


def several_columns(path: Path) -> NmtError:
    return NmtError(
        f"{name_of(path)} is a table with several columns, where the text of one language is "
        "wanted. Save one column alone, or take it from between tabs, as in: cut -f 2 FILE"
    )


def _in_blocks(segments: Iterator[str]) -> Iterator[list[str]]:
    while block := list(islice(segments, _BLOCK_SEGMENTS)):
        yield block
