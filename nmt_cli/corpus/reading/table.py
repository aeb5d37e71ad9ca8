"""Makes pairs of a table's rows: finds the two columns to take, and their languages."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from statistics import mode

from nmt_cli.corpus.formats import Remarks, Row, Unit
from nmt_cli.corpus.formats.rows import SEPARATORS, find_separator, naming_file, read_rows
from nmt_cli.corpus.reading import labels
from nmt_cli.corpus.reading.base import SAMPLE, BilingualFile, ReadOptions, WrittenPair, no_pairs
from nmt_cli.corpus.reading.header import LaterHeaders, find_header, find_language_columns
from nmt_cli.corpus.reading.identify import TABLE_SUFFIXES
from nmt_cli.corpus.reading.units import open_units
from nmt_cli.errors import NmtError, option
from nmt_cli.text.languages import Languages, direction_of
from nmt_cli.text.lines import name_of, suffix_of
from nmt_cli.text.normalization import normalize

_NO_SENTENCE = re.compile(r"[\W\d]*|https?://\S+|CC-BY .*")  # The last is Tatoeba's credit.


class NoTableError(NmtError):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{name_of(path)} is only one file, and not a table of pairs. Name two "
            f"line-aligned files (SOURCE,TARGET in an option), or give their prefix and "
            f"{option('langs')}. A table has tabs between its cells; in a .csv file, commas or "
            "semicolons."
        )


def open_text_table(path: Path, lines: Iterator[str], options: ReadOptions) -> BilingualFile:
    sample = list(islice(lines, SAMPLE))
    if not any(map(str.strip, sample)):
        raise no_pairs(path)
    separator = find_separator(
        sample,
        is_table=suffix_of(path) in TABLE_SUFFIXES,
        is_csv=suffix_of(path) == ".csv",
        has_header=lambda rows: find_header(path, rows, options) is not None,
    )
    if not separator:
        raise NoTableError(path)
    rows = naming_file(read_rows(chain(sample, lines), separator), path)
    return open_table(path, rows, options, SEPARATORS[separator], separator in ",;")


def open_table(
    path: Path, rows: Iterator[Row], options: ReadOptions, kind: str, is_punctuation: bool = False
) -> BilingualFile:
    """`is_punctuation` says that the separator also occurs in prose, where it cuts a sentence."""
    if not (head := list(islice(rows, SAMPLE))):
        raise no_pairs(path)
    language_columns, top = find_language_columns(head) or ([], find_header(path, head, options))
    if top is None:
        first = next((n for n, row in enumerate(head) if len(row.cells) > 1), 0)
        header, body = [], head[first:]  # Skip a title, which has only one cell.
        width = mode([row.width for row in body if row.width > 1] or [2])
    else:
        header, body, width = head[top].cells, head[top + 1 :], head[top].width
    if not body:
        raise NmtError(f"{name_of(path)} has a header, and no pairs below it.")
    widest = max(width, *(row.width for row in body))
    chosen = labels.by_name(header, options.columns) or _by_number(options.columns, widest)
    rows = chain(body, rows)
    if not chosen:
        # Some programs end every row with a separator.
        usual = max(width, min(row.width for row in body) if len(body) > 2 else 0)
        rows = _check_widths(path, rows, width, usual if is_punctuation else None)

    if language_columns:
        places = (
            chosen or labels.by_role(header) or _text_columns(path, body, width, language_columns)
        )
        if not labels.language_titles(header) and places[0] > places[1]:
            language_columns.reverse()
        units = (_unit(row, places, language_columns) for row in rows if row.cells != header)
        file = open_units(path, units, options, Remarks())
        layout = f"{kind}, columns {places[0] + 1} and {places[1] + 1}: {file.layout}"
        return replace(file, layout=layout, took_columns=bool(chosen))

    languages, sides = _sides(path, header, body, width, chosen, options)
    titles = (f"{n + 1} ({header[n]})" if header[n : n + 1] else f"{n + 1}" for n in sides)
    layout = f"{kind}, columns {' → '.join(titles)}, from line {body[0].line}"
    if not header:  # Show the first row, which may be a header that was not recognised.
        layout += f", no header: {labels.listed(body[0].cells[: max(sides) + 1])}"
    remarks = Remarks()
    pairs = _pairs(rows, sides, LaterHeaders(path, header, sides, languages, body), remarks)
    named = labels.titled_as(sides, header) or direction_of(path)
    return BilingualFile(path, languages, pairs, layout, bool(chosen), named, remarks)


def _by_number(columns: Sequence[str], width: int) -> list[int]:
    places = [int(name) - 1 for name in columns if name.isdecimal() and 0 < int(name) <= width]
    return places if len(places) == 2 else []


def _sides(
    path: Path,
    header: list[str],
    body: list[Row],
    width: int,
    chosen: list[int],
    options: ReadOptions,
) -> tuple[Languages, Sequence[int]]:
    if chosen:
        return labels.orient(chosen, header, path, options, chosen=True)
    if not header:
        return labels.orient(_text_columns(path, body, width), [], path, options, chosen=False)
    found = labels.languages_in(header)
    if len(found) < 2 and (places := labels.by_role(header)):
        return labels.orient(places, [], path, options, chosen=False)
    languages = labels.choose_direction(header, path, options, found)
    return languages, labels.require_both(header, languages, path)


def _text_columns(path: Path, body: list[Row], width: int, skip: Sequence[int] = ()) -> list[int]:
    if width == 2:
        return [0, 1]
    cells = ((n, cell) for row in body for n, cell in enumerate(row.cells[:width]) if n not in skip)
    places = sorted({n for n, cell in cells if not _NO_SENTENCE.fullmatch(cell)})
    if len(places) != 2:
        row = max(body, key=lambda row: row.width == width)
        raise NmtError(
            f"{name_of(path)} has {width} columns, and no header that names their languages. "
            f"Line {row.line} is {labels.listed(row.cells)}. Name the source and the target by "
            f"number or by title, such as {option('columns', '1,2')}."
        )
    return places


def _check_widths(
    path: Path, rows: Iterator[Row], width: int, with_empty: int | None
) -> Iterator[Row]:
    """Refuse a row with too many cells. The limit `with_empty` counts empty ones at its end."""
    for row in rows:
        if len(row.cells) > width or (with_empty and row.width > with_empty and len(row.cells) > 1):
            raise NmtError(
                f"{name_of(path)}, line {row.line}: {row.width} cells in a table of {width} "
                "columns. If a sentence holds the separator, put it in quotation marks. To ignore "
                f"further cells, name the two to take, such as {option('columns', '1,2')}."
            )
        yield row


def _pairs(
    rows: Iterator[Row], places: Sequence[int], headers: LaterHeaders, remarks: Remarks
) -> Iterator[WrittenPair]:
    for row in rows:
        if below := headers.columns_below(row, places):
            places = below
            remarks["further headers, which the rows below them follow"] += 1
        else:
            yield WrittenPair(row.line, _cell(row, places[0]), _cell(row, places[1]))


def _unit(row: Row, places: Sequence[int], language_columns: Sequence[int]) -> Unit:
    source, target = (_cell(row, place) for place in places)
    source_language, target_language = (normalize(_cell(row, n)) for n in language_columns)
    return Unit(row.line, source, target, source_language, target_language)


def _cell(row: Row, place: int) -> str:
    return row.raw[place] if place < len(row.cells) else ""
