"""Tells a table's headers from its pairs."""

import re
from collections.abc import Sequence
from pathlib import Path
from statistics import mean

from nmt_cli.corpus.formats import Row
from nmt_cli.corpus.reading import labels
from nmt_cli.corpus.reading.base import ReadOptions
from nmt_cli.errors import NmtError
from nmt_cli.text.languages import (
    UNNAMED,
    Languages,
    direction_of,
    is_code,
    likeness,
    short_code,
    spellings,
)
from nmt_cli.text.lines import name_of

_TITLE_ROWS = 4  # The most rows of several cells above a header, as in `Exported on,1 May`.
_WORD_END = re.compile("[-_ ]")


def find_header(path: Path, rows: list[Row], options: ReadOptions) -> int | None:
    """Return the header's index among the first `rows`, if the table has a header."""
    wide = [n for n, row in enumerate(rows) if sum(map(bool, row.cells)) > 1]
    names = [name for name in options.columns if not name.isdecimal()]
    stated = options.languages or direction_of(path)
    for count, place in enumerate(wide[: _TITLE_ROWS + 1]):
        cells = rows[place].cells
        if labels.by_name(cells, names) or labels.by_role(cells):
            return place
        if any(labels.names_both(cells, two) for two in (stated, options.default_languages) if two):
            return place
        # Any other two languages may be words: `it` and `es` are English and German.
        if (
            len(labels.languages_in(cells)) > 1
            and not _are_words(cells, rows, stated)
            and _is_title([rows[n] for n in wide[:count]], rows[place])
        ):
            return place
    return None


def find_language_columns(rows: list[Row]) -> tuple[list[int], int | None] | None:
    """Return the two columns that name each row's languages, if any, and the header's index."""
    if not (wide := [row for row in rows if len(row.cells) > 3]):
        return None
    first = wide[0].cells
    body = [row.cells for row in wide if row.cells != first] or [first]
    width = min(map(len, body))
    places = [n for n in range(width) if all(_names_language(cells[n]) for cells in body)]
    if len(places) != 2 or len(first) <= places[1]:
        return None
    if set(titled := labels.language_titles(first)) == set(places):
        return titled, rows.index(wide[0])
    if all(_names_language(first[n]) for n in places):
        return places, rows.index(wide[0]) if labels.by_role(first) else None
    is_header = all("lang" in first[n].lower() for n in places)
    return (places, rows.index(wide[0])) if is_header else None


class LaterHeaders:
    """Tables that were joined repeat the header, perhaps with the columns in another order."""

    def __init__(
        self,
        path: Path,
        header: list[str],
        places: Sequence[int],
        languages: Languages,
        rows: list[Row],
    ) -> None:
        self._path, self._header, self._languages = path, header, languages
        self._titles = [header[place] for place in places if place < len(header)]
        self._has_sentences = not _is_word_list(rows)
        # Looking every cell up as a language would be slow, so only these first words count.
        names = [*self._titles, "source", "src", "target", "tgt", *spellings(languages)]
        self._first_words = {_first_word(name) for name in names} - {""}

    def columns_below(self, row: Row, places: Sequence[int]) -> Sequence[int] | None:
        """Return the new source and target columns, if `row` is a header."""
        cells = row.cells
        for cell in cells:
            if len(cell) <= labels.LONGEST_TITLE and _first_word(cell) in self._first_words:
                break
        else:
            return None
        if cells == self._header and len(self._titles) < 2:
            return places
        if len(set(found := labels.by_name(cells, self._titles))) == 2:
            return found
        titles = [cell for cell in cells if cell]
        if not (len(titles) > 1 and all(map(labels.may_be_title, titles))):
            return None
        if labels.names_both(cells, self._languages) and self._languages != UNNAMED:
            return labels.require_both(cells, self._languages, self._path)
        if labels.by_role(self._titles) and (found := labels.by_role(cells)):
            return found if labels.by_role(self._titles) == [0, 1] else found[::-1]
        if self._header and self._has_sentences and len(labels.languages_in(cells)) > 1:
            raise NmtError(
                f"{name_of(self._path)}, line {row.line}: a header for other languages than "
                f"{self._languages} starts here: {labels.listed(cells)}. Split the file."
            )
        return None


def _first_word(cell: str) -> str:
    return _WORD_END.split(cell, 1)[0].casefold()


def _names_language(cell: str) -> bool:
    return is_code(cell) or (len(cell) > 3 and labels.may_be_title(cell) and bool(short_code(cell)))


def _is_word_list(rows: list[Row]) -> bool:
    return mean(cell.count(" ") < 2 for row in rows for cell in row.cells if cell) >= 0.75


def _are_words(cells: list[str], rows: list[Row], stated: Languages | None) -> bool:
    """In a word list of known languages, the codes of two others are a pair."""
    codes = labels.languages_in([cell for cell in cells if len(cell) <= 3])
    if not stated or stated == UNNAMED or len(codes) < 2:
        return False
    if any(likeness(code, language) for code in codes for language in stated):
        return False
    return _is_word_list(rows)


def _is_title(above: list[Row], header: Row) -> bool:
    """A title above a header is set off by an empty row, is narrower, or has a date."""

    def shape(row: Row) -> tuple[int, bool]:
        return sum(map(bool, row.cells)), any(map(str.isdecimal, "".join(row.cells)))

    return all(shape(row) != shape(header) for row in above) or above[-1].line < header.line - 1
