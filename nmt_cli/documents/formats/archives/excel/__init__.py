"""Excel's .xlsx. Each cell with text is a unit, and so is each note.

Cells with equal text share one string. It is replaced only if all of them get the same translation.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from nmt_cli.corpus.formats.xml_elements import Element
from nmt_cli.documents import units
from nmt_cli.documents.formats import MAX_TEXT_BYTES, check_size
from nmt_cli.documents.formats.archives.elements import attribute_edit, descendants, prefix_of
from nmt_cli.documents.formats.archives.excel.addresses import cells_of, corners
from nmt_cli.documents.formats.archives.excel.layout import Layout, auto_height_marks
from nmt_cli.documents.formats.archives.excel.strings import (
    String,
    as_attribute,
    plain_string,
    text_of,
    with_prefix,
)
from nmt_cli.documents.formats.archives.office import Package
from nmt_cli.documents.formats.archives.runs import copied_unit
from nmt_cli.documents.formats.archives.sheets import (
    Cell,
    cells_to_translate,
    ids_of_rows,
    texts_referenced_by,
)
from nmt_cli.documents.formats.row_ids import in_row
from nmt_cli.documents.segments import Source
from nmt_cli.documents.text import Xml
from nmt_cli.text.words import Edit

_FORMULAS = ("f", "formula", "formula1", "formula2", "definedName", "calculatedColumnFormula")


class _StoredText(NamedTuple):
    """A cell's text or a note, and where it is stored."""

    cell: Cell
    string: String
    part: str
    element: Element  # It holds the string, or the index of a shared one.
    shared: int | None = None
    is_note: bool = False


