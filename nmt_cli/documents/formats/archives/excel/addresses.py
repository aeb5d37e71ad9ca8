"""Cells' addresses, such as B7. A position is a row and a column, which count from 1."""

import re
from collections.abc import Iterator

from nmt_cli.corpus.formats.xml_elements import Element
from nmt_cli.documents.formats.archives.elements import descendants

Position = tuple[int, int]

_ADDRESS = re.compile(r"(?<!\w)(\$?)([A-Z]{1,3})(\$?)(\d{1,7})(?![\w(])")


def corners(element: Element) -> list[Position]:
    """Return the one cell that an element refers to, or the first and the last of its range."""
    return list(map(_position, _ADDRESS.finditer(element.attributes.get("ref", ""))))


def cells_of(sheet: Element) -> Iterator[tuple[Position, Element]]:
    """Yield each cell with its position. One with no address follows the cell before it."""
    row = 0
    for element in descendants([sheet], "sheetData", "row"):
        stated = element.attributes.get("r", "")
        row = int(stated) if re.fullmatch(r"\d{1,7}", stated) else row + 1
        column = 0
        for cell in element.children("c"):
            address = _ADDRESS.fullmatch(cell.attributes.get("r", ""))
            column = _position(address)[1] if address else column + 1
            yield (row, column), cell


def merged_cells(sheet: Element) -> Iterator[Position]:
    for merged in descendants([sheet], "mergeCells", "mergeCell"):
        if len(found := corners(merged)) == 2:
            (top, left), (bottom, right) = found
            for row in range(top, bottom + 1) if left <= right else ():
                yield from ((row, column) for column in range(left, right + 1))


def relative(formula: str, origin: Position) -> str:
    """Write a formula's addresses as offsets, so that all its copies are equal."""

    def as_offsets(address: re.Match[str]) -> str:
        row, column = _position(address)
        across = f"${column}" if address[1] else column - origin[1]
        down = f"${row}" if address[3] else row - origin[0]
        return f"[{down},{across}]"

    return _ADDRESS.sub(as_offsets, formula)


def _position(address: re.Match[str]) -> Position:
    column = 0
    for letter in address[2]:
        column = 26 * column + ord(letter) - ord("A") + 1
    return int(address[4]), column
