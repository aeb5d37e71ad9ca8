"""OpenDocument's .odt, .odp and .ods. They differ only in what lies around their paragraphs."""

import re
from collections.abc import Iterator
from functools import cached_property

from nmt_cli.corpus.formats.xml_elements import Element
from nmt_cli.documents.formats.archives.container import Archive, ArchiveDocument
from nmt_cli.documents.formats.archives.elements import children
from nmt_cli.documents.formats.archives.opendocument.preparing import is_computed, prepared, repeats
from nmt_cli.documents.formats.archives.opendocument.styles import Styles, layout_of
from nmt_cli.documents.formats.archives.runs import Paragraphs, formatted
from nmt_cli.documents.formats.archives.sheets import (
    Cell,
    cells_to_translate,
    ids_of_rows,
    texts_referenced_by,
)
from nmt_cli.documents.segments import Source, Translate
from nmt_cli.documents.text import Xml
from nmt_cli.documents.units import digest
from nmt_cli.text.markup import escape
from nmt_cli.text.pieces import Code, Piece, Role

_SEPARATORS = {
    "text:s": (Role.SPACE, " "),
    "text:tab": (Role.BLOCK, "\t"),
    "text:line-break": (Role.BREAK, "\n"),
}
# These elements add no words to a sentence. Any other is a field, such as a date, and does.
_MARK = re.compile(r"(?!text:).*|text:(span|note|.*mark.*|change.*|ruby|number)")
_RANGE = re.compile("text:(?:bookmark|reference-mark)-(start|end)")
_BODIES = ("office:body", "office:master-styles")
_CELLS = ("table-cell", "covered-table-cell")
_ROW_GROUPS = ("table-header-rows", "table-rows", "table-row-group")


class Document(ArchiveDocument):
    def __init__(self, source: Source) -> None:
        archive = Archive(source)
        if b"encryption-data" in archive.files.get("META-INF/manifest.xml", b""):
            raise archive.unreadable("it is encrypted")
        names = ["content.xml", *{"styles.xml"} & archive.files.keys()]
        # Change the source's markup before reading it, so that its gaps equal its translation's.
        for name, part in archive.parts(names).items():
            archive.files[name] = prepared(archive, part)
        pictures = {
            name: "preview" if "TablePreview" in name else digest(data)  # A save redraws it.
            for name, data in archive.files.items()
            if name.startswith("Pictures/")
        }
        parts = {name: _Part(part, pictures) for name, part in archive.parts(names).items()}
        if not parts["content.xml"].body:
            raise archive.unreadable("it is an archive of something else")
        assets = "".join(part.styles.digest for part in parts.values())
        super().__init__(archive, parts, assets, layout_of)


