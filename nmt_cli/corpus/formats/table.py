"""Pairs from a table: its title, its header and the two columns to take."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from statistics import mean, mode

from nmt_cli.corpus.formats import labels
from nmt_cli.corpus.formats.labels import Entry, OneFile, Request
from nmt_cli.corpus.formats.rows import SAMPLE, SEPARATORS, Row, find_separator, read_rows
from nmt_cli.errors import LineError, NmtError
from nmt_cli.text.languages import UNNAMED, Languages, direction_of, likeness
from nmt_cli.text.lines import name_of, suffix_of

_NO_SENTENCE = re.compile(r"[\W\d]*|https?://\S+|CC-BY .*")  # The last is Tatoeba's credit.
_TITLE_ROWS = 4  # Of several cells, as in `Exported on,1 May`.


class NoTableError(NmtError):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{name_of(path)} is only one file, and no table of pairs. Name both of two "
            "line-aligned files (SOURCE,TARGET in an option), or give their prefix and --langs. "
            "A table has tabs between its cells; in a .csv file, commas or semicolons."
        )


def open_table(path: Path, lines: Iterator[str], request: Request) -> OneFile:
    sample = list(islice(lines, SAMPLE))
    if not any(map(str.strip, sample)):
        raise NmtError(f"{name_of(path)} has no pair with text on both sides.")
    separator = find_separator(
        sample, suffix_of(path), lambda rows: _find_header(path, rows, request) is not None
    )
    if not separator:
        raise NoTableError(path)
    rows = _named_faults(read_rows(chain(sample, lines), separator), path)
    head = list(islice(rows, SAMPLE))
    top = _find_header(path, head, request)
    if top is None:
        first = next((n for n, (_, cells) in enumerate(head) if any(cells[1:])), 0)
        header, body = [], head[first:]  # A title fills one cell.
    else:
        header, body = head[top][1], head[top + 1 :]
    if not body:
        raise NmtError(f"{name_of(path)} has a header, and no pairs below it.")
    width = len(header) or mode(len(cells) for _, cells in body if len(cells) > 1)

    widest = max(width, *(len(cells) for _, cells in body))
    chosen = labels.by_name(header, request.columns) or _by_number(request.columns, widest)
    languages, places = _sides(path, header, body, width, chosen, request)
    titles = (f"{n + 1} ({header[n]})" if header[n : n + 1] else f"{n + 1}" for n in places)
    reading = f"{SEPARATORS[separator]}, columns {' → '.join(titles)}, from line {body[0][0]}"
    if not header:  # Or one that was not recognised.
        reading += f", no header: {labels.listed(body[0][1][: max(places) + 1])}"
    entries = _entries(path, chain(body, rows), header, places, None if chosen else width)
    named = labels.titled_as(places, header) or direction_of(path)
    return OneFile(path, languages, entries, reading, bool(chosen), named)


def _find_header(path: Path, rows: list[Row], request: Request) -> int | None:
    wide = [n for n, (_, cells) in enumerate(rows) if sum(map(bool, cells)) > 1]
    names = [name for name in request.columns if not name.isdecimal()]
    stated = request.languages or direction_of(path)
    for count, place in enumerate(wide[: _TITLE_ROWS + 1]):
        cells = rows[place][1]
        if labels.by_name(cells, names):
            return place
        if any(labels.is_header(cells, two) for two in (stated, request.expected) if two):
            return place
        # Any other two languages may be words: `it` and `es` are English and German.
        if (
            len(labels.languages_in(cells)) > 1
            and not _are_words(cells, rows, stated)
            and _is_title([rows[n] for n in wide[:count]], rows[place])
        ):
            return place
    return None


def _are_words(cells: list[str], rows: list[Row], stated: Languages | None) -> bool:
    """In a word list of known languages, the codes of two others are a pair."""
    codes = labels.languages_in([cell for cell in cells if len(cell) <= 3])
    if not stated or stated == UNNAMED or len(codes) < 2:
        return False
    if any(likeness(code, language) for code in codes for language in stated):
        return False
    return mean(cell.count(" ") < 2 for _, row in rows for cell in row if cell) >= 0.75


def _is_title(above: list[Row], header: Row) -> bool:
    """Unlike pairs, its rows are set off by an empty one, are narrower, or hold a date."""
    line, titles = header

    def shape(cells: list[str]) -> tuple[int, bool]:
        return sum(map(bool, cells)), any(map(str.isdecimal, "".join(cells)))

    return all(shape(cells) != shape(titles) for _, cells in above) or above[-1][0] < line - 1


def _by_number(columns: Sequence[str], width: int) -> list[int]:
    places = [int(name) - 1 for name in columns if name.isdecimal() and 0 < int(name) <= width]
    return places if len(places) == 2 else []


def _sides(
    path: Path, header: list[str], body: list[Row], width: int, chosen: list[int], request: Request
) -> tuple[Languages, Sequence[int]]:
    if chosen:
        return labels.orient(chosen, header, path, request, chosen=True)
    if not header:
        return labels.orient(_text_columns(path, body, width), [], path, request, chosen=False)
    found = labels.languages_in(header)
    if len(found) < 2 and (places := labels.by_role(header)):
        return labels.orient(places, [], path, request, chosen=False)
    languages = labels.choose_direction(header, path, request, found)
    source, target = labels.by_language(header, languages, path)
    if source is None or target is None:
        raise labels.lacking(header, languages, path)
    return languages, (source, target)


def _text_columns(path: Path, body: list[Row], width: int) -> list[int]:
    def holds_text(place: int) -> bool:
        return any(c[place:] and not _NO_SENTENCE.fullmatch(c[place]) for _, c in body)

    places = [place for place in range(width) if width == 2 or holds_text(place)]
    if len(places) != 2:
        line, cells = next(row for row in body if len(row[1]) == width)
        raise NmtError(
            f"{name_of(path)} has {width} columns, and no header that names their languages. "
            f"Line {line} is {labels.listed(cells)}. Name the source and the target by number "
            "or by title, such as --columns 1,2."
        )
    return places


def _entries(
    path: Path, rows: Iterator[Row], header: list[str], places: Sequence[int], width: int | None
) -> Iterator[Entry]:
    source, target = places
    needed = max(places) + 1
    for line, cells in rows:
        if width and len(cells) > width and any(cells[width:]):
            raise NmtError(
                f"{name_of(path)}, line {line}: {len(cells)} cells in a table of {width} columns. "
                "If a sentence holds the separator, put it in quotation marks. To ignore "
                f"further cells, give --columns {source + 1},{target + 1}."
            )
        if cells != header:  # Files that were joined repeat it.
            cells += [""] * (needed - len(cells))
            yield line, cells[source], cells[target]


def _named_faults(rows: Iterator[Row], path: Path) -> Iterator[Row]:
    try:
        yield from rows
    except LineError as error:
        raise error.in_file(name_of(path)) from error
