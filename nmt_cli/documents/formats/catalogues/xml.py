"""The members of a catalogue that is written in XML."""

import re
from collections.abc import Container, Hashable, Iterable, Sequence

from nmt_cli.corpus.formats.xml_elements import Element
from nmt_cli.documents.formats.catalogues.keyed import Catalogue, Member
from nmt_cli.documents.segments import Source
from nmt_cli.documents.text import Xml, attributes_of, with_attributes
from nmt_cli.documents.units import LostEditError, Unit

_DECLARATION = re.compile(r"<\?xml\s[^>]*+>")


class XmlCatalogue(Catalogue):
    comment = re.compile("(<!--.*?-->)", re.DOTALL)

    def __init__(self, source: Source, tags: Container[str]) -> None:
        """Only the elements with these tags, and those inside them, have their text."""
        self._xml = Xml(source, tags, whole=True)
        self._top = self._xml.elements[0]
        super().__init__(source, self._xml)

    def write(self, texts: Sequence[str], gaps: Sequence[str]) -> bytes:
        tops = self._top, (self._earlier or self)._top
        if len({top.attributes.get("version", "")[:1] for top in tops} - {""}) > 1:
            raise LostEditError("it is in another version of its format than the source")
        return super().write(texts, gaps)

    def _set_top(self, top: Member) -> None:
        """Make the root from the outermost element. The source's declaration always stays."""
        declaration = _DECLARATION.match(self._xml.cut(0, top.start))
        start = declaration.end() if declaration else 0
        top.key = "root"
        children = self._with_comments([top], start, self._xml.size)
        self._set_root(Member("", start, children[-1].end, "", children=children))

    def _branch(
        self,
        key: Hashable,
        element: Element,
        children: Iterable[Member],
        is_indivisible: bool = False,
    ) -> Member:
        member = self._leaf(key, element, None)
        start, end = self._xml.inner(element)
        member.children, member.is_indivisible = (
            self._with_comments(children, start, end),
            is_indivisible,
        )
        if start < end:
            member.closing = self._xml.cut(
                member.children[-1].end if member.children else start, member.end
            )
        return member

    def _leaf(self, key: Hashable, element: Element, unit: Unit | None) -> Member:
        """Make the member whose unit is the element's content."""
        return Member(key, *self._xml.outer(element), *self._xml.tags(element), unit)

    def _verbatim(self, element: Element, key: Hashable = None) -> Member:
        """Make the member of an element that is not translated."""
        name = element.attributes.get("name") or element.attributes.get("id")
        return Member(key or (element.tag, name), *self._xml.outer(element), self._xml.raw(element))

    def _inner(self, element: Element | None) -> str:
        return self._xml.cut(*self._xml.inner(element)) if element else ""

    def _merged_opening(self, ours: Member, theirs: Member) -> str:
        """A start tag keeps the source's other attributes, as new units may need a namespace."""
        if not ours.closing or ours.opening.count("<") > 1:
            return theirs.opening
        own, known = attributes_of(ours.opening), attributes_of(theirs.opening)
        return with_attributes(theirs.opening, {k: v for k, v in own.items() if k not in known})


def elements_in(element: Element) -> list[Element]:
    return [part for part in element.content if isinstance(part, Element)]
