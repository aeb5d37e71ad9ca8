"""Reads Excel workbooks through openpyxl. A row's number stands for its line."""

import re
import warnings
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import IO, Any

from nmt_cli.corpus.formats import Row, library_errors
from nmt_cli.corpus.formats.rows import make_row

_REMEDY = "Save it again as .xlsx."
_MAX_ROWS = 1 << 20  # Excel's own limit. openpyxl makes an empty row for each number skipped.
_ESCAPED_CONTROL = re.compile(r"_x00([01][0-9A-Fa-f])_")  # openpyxl leaves a CR as _x000D_.


def read_sheets(path: Path, file: IO[bytes]) -> Iterator[tuple[str, Iterator[Row]]]:
    """Yield the title and the rows of each visible sheet."""
    import openpyxl

    warnings.filterwarnings("ignore", module="openpyxl")  # It warns of the styles that it drops.
    with library_errors(path, "an Excel workbook", _REMEDY):
        sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
    for sheet in sheets:
        if sheet.sheet_state == "visible":
            yield sheet.title, _rows(path, sheet)


def _rows(path: Path, sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # Some programs state a wrong size, and openpyxl would stop there.
    numbered = enumerate(islice(sheet.iter_rows(), _MAX_ROWS), 1)
    while True:
        with library_errors(path, "an Excel workbook", _REMEDY):
            block = [
                make_row(number, [_text(cell) if cell.value is not None else "" for cell in cells])
                for number, cells in islice(numbered, 1000)
            ]
        if not block:
            return
        yield from (row._replace(width=len(row.cells)) for row in block if row.cells)


def _text(cell: Any) -> str:
    value = cell.value
    if cell.data_type == "e":  # Such as #N/A.
        return ""
    if isinstance(value, str):
        return _ESCAPED_CONTROL.sub(lambda found: chr(int(found[1], 16)), value)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return f"{value:.15g}" if isinstance(value, float) else str(value)
