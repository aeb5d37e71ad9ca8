"""CSV and TSV. The cells of the named columns are translated, and every other byte stays."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from nmt_cli.corpus.formats.rows import SAMPLE, SEPARATORS, find_separator
from nmt_cli.documents.formats import messages
from nmt_cli.documents.formats.row_ids import Row, find_id_column, in_row, row_id
from nmt_cli.documents.review.sheet import is_review_list
from nmt_cli.documents.segments import Source, Translate
from nmt_cli.documents.text import Text
from nmt_cli.documents.units import LostEditError, SplicedDocument, Unit, interleaved
from nmt_cli.errors import NmtError, option
from nmt_cli.text.formulas import guarded
from nmt_cli.text.normalization import normalize

_TOP_ROWS = 20  # The titles are in one of these. A report may have its own title above them.
_SEPARATOR_LINE = re.compile(r'"?sep=([^\w\s"]|\t)"?\n')  # Excel reads such a first line.
_QUOTED = r'"(?:[^"]++|"")*+"'
# In a TSV, two stray quotation marks may lie around other cells and rows.
_QUOTED_IN_TSV = r'"(?:[^"\t]++|"")*+"|"(?:[^"\n]++|"")*+"'
# In prose, a comma is followed by a space, or lies between two digits.
_SEPARATING_COMMA = re.compile(r"\D,\S|,[^\s\d]")
_NO_SEPARATOR = "\n"  # A table of one column has only its line ends.


class Cell(NamedTuple):
    start: int
    text: str  # The file spells it this way.
    is_quoted: bool

    @property
    def value(self) -> str:
        return self.text[1:-1].replace('""', '"') if self.is_quoted else self.text


class Layout(NamedTuple):
    separator: str
    titles: list[Cell]  # It is empty unless a column is named by its title.
    columns: dict[int, str]  # It has the title or the number of each column to translate.


class Document(SplicedDocument):
    """Each cell to translate is a unit. The other cells are gaps, whose edits an update keeps."""

    def __init__(self, source: Source) -> None:
        self._text, self._dialect = Text(source), messages.Dialect(source.languages)
        super().__init__(self._text)
        self._separator, titles, columns = self._layout(source)
        self._widths = set[int]()
        for cell in titles:  # Titles are copied. They are units so that edits to them are kept.
            self._add_cell(cell, self._unit(cell, "title", is_translated=False))
        id_column = find_id_column(map(_values, _rows(self._text.text, self._separator)), columns)
        for row in _rows(self._text.text, self._separator):
            self._check_quotes(row)
            self._widths.add(len(row))
            if titles and row[0].start <= titles[0].start:
                continue
            values = _values(row)
            own_id = row_id(values, id_column)
            for index, name in columns.items():
                if index in values:
                    unit = self._unit(row[index], f"column {name}")
                    self._add_cell(row[index], in_row(unit, own_id))

    def write(self, texts: Sequence[str], gaps: Sequence[str]) -> bytes:
        """Quote texts that come from a table with another separator, and check edited gaps."""
        texts = [_quoted(text) if self._needs_quotes(text) else text for text in texts]
        if gaps != self.gaps:
            rows = _rows("".join(interleaved(gaps, texts)), self._separator)
            if any(len(row) not in self._widths for row in rows if row[1:] or row[0].text):
                raise LostEditError("its columns or its separator differ from the source's")
        return super().write(texts, gaps)

    def _layout(self, source: Source) -> Layout:
        text, names = self._text.text, source.columns
        if layout := _find_layout(text, source.path, names):
            return layout
        separator = _find_separator(text, source.path)
        if columns := _known_columns(text, separator, source.known_texts):
            return Layout(separator, _widest_row(text, separator), columns)
        titles = [cell.value.strip() for cell in _widest_row(text, separator)]
        folded = list(map(_folded, titles))
        missing = [repr(name) for name in names if _folded(name) not in folded]
        cause = f"has no column {' or '.join(missing)}" if names else f"has {len(titles)} columns"
        listed = ", ".join(repr(title[:40]) for title in titles[:50])
        raise NmtError(
            f"{source.path} {cause}. Name each one to translate with {option('column')}, "
            f"by its title or its number. They are {listed}."
        )

    def _add_cell(self, cell: Cell, unit: Unit) -> None:
        self._add(cell.start, cell.start + len(cell.text), unit)

    def _unit(self, cell: Cell, key: str, is_translated: bool = True) -> Unit:
        place, value = f"{self._text.place(cell.start)}, {key}", cell.value
        unit = Unit(place, key, value, cell.text, value, partial(self._translated, cell, place))
        if not is_translated or value.startswith("="):  # A formula is copied too.
            return unit._replace(translate=lambda _: cell.text)
        return unit

    def _translated(self, cell: Cell, place: str, translate: Translate) -> str:
        if not (new := messages.translated([cell.value], self._dialect, translate, place)):
            return cell.text
        # If the source has a list of lines that start with dashes, so may its translation.
        new = guarded(new, may_split=guarded(cell.value) == guarded(cell.value, may_split=False))
        if self._separator == "\t":  # Many programs read a TSV's quotation marks as text.
            special = "[\t\n]" if cell.text.lstrip().startswith('"') else '[\t\n]|^ *"'
        elif self._separator == _NO_SEPARATOR:
            special = '["\t\n,;|]'
        else:
            special = f'["\n{re.escape(self._separator)}]'
        return _quoted(new) if cell.is_quoted or re.search(special, new) else new

    def _needs_quotes(self, text: str) -> bool:
        return self._separator in text and "\n" not in text and not text.startswith('"')

    def _check_quotes(self, row: list[Cell]) -> None:
        for cell in row if self._separator not in ("\t", _NO_SEPARATOR) else ():
            if cell.text.startswith('"') and not cell.is_quoted:
                raise self._text.fault(
                    self._text.line(cell.start),
                    "a cell starts with a quotation mark and does not end with one. Put the whole "
                    'cell in quotation marks, and write each one inside it as "".',
                )


def is_document(path: Path, text: str, columns: Sequence[str]) -> bool:
    """A table is data unless it has a column that was named, or else only one column."""
    if is_review_list(text):
        return False
    if not columns:
        return _find_layout(text, path, ()) is not None
    return any(_find_layout(text, path, [name]) for name in columns)


def _find_layout(text: str, path: Path, names: Sequence[str]) -> Layout | None:
    """Find the widest row that has the titles. A name that is no title may be a number."""
    found = list[Layout]()
    stated = _SEPARATOR_LINE.match(text)
    separators = [stated[1]] if stated else SEPARATORS
    for separator in separators if names else ():
        for row in islice(_rows(text, separator), _TOP_ROWS):
            titles = [_folded(cell.value) for cell in row]
            if (columns := _named_columns(names, titles)) and _has_title(names, titles):
                found.append(Layout(separator if row[1:] else _NO_SEPARATOR, row, columns))
    if found:
        return max(found, key=lambda layout: len(layout.titles))
    separator = _find_separator(text, path)
    width = len(_widest_row(text, separator))
    if not names and width == 1:
        names = ["1"]
    columns = _named_columns(names, [""] * width)
    return Layout(separator, [], columns) if columns else None


def _has_title(names: Sequence[str], titles: list[str]) -> bool:
    """A row that only has a cell with a column's number is not the header."""
    return any(_folded(name) in titles and not re.fullmatch(r"\d{1,3}", name) for name in names)


