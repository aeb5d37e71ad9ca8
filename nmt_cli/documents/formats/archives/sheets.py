"""Which cells of a workbook are translated, in Excel's format or in OpenDocument's."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from nmt_cli.documents.formats.row_ids import find_id_column, row_id
from nmt_cli.documents.segments import Source
from nmt_cli.errors import NmtError, option
from nmt_cli.text.normalization import normalize

_TOP_ROWS = 20  # The titles are in one of these. A report may have its own title above them.
_STRING_LITERAL = re.compile(r'(?:([=>])\s*+)?"((?:[^"]|"")*+)"\s*+([=<]?)')
_SEARCHES = re.compile(r"(?i)(?:(?:COUNT|SUM|AVERAGE|M..)IFS?|LOOKUP|MATCH|SWITCH|EXACT)\(")
_TABLE_COLUMN = re.compile(r"\[@?((?:'.|[^\[\]'])++)")  # An apostrophe escapes a character.


class Cell(NamedTuple):
    """A cell and what it shows. Rows and columns count from 1."""

    sheet: str
    row: int
    column: int
    text: str

    @property
    def place(self) -> str:
        letters, rest = "", self.column
        while rest > 0:
            rest, letter = divmod(rest - 1, 26)
            letters = chr(ord("A") + letter) + letters
        return f"{self.sheet}!{letters}{self.row}"


def cells_to_translate(
    source: Source, cells: Sequence[Cell], referenced: Iterable[str]
) -> set[Cell]:
    """Return the cells of the columns that were named, or else all of them.

    A cell whose text is `referenced` stays, since a formula would no longer find its translation.
    """
    if source.known_texts:  # This is a translation, in which a person may have changed the titles.
        return set()
    chosen = (cell for name in source.columns for cell in _column(source, cells, name))
    folded = set(map(_folded, referenced))
    return {c for c in (chosen if source.columns else cells) if _folded(c.text) not in folded}


def ids_of_rows(cells: Iterable[Cell]) -> dict[int, str]:
    """Return the id of each row of one sheet, by the row's number."""
    rows = defaultdict[int, dict[int, str]](dict)
    for cell in cells:
        rows[cell.row][cell.column] = cell.text
    id_column = find_id_column(rows.values())
    return {number: row_id(row, id_column) for number, row in rows.items()}


def texts_referenced_by(formula: str) -> Iterator[str]:
    """Yield the strings that a formula looks for in cells, and the table columns that it names."""
    searches = bool(_SEARCHES.search(formula))
    for before, string, after in _STRING_LITERAL.findall(formula):
        if searches or before or after:
            yield string.replace('""', '"').lstrip("<>=")
    yield from (re.sub("'(.)", r"\1", name) for name in _TABLE_COLUMN.findall(formula))


def _column(source: Source, cells: Sequence[Cell], name: str) -> list[Cell]:
    """Return the cells below a title in any sheet, or all those of the column with a number."""
    if re.fullmatch(r"[1-9]\d{0,2}", name):
        return [cell for cell in cells if cell.column == int(name)]
    top = [cell for cell in cells if cell.row <= _TOP_ROWS]
    titles = [cell for cell in top if _folded(cell.text) == _folded(name)]
    if not titles:
        first = (cell for cell in cells if (cell.sheet, cell.row) == (cells[0].sheet, cells[0].row))
        listed = ", ".join([repr(cell.text[:40]) for cell in first][:50])
        raise NmtError(
            f"{source.path} has no column {name!r}. Name each one to translate with "
            f"{option('column')}, by its title or its number. Its first row has {listed or 'none'}."
        )
    header = {cell.sheet: cell.row for cell in reversed(titles)}
    columns = {(cell.sheet, cell.column) for cell in titles if cell.row == header[cell.sheet]}
    return [c for c in cells if (c.sheet, c.column) in columns and c.row > header[c.sheet]]


def _folded(text: str) -> str:
    return normalize(text).casefold()
