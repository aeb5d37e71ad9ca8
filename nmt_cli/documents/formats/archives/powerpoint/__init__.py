"""PowerPoint's .pptx: each slide with its tables and groups, and then its notes."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from nmt_cli.corpus.formats.xml_elements import Element
from nmt_cli.documents.formats.archives.container import ArchiveDocument
from nmt_cli.documents.formats.archives.direction import directions, slide_with_direction
from nmt_cli.documents.formats.archives.elements import descendants, prefix_of
from nmt_cli.documents.formats.archives.office import Links, Package, digest_of_all, layout_of
from nmt_cli.documents.formats.archives.powerpoint.fitting import Fitter
from nmt_cli.documents.formats.archives.runs import Paragraphs, formatted_lines
from nmt_cli.documents.languages import in_full
from nmt_cli.documents.segments import Source, Translate
from nmt_cli.documents.text import Xml, with_attributes
from nmt_cli.text.markup import escape
from nmt_cli.text.pieces import Code, Piece, Role

_ASSETS = (
    r"ppt/(presentation\.xml|(media|embeddings|charts|diagrams|comments|theme|slide(Layout|Master)s)"
    r"/[^/]+)"
)
# These attributes hold the language and the spelling check of the source's words.
_PROOFING = re.compile(r'\s(?:lang|altLang|dirty|err|smtClean)="[^"]*"')


class Document(ArchiveDocument):
    def __init__(self, source: Source) -> None:
        self._package = package = Package(source)
        self._slides = _slides(package)
        places = dict[str, str]()
        for number, slide in enumerate(self._slides, 1):
            places[slide] = f"slide {number}"
            places |= dict.fromkeys(package.related(slide, "notesSlide"), f"slide {number}, notes")
        was_rtl, is_rtl = directions(source)
        # Change the source's markup before reading it, so that its gaps equal its translation's.
        if was_rtl != is_rtl and not source.known_texts:
            for name, part in package.parts(places).items():
                package.files[name] = slide_with_direction(part, is_rtl)
        assets = package.digests(_ASSETS)
        known = assets | places  # A link may lead to a slide, whose name changes with each save.
        parts = {
            name: _Slide(part, Links(package, name, known), places[name])
            for name, part in package.parts(places).items()
        }
        layouts = (name for slide in self._slides for name in package.related(slide, "slideLayout"))
        design = digest_of_all(assets) + "".join(assets.get(name, "") for name in layouts)
        super().__init__(package, parts, design, layout_of)

    def write(self, texts: Sequence[str], gaps: Sequence[str]) -> bytes:
        changed, fitter = self._changed_parts(texts), Fitter(self._package)
        for name, old in self._package.parts(filter(changed.__contains__, self._slides)).items():
            changed[name] = fitter.fitted(name, old, old._replace(content=changed[name]))
        return self._package.write(changed)


def _slides(package: Package) -> list[str]:
    """Return the slides' names in the order in which they are shown."""
    main = package.main_part()
    lists = Xml(package.part(main), {"presentation"}).elements
    if not lists:
        raise package.unreadable("it is an archive of something else")
    return list(dict.fromkeys(package.targets(main, descendants(lists, "sldIdLst", "sldId"))))


class _Slide(Paragraphs):
    properties = ("pPr", "endParaRPr")

    def __init__(self, source: Source, links: Links, place: str) -> None:
        xml = Xml(source, {"p"})
        super().__init__(xml, links, prefix_of(xml.elements[0]) if xml.elements else "")
        full = source.language and in_full(source.language)
        self._language = {"lang": f"{full.language}-{full.territory}"} if full else {}
        for paragraph in xml.elements:
            self._add_paragraphs(paragraph, place)

    @cached_property
    def gaps(self) -> list[str]:  # type: ignore[override]
        """Return the gaps, with a digest of each link's or picture's target in place of its id."""
        return list(map(self._references.by_target, super().gaps))

    def _read(self, paragraph: Element, translate: Translate, place: str) -> Iterator[Piece]:
        for child in self._content(paragraph):
            if child.tag == "r":
                text = "".join(each.text() for each in child.children("t"))
                yield from formatted_lines(self._properties(child), text, self._text_run)
            elif child.tag == "br":
                yield Code(Role.BREAK, self._xml.raw(child), shown="\n")
            else:  # It is a field, such as the slide's number, or a formula.
                yield Code(Role.WORD, self._xml.raw(child), shown=child.text().strip())

    def _properties(self, run: Element) -> str:
        """Return a run's `rPr` element, in the same form whether or not it has children."""
        if not (properties := run.child("rPr")):
            return f"<{self._prefix}rPr></{self._prefix}rPr>"
        opening, closing = self._xml.tags(properties)
        return _PROOFING.sub("", opening) + self._xml.cut(*self._xml.inner(properties)) + closing

    def _text_run(self, properties: str, text: str) -> str:
        a = self._prefix
        opening, end, rest = properties.partition(">")
        marked = with_attributes(opening + end, self._language) + rest if properties else ""
        return f"<{a}r>{marked}<{a}t>{escape(text)}</{a}t></{a}r>"
