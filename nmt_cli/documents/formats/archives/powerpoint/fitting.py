"""Shrinking a slide's text where its translation no longer fits its box.

PowerPoint shows the scale that is stored, and works out a new one only when someone edits the text.
So the scale is estimated here, from a letter's usual width. Lengths are in points.
"""

import re
import unicodedata
from math import ceil
from typing import NamedTuple

from nmt_cli.corpus.formats.xml_elements import Element
from nmt_cli.documents.formats.archives.elements import children, descendants, prefix_of
from nmt_cli.documents.formats.archives.office import Package
from nmt_cli.documents.segments import Source
from nmt_cli.documents.text import Xml
from nmt_cli.text.words import Edit

_EMU = 12_700  # A point has this many of the units in which shapes are measured.
_LETTER_WIDTH = 0.52  # These three are shares of the font's size.
_LINE_HEIGHT = 1.2
_PARAGRAPH_GAP = 0.2
_SCALES = range(100, 20, -5)  # These are per cents. PowerPoint goes no lower than 25.
_INSETS = {"lIns": 91_440, "rIns": 91_440, "tIns": 45_720, "bIns": 45_720}  # These are defaults.
_AUTOFITS = ("noAutofit", "normAutofit", "spAutoFit")


class _Paragraph(NamedTuple):
    text: str
    size: float
    indent: float


class _Box(NamedTuple):
    width: float
    height: float
    wraps: bool


class _Template(NamedTuple):
    """The placeholders and the text styles of a layout or a master."""

    by_index: dict[str, Element]
    by_kind: dict[str, Element]
    styles: list[Element]


class Fitter:
    def __init__(self, package: Package) -> None:
        self._package = package
        self._templates = {"": _Template({}, {}, [])}  # This one stands for a missing part.

    def fitted(self, name: str, old: Source, new: Source) -> bytes:
        """Return the translation of a slide, with a scale for each shape that needs one."""
        layout_name = self._first(name, "slideLayout")
        layout = self._template(layout_name)
        master = self._template(self._first(layout_name, "slideMaster"))
        xml, edits = Xml(new, {"sp"}), list[Edit]()
        for before, after in zip(Xml(old, {"sp"}).elements, xml.elements, strict=False):
            body = _find(after, "txBody", "bodyPr")
            if body and before.text() != after.text():
                scale = _scale(before, after, _inherited(after, layout, master))
                edits += [_with_scale(xml, body, scale)] if scale else []
        return xml.write(edits)

    def _first(self, part: str, kind: str) -> str:
        return next(iter(self._package.related(part, kind)), "")

    def _template(self, name: str) -> _Template:
        if name not in self._templates:
            template = _Template({}, {}, [])
            for element in Xml(self._package.part(name), {"sp", "txStyles"}).elements:
                if element.tag == "txStyles":
                    template.styles[:] = [element]
                elif placeholder := _placeholder(element):
                    index, kind = placeholder
                    template.by_index.setdefault(index, element)
                    template.by_kind.setdefault(kind, element)
            self._templates[name] = template
        return self._templates[name]


def _inherited(shape: Element, layout: _Template, master: _Template) -> list[Element]:
    """Return what a placeholder inherits from: the layout, the master, and the master's style."""
    if not (placeholder := _placeholder(shape)):
        return []
    index, kind = placeholder
    shapes = filter(None, (layout.by_index.get(index), master.by_kind.get(kind)))
    return [*shapes, *descendants(master.styles, f"{kind}Style")]


def _placeholder(shape: Element) -> tuple[str, str] | None:
    """Return a placeholder's index in its layout, and its kind in the master."""
    if not (found := _find(shape, "nvSpPr", "nvPr", "ph")):
        return None
    kind = found.attributes.get("type", "body")
    kind = {"ctrTitle": "title", "subTitle": "body", "obj": "body"}.get(kind, kind)
    return found.attributes.get("idx", "0"), kind


