"""Preparing the markup of an OpenDocument part for its translation.

The language is set, slides' boxes shrink their text to fit, and repeated cells are written out.
Preparing a part a second time changes nothing.
"""

import re
from collections.abc import Iterator

from nmt_cli.corpus.formats.xml_elements import Element
from nmt_cli.documents.formats import MAX_TEXT_BYTES, check_size
from nmt_cli.documents.formats.archives.container import Archive
from nmt_cli.documents.formats.archives.direction import directions
from nmt_cli.documents.formats.archives.elements import attribute_edit, children
from nmt_cli.documents.languages import in_full, is_like
from nmt_cli.documents.segments import Source
from nmt_cli.documents.text import Xml, with_attributes
from nmt_cli.text.words import Edit

MAX_REPEATED_CELLS = 100_000
_SHRINKING = {
    "style:shrink-to-fit": "true",
    "draw:auto-grow-height": "false",
    "draw:fit-to-size": "false",
}
# An expanded cell loses these attributes. A `string-value` would hide its translated paragraphs.
_CELL_ATTRIBUTES = re.compile(
    r"""\s(?:table:number-columns-repeated|office:string-value)=(?:"[^"]*"|'[^']*')"""
)


def prepared(archive: Archive, part: Source) -> bytes:
    xml = Xml(part, {"style", "default-style", "page", "spreadsheet"})
    styles = [element for element in xml.elements if element.tag.endswith("style")]
    slides = [element for element in xml.elements if element.name == "draw:page"]
    books = [element for element in xml.elements if element.tag == "spreadsheet"]
    edits = [*_language_edits(xml, styles, part), *_shrink_to_fit_edits(xml, styles, slides)]
    edits += _expanded_cells(xml, books, archive)
    return xml.write(edits) if edits else part.content


def repeats(element: Element, what: str) -> int:
    """Return how many "rows" or "columns" an element stands for."""
    count = element.attributes.get(f"table:number-{what}-repeated", "")
    return int(count) if re.fullmatch(r"\d{1,18}", count) else 1


def _language_edits(xml: Xml, styles: list[Element], part: Source) -> Iterator[Edit]:
    """Give the styles of the source language the target language and its writing direction."""
    if not part.language:
        return
    full = in_full(part.language)
    was_rtl, is_rtl = directions(part)
    names = "fo:language", "fo:country"
    if is_rtl:
        names = "style:language-complex", "style:country-complex"
    elif full.language in ("zh", "ja", "ko"):
        names = "style:language-asian", "style:country-asian"
    language = dict(zip(names, (full.language or "", full.territory or "none"), strict=True))
    for style in styles:
        is_default = style.tag == "default-style"
        for properties in style.children("text-properties"):
            if is_default or is_like(
                properties.attributes.get(names[0], ""), part.languages.source
            ):
                yield attribute_edit(xml, properties, language)
        for properties in style.children("paragraph-properties") if was_rtl != is_rtl else ():
            if is_default or "style:writing-mode" in properties.attributes:
                direction = {"style:writing-mode": "rl-tb" if is_rtl else "lr-tb"}
                yield attribute_edit(xml, properties, direction)


def _shrink_to_fit_edits(xml: Xml, styles: list[Element], slides: list[Element]) -> Iterator[Edit]:
    """Make each text box shrink its text instead of growing. The viewer works out the scale."""
    names = {name for slide in slides for name in _styles_of_boxes(slide)}
    for style in styles:
        if style.attributes.get("style:name") not in names:
            continue
        if not (properties := style.child("graphic-properties")):
            opening, closing = xml.tags(style)
            new = with_attributes("<style:graphic-properties/>", _SHRINKING)
            yield *xml.start_tag(style), opening + new + ("" if style.content else closing)
        elif properties.attributes.get("draw:auto-grow-width") != "true":
            yield attribute_edit(xml, properties, _SHRINKING)


def _styles_of_boxes(group: Element) -> Iterator[str]:
    for shape in children(group):
        if shape.name == "draw:g":
            yield from _styles_of_boxes(shape)
        elif shape.children("text-box", "p", "list") and shape.text().strip():
            attribute = shape.attributes.get
            yield attribute("presentation:style-name") or attribute("draw:style-name", "")


def _expanded_cells(xml: Xml, books: list[Element], archive: Archive) -> list[Edit]:
    """Write out the cells with text that repeat along a row, as only some may be translated."""
    cells = [cell for book in books for cell in _cells_to_expand(book)]
    if sum(repeats(cell, "columns") - 1 for cell in cells) > MAX_REPEATED_CELLS:
        raise archive.over_limit(MAX_REPEATED_CELLS, "repeated cells with text")
    size = sum(len(xml.raw(cell)) * repeats(cell, "columns") for cell in cells)
    check_size(archive.source.path, size, MAX_TEXT_BYTES)
    edits = list[Edit]()
    for cell in cells:
        start, end = xml.outer(cell)
        _, middle = xml.start_tag(cell)
        one = _CELL_ATTRIBUTES.sub("", xml.cut(start, middle)) + xml.cut(middle, end)
        edits.append((start, end, one * repeats(cell, "columns")))
    return edits


def _cells_to_expand(element: Element) -> Iterator[Element]:
    """Yield the cells with text that repeat, or that have that text in an attribute too."""
    for child in children(element):
        needs_expanding = repeats(child, "columns") > 1 or "office:string-value" in child.attributes
        if not child.tag.endswith("table-cell"):
            yield from _cells_to_expand(child)
        elif needs_expanding and child.child("p") and not is_computed(child):
            yield child


def is_computed(cell: Element) -> bool:
    """Tell whether a cell's paragraphs only show a number, a date or a formula's result."""
    kind = cell.attributes.get("office:value-type", "string")
    return kind != "string" or "table:formula" in cell.attributes
