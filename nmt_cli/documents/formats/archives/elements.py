"""Finding and editing the elements of a part."""

from collections.abc import Iterable

from nmt_cli.corpus.formats.xml_elements import Element
from nmt_cli.documents.text import Xml, with_attributes
from nmt_cli.text.words import Edit


def children(element: Element) -> list[Element]:
    return [part for part in element.content if isinstance(part, Element)]


def descendants(elements: Iterable[Element], *path: str) -> list[Element]:
    """Return what lies at the end of a path from each of the elements."""
    for tag in path:
        elements = [child for element in elements for child in element.children(tag)]
    return list(elements)


def prefix_of(element: Element) -> str:
    return element.name.removesuffix(element.tag)


def attribute_edit(xml: Xml, element: Element, values: dict[str, str]) -> Edit:
    """Set or add attributes of an element. The values are already escaped."""
    span = xml.start_tag(element)
    return *span, with_attributes(xml.cut(*span), values)
