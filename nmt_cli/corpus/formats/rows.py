"""Reads TSV and CSV text as rows of cells, whatever the separator and the quoting."""

import csv
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, compress, islice
from pathlib import Path
from statistics import mean, mode
from typing import Any, TypeVar

from nmt_cli.corpus.formats import Row
from nmt_cli.errors import LineError
from nmt_cli.text.lines import MAX_LINE_BYTES, name_of
from nmt_cli.text.normalization import normalize

_RawRow = tuple[int, list[str]]  # The line that it starts on, and its cells as written.
_AnyRow = TypeVar("_AnyRow", Row, _RawRow)

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}  # Rarest in prose first.
SAMPLE = 200  # This many lines at the start show how a file is quoted.
_CELL_LINES = 100  # In a TSV, a quote still open after this many lines was part of the text.


def find_separator(
    sample: list[str], is_table: bool, is_csv: bool, has_header: Callable[[list[Row]], bool]
) -> str | None:
    """Return the separator that gives a header, or else the most even rows, or None for prose."""
    # Unless the file's ending says that it is a table, a comma is more likely that of a sentence.
    any_will_do = is_table or sample[0].startswith("#separator:")  # As Anki writes.
    merits: dict[str, tuple[bool, float, int]] = {}
    for separator in SEPARATORS:
        rows: list[Row] = []
        unread = 0
        try:
            rows.extend(read_rows(iter(sample), separator))
        except LineError as error:  # The sample may also end inside a quoted cell.
            unread = len(sample) - error.index
        widths = Counter(row.width for row in rows if row.width > 1)
        titled, tabular = has_header(rows), widths.total() * 2 >= len(rows) > 0
        if separator == "\t" and not is_csv and (titled or tabular):
            return separator
        if titled or (tabular and any_will_do):
            quotes = sum(cell.count('"') for row in rows for cell in row.cells)
            merits[separator] = titled, max(widths.values()) / (len(rows) + unread), -quotes
    return max(merits, key=merits.__getitem__, default=None)


def read_rows(lines: Iterator[str], separator: str) -> Iterator[Row]:
    """Yield the rows that hold any text."""
    sample = list(islice(lines, SAMPLE))
    lines = chain(sample, lines)
    plain = separator == "\t" and not _is_quoted_throughout(sample)
    for number, raw in _tab_rows(lines, sample) if plain else quoted_rows(lines, separator):
        if (row := make_row(number, raw)).cells:
            yield row


def naming_file(rows: Iterator[_AnyRow], path: Path) -> Iterator[_AnyRow]:
    try:
        yield from rows
    except LineError as error:
        raise error.in_file(name_of(path)) from error


def make_row(line: int, raw: list[str]) -> Row:
    width = len(raw)
    if width > 8:  # A spreadsheet may write all 16,384 columns, so skip the empty ones quickly.
        raw = raw[: max(compress(range(1, width + 1), raw), default=0)]
    cells = list(map(normalize, raw))
    while cells and not cells[-1]:
        cells.pop()
    return Row(line, cells, width, raw)


def read_column(lines: Iterator[str]) -> Iterator[str]:
    """Yield the cells of a one-column CSV, even empty ones. Its commas belong to the text."""
    for _, cells in _lenient_rows(lines, _first_row):
        yield "\t".join(cells)


def column_separator(sample: list[str]) -> str | None:
    """Return the separator that every row has equally often. A space after it marks prose."""

    def width(cells: list[str]) -> int:
        return 1 if any(cell.startswith(" ") and cell.strip() for cell in cells[1:]) else len(cells)

    for separator in ",;":
        widths = []
        with suppress(csv.Error):  # An unclosed quotation mark has made a cell too long.
            widths = [width(cells) for cells in _csv_reader(sample, separator) if cells]
        if len(widths) > 1 and min(widths) == max(widths) > 1:
            return separator
    return None


def _first_row(lines: list[str]) -> tuple[list[str], int] | None:
    try:
        _, cells = next(quoted_rows(lines, "\t"))
    except LineError:  # As in `"Look," she said.`, which no spreadsheet wrote.
        return None
    return cells, 1 + sum(cell.count("\n") for cell in cells)


def quoted_rows(lines: Iterable[str], separator: str) -> Iterator[_RawRow]:
    reader = _csv_reader(lines, separator, strict=True)
    start = 1
    try:
        for cells in reader:
            yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise LineError(
            start - 1,
            "a cell starts with a quotation mark and does not end with one. Put the whole cell "
            'in quotation marks, and write each one inside it as "".',
        ) from error


def _csv_reader(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    csv.field_size_limit(MAX_LINE_BYTES)
    ended = (line.replace("\r", " ") + "\n" for line in lines)  # csv ends a row at any CR.
    return csv.reader(ended, delimiter=separator, skipinitialspace=strict, strict=strict)


def _is_quoted_throughout(sample: list[str]) -> bool:
    """Some programs quote every cell of a TSV, and some every cell with a comma."""
    cells = [cell for line in sample if "\t" in line for cell in filter(None, line.split("\t"))]
    with_words = [cell for cell in cells if re.search(r"[^\W\d]", cell)]
    with_commas = [cell for cell in cells if "," in cell]
    if not (_are_quoted(with_words, least=4) or _are_quoted(with_commas, least=20)):
        return False
    try:
        return mode(len(row) for _, row in islice(quoted_rows(sample, "\t"), 20) if row) > 1
    except LineError:
        return False


def _are_quoted(cells: list[str], least: int) -> bool:
    """Ask only for most cells: a header may be unquoted, and a line break may divide a cell."""
    return len(cells) >= least and mean('"' in (cell[0], cell[-1]) for cell in cells) >= 0.75


def _tab_rows(lines: Iterator[str], sample: list[str]) -> Iterator[_RawRow]:
    """Quotation marks are text, except in a row that could not be written without quoting."""
    tabs = mode([line.count("\t") for line in sample if "\t" in line and '"' not in line] or [1])
    return _lenient_rows(lines, lambda ahead: _needs_quoting(ahead, tabs))


def _lenient_rows(
    lines: Iterator[str], unquote: Callable[[list[str]], tuple[list[str], int] | None]
) -> Iterator[_RawRow]:
    """A line is a row, unless `unquote` finds a quoted one and its number of lines there."""
    ahead: deque[str] = deque()
    number = 1
    while (line := ahead.popleft() if ahead else next(lines, None)) is not None:
        cells, length = line.split("\t"), 1
        if line.startswith('"') or '\t"' in line:
            ahead.extend(islice(lines, _CELL_LINES - len(ahead)))
            cells, length = unquote([line, *ahead]) or (cells, 1)
            for _ in range(length - 1):
                ahead.popleft()
        yield number, cells
        number += length


def _needs_quoting(lines: list[str], tabs: int) -> tuple[list[str], int] | None:
    """Return the first row and its number of lines if a cell holds a quote, tab or line break."""
    if not (row := _first_row(lines)):
        return None
    cells, length = row
    holds_tab = any("\t" in cell for cell in cells)
    if length > 1 or holds_tab:  # Two stray quotes around other cells look the same.
        counts = [line.count("\t") for line in lines[:length] if line]
        if len(counts) == 1:
            are_rows = holds_tab and counts == [tabs]
        else:  # A line with only one side may lie between the two quotes.
            are_rows = counts.count(tabs) > 1 or (holds_tab and sum(map(bool, counts)) > 1)
        return None if are_rows or len(cells) < 2 else (cells, length)
    escapes = any(cell.lstrip().startswith('"') and '""' in cell for cell in lines[0].split("\t"))
    return (cells, length) if escapes else None
