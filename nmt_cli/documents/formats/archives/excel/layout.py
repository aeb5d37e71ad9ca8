"""All of a workbook but its text, in a form that is the same whichever program has saved it."""

import re
from collections.abc import Iterator
from itertools import islice

from openpyxl.styles.numbers import BUILTIN_FORMATS

from nmt_cli.corpus.formats.xml_elements import Element
from nmt_cli.documents.formats.archives.elements import attribute_edit, children, descendants
from nmt_cli.documents.formats.archives.excel.addresses import Position, merged_cells, relative
from nmt_cli.documents.formats.archives.office import Package, digest_of_all
from nmt_cli.documents.text import Xml
from nmt_cli.documents.units import digest
from nmt_cli.text.words import Edit

# Saving a file adds or renumbers these elements and attributes, so they are no edits.
_NOISE = re.compile(
    "dimension|outlinePr|sheetFormatPr|sheetData|selection|phoneticPr|drawing|legacyDrawing(HF)?|"
    "tableParts|ignoredErrors|AlternateContent|PLV|uri|codeName|filterMode|"
    r"xmlns.*|.*:(id|uid|dyDescent|Ignorable|space)|count|sheetId|id|spans|\w*[dD]xfId|priority|"
    r"apply[A-Z]\w*|tabSelected|topLeftCell|activePane|zoomScale\w*|view|workbookViewId"
)
_DEFAULTS = {  # Any other attribute's default is 0.
    "state": "visible",
    **dict.fromkeys(("patternType", "cellComments"), "none"),
    **dict.fromkeys(("showGridLines", "showButton", "locked"), "1"),
}
_DEFAULT_MARGINS = {
    **dict.fromkeys(("left", "right"), "0.75"),
    **dict.fromkeys(("top", "bottom"), "1"),
    **dict.fromkeys(("header", "footer"), "0.5"),
}
_SWITCHES = ("b", "i", "u", "strike", "sheetProtection")  # These are on by default, if present.
_STYLE_LISTS = {"fontId": "fonts", "fillId": "fills", "borderId": "borders"}


class Layout:
    """The gaps between a workbook's units. Add each sheet before its cells."""

    def __init__(self, package: Package, workbook: Element, styles: list[Element]) -> None:
        self._package, self._styles = package, _cell_styles(styles)
        self._formulas = dict[str, str]()  # It has a sheet's shared formulas by their indices.
        self._merged = set[Position]()
        sheets = map(canonical, descendants([workbook], "sheets", "sheet"))
        names = map(canonical, descendants([workbook], "definedNames", "definedName"))
        own = sorted(name.replace("'", "") for name in names if "_FilterDatabase" not in name)
        assets = digest_of_all(package.digests("xl/(media|threadedComments)/[^/]+"))
        self._gaps = [[assets, *sheets, *own]]

    def gaps(self) -> list[str]:
        return [" ".join(filter(None, gap)) for gap in self._gaps]

    def add_sheet(self, name: str, sheet: Element, tables: list[Element]) -> None:
        gap = self._gaps[-1]
        # One range may merge billions of cells, so read no more of them than the sheet stores.
        stored = len(descendants([sheet], "sheetData", "row", "c"))
        self._merged = set(islice(merged_cells(sheet), stored))
        for row in descendants([sheet], "sheetData", "row"):
            hidden = _canonical_value(row.attributes.get("hidden", "0"))
            if _custom_height(row) or hidden != "0":
                gap.append(f"row {row.attributes.get('r')},{_custom_height(row)},{hidden}")
        for column in descendants([sheet], "cols", "col"):
            gap += (
                _canonical_value(column.attributes.get(key, "0"))
                for key in ("min", "width", "hidden")
            )
        gap += sorted(canonical(each) for each in children(sheet) if each.tag != "cols")
        gap += sorted(table.attributes.get("ref", "") for table in tables)
        links = self._package.relationships(name).values()
        gap += sorted({each.target for each in links if each.kind == "hyperlink"})
        gap += sorted(self._drawings(name))

    def add_cell(self, position: Position, cell: Element, is_unit: bool) -> None:
        content = "" if is_unit else self._content(position, cell)
        style = self._styles.get(cell.attributes.get("s", "0"))
        is_styled = style != self._styles.get("0") and position not in self._merged
        if is_unit or content or is_styled:
            self._gaps[-1].append(f"{position},{style},{content}")
        if is_unit:
            self._gaps.append([])

    def add_note(self, position: Position) -> None:
        self._gaps[-1].append(f"note {position}")
        self._gaps.append([])

    def _content(self, position: Position, cell: Element) -> str:
        """Return a cell's formula or value. A formula's result is ignored, as a save renews it."""
        if formula := cell.child("f"):
            index = formula.attributes.get("si", "")
            if text := formula.text():
                self._formulas[index] = digest(relative(text, position))
            return f"={self._formulas.get(index)}"
        if cell.attributes.get("t") in ("s", "inlineStr"):  # Its string is empty.
            return ""
        return _canonical_value("".join(value.text() for value in cell.children("v")))

    def _drawings(self, sheet: str) -> Iterator[str]:
        """Yield the kind of each picture, chart and shape of a sheet, and their texts."""
        package = self._package
        for drawing in package.owned(sheet, "drawing"):
            for part in package.parts([drawing, *package.owned(drawing, "chart")]).values():
                for element in Xml(part, {"t", "cNvPr"}).elements:
                    yield element.text() if element.tag == "t" else element.tag