class Document(units.Document):
    """Its gaps stand for the other cells and the layout, and cannot be written back."""

    encoding = "utf-8"
    takes_new_gaps = False

    def __init__(self, source: Source) -> None:
        self._package = package = Package(source)
        self._xmls = dict[str, Xml]()
        self._texts = list[_StoredText]()
        self._tables = dict[str, str]()  # It maps a table's part to its sheet's title.
        self._row_ids = dict[str, dict[int, str]]()  # The keys are a sheet's title and a row.
        main = package.main_part()
        if (workbook := self._root(main)).tag != "workbook":
            raise package.unreadable("it is an archive of something else")
        listed = descendants([workbook], "sheets", "sheet")
        self._sheets = dict(zip(package.targets(main, listed), listed, strict=True))
        self._shared_part = next(iter(package.related(main, "sharedStrings")), "")
        package.parts(filter(None, [*self._sheets, self._shared_part]))  # It checks the limits.
        self._shared = self._root(self._shared_part).children("si") if self._shared_part else []
        self._strings = [String(self._xmls[self._shared_part], each) for each in self._shared]
        styles = [self._root(name) for name in package.related(main, "styles")[:1]]
        self._layout = Layout(package, workbook, styles)
        for name, sheet in self._sheets.items():
            self._read_sheet(name, sheet.attributes.get("name", ""))
        self.gaps = self._layout.gaps()
        # A long string that many cells share would take far more room as units than in the file.
        check_size(source.path, sum(len(each.string.xml) for each in self._texts), MAX_TEXT_BYTES)
        cells = [text.cell for text in self._texts]
        chosen = cells_to_translate(source, cells, self._referenced_texts(main))
        self.units = []
        for text in self._texts:
            unit = text.string.unit(text.cell.place)
            if text.is_note:  # openpyxl drops a note's fonts, and that is no edit to it.
                unit = unit._replace(place=f"{unit.place}, note", state="")
            if text.cell not in chosen:
                unit = copied_unit(unit)
            self.units.append(in_row(unit, self._row_ids[text.cell.sheet].get(text.cell.row, "")))

    def write(self, texts: Sequence[str], gaps: Sequence[str]) -> bytes:
        if list(texts) == [unit.text for unit in self.units]:
            return self._package.write({})
        edits, new = defaultdict[str, list[Edit]](list), list(texts)
        for sheet in self._sheets:
            edits[sheet] += auto_height_marks(self._xmls[sheet])
        for table in self._tables:
            edits[table] += self._renamed_columns(table, new)
        for part, edit in self._string_edits(new):
            edits[part].append(edit)
        changed = {name: self._xmls[name].write(own) for name, own in edits.items() if own}
        return self._package.write(changed)

    def _string_edits(self, strings: list[str]) -> Iterator[tuple[str, Edit]]:
        """Yield each edit with its part. A cell that needs a string of its own gets a new one."""
        wanted = defaultdict[int | None, set[str]](set)
        for text, string in zip(self._texts, strings, strict=True):
            wanted[text.shared].add(string)
        replaced, added = dict[int, str](), dict[str, int]()
        for text, string in zip(self._texts, strings, strict=True):
            if string == text.string.xml:
                continue
            if text.shared is None:
                yield text.part, self._content_edit(text.part, text.element, string)
            elif len(wanted[text.shared]) == 1:
                replaced[text.shared] = string
            else:
                index = added.setdefault(string, len(self._shared) + len(added))
                yield text.part, self._content_edit(text.part, text.element, str(index))
        part = self._shared_part
        for index, string in replaced.items():
            yield part, self._content_edit(part, self._shared[index], string)
        if added:
            yield from ((part, edit) for edit in self._appending_edits(list(added)))

    def _root(self, name: str) -> Element:
        if name not in self._xmls:
            self._xmls[name] = Xml(self._package.part(name), _EveryTag())
        return self._xmls[name].elements[0]

    def _read_sheet(self, name: str, title: str) -> None:
        sheet, package = self._root(name), self._package
        tables = package.owned(name, "table")
        self._tables |= dict.fromkeys(tables, title)
        self._layout.add_sheet(name, sheet, list(map(self._root, tables)))
        constants = list[Cell]()
        for position, element in cells_of(sheet):
            if found := self._string_of(name, element):
                string, holder, index = found
                cell = Cell(title, *position, string.text)
                self._texts.append(_StoredText(cell, string, name, holder, index))
                constants.append(cell)
            elif (number := element.child("v")) and not element.child("f"):
                constants.append(Cell(title, *position, number.text()))
            self._layout.add_cell(position, element, is_unit=bool(found))
        self._row_ids[title] = ids_of_rows(constants)
        for part in package.owned(name, "comments"):
            self._read_notes(part, title)

    def _read_notes(self, part: str, title: str) -> None:
        for note in sorted(descendants([self._root(part)], "commentList", "comment"), key=corners):
            if corners(note) and (holder := note.child("text")):
                position, string = corners(note)[0], String(self._xmls[part], holder)
                cell = Cell(title, *position, "")  # No formula reads a note.
                self._texts.append(_StoredText(cell, string, part, holder, is_note=True))
                self._layout.add_note(position)

    def _string_of(self, part: str, cell: Element) -> tuple[String, Element, int | None] | None:
        """Return a cell's string, the element that holds it, and its index if it is shared."""
        kind, inline, value = cell.attributes.get("t"), cell.child("is"), cell.child("v")
        if cell.child("f"):
            return None
        if kind == "inlineStr" and inline:
            string = String(self._xmls[part], inline)
            return (string, inline, None) if string.text else None
        if kind != "s" or not value:
            return None
        digits = value.text().strip()
        if not re.fullmatch(r"\d{1,9}", digits) or int(digits) >= len(self._strings):
            raise self._package.unreadable(f"{part} names a string that it lacks")
        string = self._strings[int(digits)]
        return (string, value, int(digits)) if string.text else None

    def _referenced_texts(self, main: str) -> Iterator[str]:
        """Yield the texts that formulas, lists of choices, filters and pivot tables depend on."""
        for name in self._package.owned(main, "pivotCacheDefinition"):
            fields = Xml(self._package.part(name), {"cacheField"}).elements
            yield from (field.attributes.get("name", "") for field in fields)
        waiting = [xml.elements[0] for name, xml in self._xmls.items() if name != self._shared_part]
        while waiting:
            element = waiting.pop()
            waiting += (child for child in element.content if isinstance(child, Element))
            if element.tag == "formula1" and element.text().startswith('"'):
                yield from element.text().strip('"').split(",")
            elif element.tag in _FORMULAS:
                yield from texts_referenced_by(element.text())
            elif element.tag in ("filter", "tableColumn"):
                yield element.attributes.get("val") or element.attributes.get("totalsRowLabel", "")

    def _renamed_columns(self, table: str, texts: list[str]) -> Iterator[Edit]:
        """Give a table's columns the titles in its header, or Excel would call the file damaged.

        Titles must be unique, so a repeated one gets its column's number, in `texts` too.
        """
        xml, root = self._xmls[table], self._root(table)
        if not corners(root) or root.attributes.get("headerRowCount") == "0":
            return
        row, first = corners(root)[0]
        columns = descendants([root], "tableColumns", "tableColumn")
        taken = {column.attributes.get("name", "").casefold() for column in columns}
        for number, column in enumerate(columns, first):
            index = self._indices.get((self._tables[table], row, number))
            if index is None or texts[index] == self._texts[index].string.xml:
                continue
            taken.discard(column.attributes.get("name", "").casefold())
            title = text_of(texts[index])
            while title.casefold() in taken:
                title += f" {number}"
                texts[index] = plain_string(title)
            taken.add(title.casefold())
            yield attribute_edit(xml, column, {"name": as_attribute(title)})

    @cached_property
    def _indices(self) -> dict[tuple[str, int, int], int]:
        return {text.cell[:3]: index for index, text in enumerate(self._texts) if not text.is_note}

    def _content_edit(self, part: str, element: Element, content: str) -> Edit:
        xml = self._xmls[part]
        return *xml.outer(element), with_prefix(content, prefix_of(element)).join(xml.tags(element))

    def _appending_edits(self, strings: list[str]) -> Iterator[Edit]:
        xml, root = self._xmls[self._shared_part], self._root(self._shared_part)
        if "uniqueCount" in root.attributes:
            yield attribute_edit(xml, root, {"uniqueCount": str(len(self._shared) + len(strings))})
        _, end = xml.outer(self._shared[-1])
        yield end, end, with_prefix("".join(f"<si>{s}</si>" for s in strings), prefix_of(root))


class _EveryTag:
    """A set of tags that makes `Xml` keep every element."""

    def __contains__(self, tag: object) -> bool:
        return True