def _scale(before: Element, after: Element, inherited: list[Element]) -> int | None:
    """Return a smaller scale in per cent, if the new text needs more room than there is."""
    shapes = [before, *inherited]
    if not (box := _box(shapes)):
        return None
    autofits = descendants(shapes, "txBody", "bodyPr", "normAutofit")
    stored = _number(autofits, "fontScale", 100_000) / 1000
    old_width, old_height = _extent(_paragraphs(before, inherited), box, stored)
    paragraphs = _paragraphs(after, inherited)
    # Text may take the room that its source took, even if that is more than the box has.
    for scale in (stored, *(each for each in _SCALES if each < stored)):
        width, height = _extent(paragraphs, box, scale)
        if width <= max(box.width, old_width) and height <= max(box.height, old_height):
            break
    return None if scale == stored else int(scale)


def _box(shapes: list[Element]) -> _Box | None:
    extents = descendants(shapes, "spPr", "xfrm", "ext")
    bodies = descendants(shapes, "txBody", "bodyPr")
    left, right, top, bottom = (_number(bodies, *inset) for inset in _INSETS.items())
    width = (_number(extents, "cx", 0) - left - right) / _EMU
    height = (_number(extents, "cy", 0) - top - bottom) / _EMU
    if _attribute(bodies, "vert") not in ("", "horz"):
        width, height = height, width
    return _Box(width, height, _attribute(bodies, "wrap") != "none") if width > 0 else None


def _paragraphs(shape: Element, inherited: list[Element]) -> list[_Paragraph]:
    styles = [_find(each, "txBody", "lstStyle") or each for each in (shape, *inherited)]
    found = []
    for paragraph in descendants([shape], "txBody", "p"):
        own = paragraph.children("pPr")
        levels = own + descendants(styles, f"lvl{_number(own, 'lvl', 0) + 1}pPr")
        fonts = descendants(paragraph.children("r"), "rPr") + descendants(levels, "defRPr")
        texts = ("\n" if each.tag == "br" else each.text() for each in children(paragraph))
        size, indent = _number(fonts, "sz", 1800) / 100, _number(levels, "marL", 0) / _EMU
        found.append(_Paragraph("".join(texts), size, indent))
    return found


def _extent(paragraphs: list[_Paragraph], box: _Box, scale: float) -> tuple[float, float]:
    """Return the width of the widest thing that cannot wrap, and the height of all the lines."""
    widest = height = 0.0
    for text, size, indent in paragraphs:
        em = max(size * scale / 100, 1)
        room = max(box.width - indent, em)
        for line in text.split("\n"):
            words = [_width(word) * em for word in (_words(line) if box.wraps else [line])]
            widest = max(widest, indent + max(words, default=0))
            height += _LINE_HEIGHT * em * (_line_count(words, room) if box.wraps else 1)
        height += _PARAGRAPH_GAP * em
    return widest, height


def _words(line: str) -> list[str]:
    """Cut a line wherever it may wrap, which is after any Chinese or Japanese character too."""
    return re.findall(r"[^\s\u2e80-\u9fff-]+[\s-]?|.", line)


def _width(word: str) -> float:
    return sum(1 if unicodedata.east_asian_width(c) in "WF" else _LETTER_WIDTH for c in word)


def _line_count(words: list[float], room: float) -> int:
    count, used = 1, 0.0
    for word in words:
        if used and used + word > room:
            count += 1
            used = 0
        count += ceil(word / room) - 1  # A word that is too long is cut.
        used += word
    return count


def _with_scale(xml: Xml, body: Element, scale: int) -> Edit:
    autofit = f'<{prefix_of(body)}normAutofit fontScale="{scale * 1000}"/>'
    # The schema puts it after a warp, and before the other children.
    first = map(xml.raw, body.children("prstTxWarp"))
    last = (xml.raw(each) for each in children(body) if each.tag not in ("prstTxWarp", *_AUTOFITS))
    opening, closing = xml.tags(body)
    return *xml.outer(body), "".join([opening, *first, autofit, *last, closing])


def _find(element: Element, *path: str) -> Element | None:
    return next(iter(descendants([element], *path)), None)


def _attribute(elements: list[Element], name: str) -> str:
    """Return an attribute's value from the first element that has it."""
    return next((each.attributes[name] for each in elements if name in each.attributes), "")


def _number(elements: list[Element], name: str, default: int) -> int:
    value = _attribute(elements, name)
    return int(value) if re.fullmatch(r"-?\d{1,15}", value) else default