def canonical(element: Element) -> str:
    """Spell an element without its defaults, and with its attributes and children in order."""
    values = {name: _canonical_value(value) for name, value in element.attributes.items()}
    if _NOISE.fullmatch(element.tag) or values == _DEFAULT_MARGINS:
        return ""
    if element.tag in _SWITCHES:
        return "" if values.get("val") in ("0", "none") else element.tag
    parts = [
        f"{name}={value}"
        for name, value in values.items()
        if value != _DEFAULTS.get(name, "0") and not _NOISE.fullmatch(name)
    ]
    for part in element.content:
        parts.append("".join(part.split()) if isinstance(part, str) else canonical(part))
    return f"{element.tag}({' '.join(sorted(filter(None, parts)))})" if any(parts) else ""


def auto_height_marks(sheet: Xml) -> Iterator[Edit]:
    """Add 0.0001 points to each row's height that follows its text.

    openpyxl saves every height as if a person had set it. The mark tells the two kinds apart.
    """
    for row in descendants(sheet.elements, "sheetData", "row"):
        height = row.attributes.get("ht", "")
        if re.fullmatch(r"\d{1,4}(\.\d+)?", height) and not _custom_height(row):
            yield attribute_edit(sheet, row, {"ht": f"{float(height):.2f}01"})


def _custom_height(row: Element) -> str:
    """Return a row's height if a person has set it."""
    height = _canonical_value(row.attributes.get("ht", ""))
    is_set = _canonical_value(row.attributes.get("customHeight", "")) == "1"
    return height if is_set and not re.search(r"\.\d\d01$", height) else ""


def _cell_styles(styles: list[Element]) -> dict[str, str]:
    """Return a digest of each cell style by its index."""
    lists = {
        key: {str(n): canonical(each) for n, each in enumerate(children(own))}
        for key, tag in _STYLE_LISTS.items()
        for own in descendants(styles, tag)
    }
    formats = (each.attributes for each in descendants(styles, "numFmts", "numFmt"))
    lists["numFmtId"] = {str(number): code for number, code in BUILTIN_FORMATS.items()}
    lists["numFmtId"] |= {each.get("numFmtId", ""): each.get("formatCode", "") for each in formats}
    digests = dict[str, str]()
    for index, style in enumerate(descendants(styles, "cellXfs", "xf")):
        ids = {key: style.attributes.get(key, "0") for key in lists}
        parts = [lists[key].get(value, value) for key, value in ids.items()]
        digests[str(index)] = digest(repr(parts) + "".join(map(canonical, children(style))))[:8]
    return digests


def _canonical_value(value: str) -> str:
    """Spell a number or a truth value in one way."""
    try:
        return f"{float(value):.14g}"
    except ValueError:
        return {"true": "1", "false": "0"}.get(value, value)
