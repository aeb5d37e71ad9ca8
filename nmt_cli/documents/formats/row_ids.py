"""Ids for the rows of a table or a sheet, by which an update finds a row that has moved."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping

from nmt_cli.documents.units import ROW_SEPARATOR, Unit, digest

Row = Mapping[int, str]  # It has the values of the cells that are not empty, by their columns.


def find_id_column(rows: Iterable[Row], excluded: Container[int] = ()) -> int | None:
    """Return the first column in which most rows have a value, and no two have the same one."""
    values, repeating = defaultdict[int, set[str]](set), set[int]()
    count = 0
    for row in filter(None, rows):
        count += 1
        for column, value in row.items():
            if column in excluded or column in repeating:
                continue
            if value in values[column]:
                repeating.add(column)
                del values[column]
            else:
                values[column].add(value)
    return min((column for column in values if 2 * len(values[column]) > count), default=None)


def row_id(row: Row, id_column: int | None) -> str:
    """Return a digest of a row's cell in the id column, or else of all its cells."""
    if id_column is not None and id_column in row:
        return digest(row[id_column])
    return digest("\0".join(row.values()))


def in_row(unit: Unit, row_id: str) -> Unit:
    """Add its row's id to the key of a cell's unit."""
    return unit._replace(key=unit.key + ROW_SEPARATOR + row_id)