class _Part(Paragraphs):
    """The body, or the pages' headers and footers."""

    tags = ("p", "h")

    def __init__(self, source: Source, pictures: dict[str, str]) -> None:
        xml = Xml(source, {"automatic-styles", "styles", "body", "master-styles"})
        self.styles = Styles(xml, pictures)
        super().__init__(xml, self.styles, "text:")
        self.body = next((e for e in xml.elements if e.name in _BODIES), None)
        for element in children(self.body) if self.body else ():
            if element.tag == "spreadsheet":
                self._add_sheets(source, element)
            elif element.tag == "presentation":
                for number, page in enumerate(element.children("page"), 1):
                    self._add_paragraphs(page, f"slide {number}")
            elif element.tag == "text":
                for number, child in enumerate(children(element), 1):
                    self._add_paragraphs(child, f"block {number}")
            elif element.tag == "master-page":
                for child in children(element):
                    if child.tag.startswith(("header", "footer")):
                        self._add_paragraphs(child, child.tag)

    @cached_property
    def gaps(self) -> list[str]:  # type: ignore[override]
        """Return the body's gaps, with a digest of each style in place of its name."""
        first, last = self._xml.outer(self.body) if self.body else (0, 0)
        bounds = [first, *self._bounds[1:], last]
        return [self.styles.by_target(gap) for gap in map(self._xml.cut, bounds[::2], bounds[1::2])]

    def _add_sheets(self, source: Source, book: Element) -> None:
        texts = list[tuple[Cell, Element, str]]()
        for sheet in book.children("table"):
            constants = list(_constant_cells(sheet))
            ids = ids_of_rows(cell for cell, _ in constants)
            texts += ((cell, e, ids[cell.row]) for cell, e in constants if not is_computed(e))
        chosen = cells_to_translate(source, [cell for cell, _, _ in texts], _referenced_texts(book))
        for cell, element, row_id in texts:
            self._add_paragraphs(element, cell.place, cell not in chosen, row_id)

    def _paragraphs(self, element: Element) -> Iterator[tuple[Element, int, int]]:
        """Tracked deletions stay, and so does a cell that shows a number or a formula's result."""
        if element.tag != "tracked-changes" and not (
            element.tag in _CELLS and is_computed(element)
        ):
            yield from super()._paragraphs(element)

    def _span(self, paragraph: Element) -> tuple[int, int] | None:
        return self._xml.inner(paragraph) if paragraph.content else None

    def _layout(self, xml: str) -> str:
        return layout_of(xml)

    def _read(self, paragraph: Element, translate: Translate, place: str) -> Iterator[Piece]:
        return self._pieces(paragraph, "", translate, place)

    def _pieces(
        self, element: Element, properties: str, translate: Translate, place: str
    ) -> Iterator[Piece]:
        """A run's properties are the start tags of the spans and the link around it."""
        xml = self._xml
        for child in element.content:
            if isinstance(child, str):
                yield from formatted(properties, re.sub(r"[ \t\n]+", " ", child))
            elif child.name in ("text:span", "text:a") and child.content:
                tag = self.styles.by_target(xml.cut(*xml.start_tag(child)))
                inner = properties if tag == "<text:span>" else properties + tag
                yield from self._pieces(child, inner, translate, place)
            elif child.name in _SEPARATORS:
                role, spelling = _SEPARATORS[child.name]
                yield Code(role, _wrapped(properties, xml.raw(child)), shown=spelling)
            elif edge := _RANGE.fullmatch(child.name):
                role = Role.OPENS if edge[1] == "start" else Role.CLOSES
                yield Code(role, xml.raw(child), child.attributes.get("text:name", ""))
            elif _MARK.fullmatch(child.name):
                edits = list(self._inner_edits(child, translate, place))
                raw = _wrapped(properties, xml.cut(*xml.outer(child), edits))
                yield Code(Role.MARK, raw, changed=bool(edits))
            elif child.tag != "soft-page-break":
                yield Code(Role.WORD, _wrapped(properties, xml.raw(child)), shown=child.text())

    def _text_run(self, properties: str, text: str) -> str:
        return _wrapped(properties, escape(text))


def _wrapped(start_tags: str, content: str) -> str:
    names = re.findall(r"<([\w:]+)", start_tags)
    return start_tags + content + "".join(f"</{name}>" for name in reversed(names))


def _constant_cells(sheet: Element) -> Iterator[tuple[Cell, Element]]:
    """Yield the cells that have content and no formula. Rows that repeat are yielded once."""
    title, row = sheet.attributes.get("table:name", ""), 1
    for element in _rows(sheet):
        column = 1
        for cell in element.children(*_CELLS):
            if cell.content and "table:formula" not in cell.attributes:
                text = " ".join(paragraph.text() for paragraph in cell.children("p"))
                yield Cell(title, row, column, text), cell
            column += repeats(cell, "columns")
        row += repeats(element, "rows")


def _rows(group: Element) -> Iterator[Element]:
    for child in group.children("table-row", *_ROW_GROUPS):
        yield from [child] if child.tag == "table-row" else _rows(child)


def _referenced_texts(element: Element) -> Iterator[str]:
    """Yield the texts that formulas, lists of choices, filters and pivot tables depend on."""
    attribute = element.attributes.get
    if formula := attribute("table:formula") or attribute("calcext:value"):
        yield from texts_referenced_by(formula)
    elif element.tag == "content-validation":
        yield from re.findall('"([^"]*)"', attribute("table:condition", ""))
    elif element.tag in ("filter-condition", "filter-set-item", "data-pilot-field"):
        yield attribute("table:value") or attribute("table:source-field-name", "")
    for child in children(element):
        yield from _referenced_texts(child)
