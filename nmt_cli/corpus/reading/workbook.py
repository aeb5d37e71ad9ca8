"""Makes pairs of the sheets of a workbook."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import IO, NamedTuple

from nmt_cli.corpus.formats import Remarks, Row, excel
from nmt_cli.corpus.reading.base import SAMPLE, BilingualFile, ReadOptions, WrittenPair, no_pairs
from nmt_cli.corpus.reading.header import find_header
from nmt_cli.corpus.reading.table import open_table
from nmt_cli.errors import NmtError
from nmt_cli.text.lines import name_of


class _Sheet(NamedTuple):
    title: str
    rows: Iterator[Row]
    has_header: bool
    is_table: bool


def open_workbook(path: Path, file: IO[bytes], options: ReadOptions) -> BilingualFile:
    """Join the sheets that have a header. If none has, take the first that is a table."""
    sheets = []
    for title, rows in excel.read_sheets(path, file):
        if head := list(islice(rows, SAMPLE)):
            top = find_header(path, head, options)
            is_table = 2 * sum(sum(map(bool, row.cells)) > 1 for row in head) >= len(head)
            has_header = top is not None and top + 1 < len(head)
            sheets.append(_Sheet(title, chain(head, rows), has_header, is_table))
    if not sheets:
        raise no_pairs(path)
    taken = [s for s in sheets if s.has_header] or [s for s in sheets if s.is_table][:1]
    if not taken:
        raise NmtError(
            f"{name_of(path)} has no sheet with two columns. Put the source and the target side "
            "by side, or save each as a .csv file and name both."
        )
    remarks = Remarks()
    for sheet in sheets:
        if sheet not in taken:
            what = f"rows left out in the sheet {sheet.title!r}, which has no header"
            remarks[what] = sum(1 for _ in sheet.rows)
    tables: list[BilingualFile] = []
    for sheet in taken:
        tables.append(open_table(path, sheet.rows, options, f"sheet {sheet.title!r}"))
        options = replace(options, languages=tables[0].languages)

    def pairs() -> Iterator[WrittenPair]:
        for table in tables:
            yield from table.pairs
            remarks.update(table.remarks)

    layout = "; ".join(table.layout for table in tables)
    return replace(tables[0], pairs=pairs(), layout=layout, remarks=remarks)