def _named_columns(names: Sequence[str], titles: list[str]) -> dict[int, str]:
    """Return the named columns in their order, or nothing if one of them is missing."""
    columns = dict[int, str]()
    for name in names:
        own = {index: name for index, title in enumerate(titles) if title == _folded(name) != ""}
        if not own and re.fullmatch(r"[1-9]\d{0,4}", name) and int(name) <= len(titles):
            own = {int(name) - 1: name}
        if not own:
            return {}
        columns |= own
    return {index: _folded(columns[index]) for index in sorted(columns)}


def _known_columns(text: str, separator: str, known_texts: Sequence[str]) -> dict[int, str]:
    """Find the columns of a translation whose titles a person has changed, by their cells."""
    known, votes = set(known_texts), Counter[int]()
    for row in islice(_rows(text, separator), 1, None) if known else ():
        for index, cell in enumerate(row):
            if cell.value.strip():
                votes[index] += 1 if cell.text in known else -1
    return {index: str(index + 1) for index in sorted(votes) if votes[index] >= 0}


def _find_separator(text: str, path: Path) -> str:
    if stated := _SEPARATOR_LINE.match(text):
        return stated[1]
    sample = [line for line in text.split("\n", SAMPLE)[:SAMPLE] if line.strip()] or [""]
    is_csv = path.suffix.lower() != ".tsv"
    separator = find_separator(sample, is_table=is_csv, is_csv=is_csv, has_header=lambda _: False)
    if separator == "," and not _SEPARATING_COMMA.search(re.sub(_QUOTED, "x", "\n".join(sample))):
        is_even = len({len(row) for row in islice(_rows("\n".join(sample), ","), _TOP_ROWS)}) == 1
        return separator if is_even else _NO_SEPARATOR
    return separator or _NO_SEPARATOR


def _widest_row(text: str, separator: str) -> list[Cell]:
    """Return the first row with the most cells that hold text, which is the header if any is."""
    rows = islice(_rows(text, separator), _TOP_ROWS)
    return max(rows, key=lambda row: sum(bool(cell.value) for cell in row))


def _rows(text: str, separator: str) -> Iterator[list[Cell]]:
    """Yield one row or more. The csv module would not tell where a cell is."""
    stated, row = _SEPARATOR_LINE.match(text), list[Cell]()
    for found in _cell_pattern(separator).finditer(text, stated.end() if stated else 0):
        group = "quoted" if found["quoted"] else "bare"
        row.append(Cell(found.start(group), found[group], group == "quoted"))
        if found["end"] in ("\n", ""):
            yield row
            row = []
            if found.end() == len(text):
                return


def _values(row: list[Cell]) -> Row:
    return {index: cell.value for index, cell in enumerate(row) if cell.value.strip()}


@cache
def _cell_pattern(separator: str) -> re.Pattern[str]:
    quoted, ends = _QUOTED_IN_TSV if separator == "\t" else _QUOTED, re.escape(separator) + "\n"
    return re.compile(rf"(?: *+(?P<quoted>{quoted}) *+|(?P<bare>[^{ends}]*+))(?P<end>[{ends}]|\Z)")


def _quoted(value: str) -> str:
    return '"' + value.replace('"', '""') + '"'


def _folded(title: str) -> str:
    return normalize(title).casefold()
