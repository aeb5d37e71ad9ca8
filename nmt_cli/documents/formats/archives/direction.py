"""Giving Word's and PowerPoint's paragraphs the target language's writing direction."""

import re
import unicodedata
from collections.abc import Iterator

from nmt_cli.corpus.formats.xml_elements import Element
from nmt_cli.documents.formats.archives.elements import attribute_edit
from nmt_cli.documents.languages import is_right_to_left, tag_of
from nmt_cli.documents.segments import Source
from nmt_cli.documents.text import Xml
from nmt_cli.text.words import Edit

# The schema puts these properties after a paragraph's `bidi`.
_AFTER_BIDI = re.compile(
    "adjustRightInd|snapToGrid|spacing|ind|contextualSpacing|mirrorIndents|suppressOverlap|jc|"
    "textDirection|textAlignment|textboxTightWrap|outlineLvl|divId|cnfStyle|rPr|sectPr|pPrChange"
)
_AFTER_RTL = "cs|em|lang|eastAsianLayout|specVanish|oMath|rPrChange"


def directions(source: Source) -> tuple[bool, bool]:
    """Tell whether the source language and the target language run from right to left."""
    if not source.language:
        return False, False
    before = tag_of(source.languages.source)
    return bool(before) and is_right_to_left(before), is_right_to_left(source.language)


def slide_with_direction(part: Source, right_to_left: bool) -> bytes:
    """Return a slide in which every paragraph states its direction."""
    xml, value = Xml(part, {"p"}), "1" if right_to_left else "0"

    def edit(paragraph: Element) -> Edit:
        if properties := paragraph.child("pPr"):
            return attribute_edit(xml, properties, {"rtl": value})
        new = f'<{paragraph.name}Pr rtl="{value}"/>'
        return _inserted(xml, paragraph, new, xml.inner(paragraph)[0])

    return xml.write(map(edit, xml.elements))


def word_part_with_direction(part: Source, right_to_left: bool) -> bytes:
    """Return a Word part in which every paragraph states its direction, to overrule its style."""
    xml = Xml(part, {"p"})
    if not xml.elements:
        return part.content
    root = [xml.elements[0], *xml.elements[0].ancestors()][-1]
    w = root.name.removesuffix(root.tag)
    bidi = f"<{w}bidi/>" if right_to_left else f'<{w}bidi {w}val="0"/>'

    def edits(element: Element) -> Iterator[Edit]:
        if element.name == f"{w}p":
            yield _with_bidi(xml, element, bidi, w)
        for child in element.content:
            if isinstance(child, Element):
                yield from edits(child)

    return xml.write(edit for paragraph in xml.elements for edit in edits(paragraph))


def as_right_to_left(properties: str, text: str, w: str) -> str:
    """Return a run's properties for a text in a right-to-left paragraph.

    Word takes such a run's weight, slant and size from other properties, so those are added.
    """
    classes = set(map(unicodedata.bidirectional, text))
    if "L" in classes and classes.isdisjoint(("R", "AL")):
        return properties
    for name in ("b", "i", "sz"):
        if f"<{w}{name}Cs" not in properties:
            own = rf"<{w}{name}((?: [^<>]*)?)/>"
            properties = re.sub(own, rf"\g<0><{w}{name}Cs\1/>", properties, count=1)
    later = rf"(?=<{w}(?:{_AFTER_RTL})\b|<w14:)|\Z"
    return re.sub(later, f"<{w}rtl/>", properties, count=1)


def _with_bidi(xml: Xml, paragraph: Element, bidi: str, w: str) -> Edit:
    if not (properties := paragraph.child("pPr")):
        return _inserted(xml, paragraph, f"<{w}pPr>{bidi}</{w}pPr>", xml.inner(paragraph)[0])
    if old := properties.child("bidi"):
        return *xml.outer(old), bidi
    children = (each for each in properties.content if isinstance(each, Element))
    later = (each.start for each in children if _AFTER_BIDI.fullmatch(each.tag))
    return _inserted(xml, properties, bidi, next(later, xml.inner(properties)[1]))


def _inserted(xml: Xml, parent: Element, child: str, at: int) -> Edit:
    """Insert a child at a position of its parent, which may be written as `<empty/>`."""
    if parent.content:
        return at, at, child
    opening, closing = xml.tags(parent)
    return *xml.outer(parent), opening + child + closing
