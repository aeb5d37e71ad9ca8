"""Word's .docx: the body, headers, footers, notes and comments."""

import re
from collections.abc import Iterator

from nmt_cli.corpus.formats.xml_elements import Element
from nmt_cli.documents.formats.archives.container import ArchiveDocument
from nmt_cli.documents.formats.archives.direction import (
    as_right_to_left,
    directions,
    word_part_with_direction,
)
from nmt_cli.documents.formats.archives.elements import children, prefix_of
from nmt_cli.documents.formats.archives.office import Links, Package, digest_of_all, layout_of
from nmt_cli.documents.formats.archives.runs import Paragraphs, formatted
from nmt_cli.documents.languages import in_full, is_right_to_left
from nmt_cli.documents.segments import Source, Translate
from nmt_cli.documents.text import Xml
from nmt_cli.text.markup import escape
from nmt_cli.text.pieces import Code, Piece, Role, is_balanced, shown

_PARTS = re.compile(r"word/(document|header|footer|footnotes|endnotes|comments)\d*\.xml")
_ASSETS = r"word/(media/.*|embeddings/.*|charts/[^/]*|styles\.xml|numbering\.xml)"
_CONTAINER = re.compile("hyperlink|ins|moveTo|smartTag|customXml|dir|bdo|sdt|sdtContent")
_PROPERTIES = ("smartTagPr", "customXmlPr", "sdtPr", "sdtEndPr")  # They start a container.
_STALE = ("proofErr", "lastRenderedPageBreak", "softHyphen")  # They are about the source's words.
_BREAKS = {"tab": Role.BLOCK, "ptab": Role.BLOCK, "br": Role.BREAK, "cr": Role.BREAK}
_RANGE = re.compile("(bookmark|commentRange|perm)(Start|End)")


class Document(ArchiveDocument):
    def __init__(self, source: Source) -> None:
        package = Package(source)
        names = sorted(filter(_PARTS.fullmatch, package.files))
        if not any(name.startswith("word/document") for name in names):
            raise package.unreadable("it is an archive of something else")
        was_rtl, is_rtl = directions(source)
        # Change the source's markup before reading it, so that its gaps equal its translation's.
        if was_rtl != is_rtl and not source.known_texts:
            for name, part in package.parts(names).items():
                package.files[name] = word_part_with_direction(part, is_rtl)
        assets = package.digests(_ASSETS)
        parts = {
            name: _Part(part, Links(package, name, assets))
            for name, part in package.parts(names).items()
        }
        super().__init__(package, parts, digest_of_all(assets), layout_of)


class _Part(Paragraphs):
    """The body, a header, the footnotes or the like."""

    properties = ("pPr",)

    def __init__(self, source: Source, links: Links) -> None:
        xml = Xml(source, {"p"})
        root = [xml.elements[0], *xml.elements[0].ancestors()][-1] if xml.elements else None
        super().__init__(xml, links, prefix_of(root) if root else "")
        self._mark = _language_mark(source.language, self._prefix)
        was_rtl, self._is_rtl = directions(source)
        # These properties of a run are written anew.
        self._replaced = ("lang", "rtl") if was_rtl or self._is_rtl else ("lang",)
        part = "" if source.path.stem == "document" else f"{source.path.stem}, "
        for number, paragraph in enumerate(xml.elements, 1):
            self._add_paragraphs(paragraph, f"{part}paragraph {number}")

    def _read(self, paragraph: Element, translate: Translate, place: str) -> Iterator[Piece]:
        return self._with_fields(list(self._pieces(self._content(paragraph), translate, place)))

    def _pieces(self, elements: list[Element], translate: Translate, place: str) -> Iterator[Piece]:
        xml = self._xml
        for element in elements:
            inner = [child for child in children(element) if child.tag not in _PROPERTIES]
            if element.name == f"{self._prefix}r":
                yield from self._run_pieces(element, translate, place)
            elif inner and (_CONTAINER.fullmatch(element.tag) or self._is_link_field(element)):
                yield Code(Role.OPENS, xml.cut(element.start, inner[0].start), element.tag)
                yield from self._pieces(inner, translate, place)
                yield Code(Role.CLOSES, f"</{element.name}>", element.tag)
            elif edge := _RANGE.fullmatch(element.tag):
                name = edge[1] + element.attributes.get(f"{self._prefix}id", "")
                yield Code(
                    Role.OPENS if edge[2] == "Start" else Role.CLOSES, xml.raw(element), name
                )
            elif element.tag in ("fldSimple", "oMath"):
                yield Code(Role.WORD, xml.raw(element), shown=element.text())
            elif element.tag not in _STALE:  # It may be text that has been deleted.
                yield Code(Role.MARK, xml.raw(element))

    def _is_link_field(self, element: Element) -> bool:
        return "HYPERLINK" in element.attributes.get(f"{self._prefix}instr", "")

    def _run_pieces(self, run: Element, translate: Translate, place: str) -> Iterator[Piece]:
        xml, properties = self._xml, ""
        for child in children(run):
            if child.tag == "rPr":
                properties = "".join(
                    xml.raw(each) for each in children(child) if each.tag not in self._replaced
                )
            elif child.tag in ("t", "noBreakHyphen"):
                yield from formatted(properties, child.text() if child.tag == "t" else "-")
            elif child.tag in _BREAKS:
                yield Code(
                    _BREAKS[child.tag],
                    self._run(properties, xml.raw(child)),
                    shown="\t" if "tab" in child.tag else "\n",
                )
            elif child.tag not in _STALE:
                edits = list(self._inner_edits(child, translate, place))
                raw = self._run(properties, xml.cut(*xml.outer(child), edits))
                name = child.attributes.get(f"{self._prefix}fldCharType", "")
                yield Code(Role.MARK, raw, name, changed=bool(edits))

    def _with_fields(self, pieces: list[Piece]) -> Iterator[Piece]:
        """Make each field one code, as Word recomputes its text. Only a link's is translated."""
        start, depth, middle = 0, 0, 0
        for index, piece in enumerate(pieces):
            edge = piece.name if isinstance(piece, Code) else ""
            if edge == "begin" and (depth := depth + 1) == 1:
                yield from pieces[start:index]
                start = middle = index
            elif edge == "separate" and depth == 1:
                middle = index
            elif edge == "end" and depth and not (depth := depth - 1):
                instruction = self._runs(pieces[start : middle + 1], "")
                result = pieces[middle + 1 : index + 1]
                if not (is_balanced(pieces[start:middle]) and is_balanced(result)):
                    continue  # A tracked change starts or ends inside it, so it cannot move.
                if "HYPERLINK" in instruction:
                    yield Code(Role.OPENS, instruction, "hyperlink")
                    yield from result[:-1]
                    yield Code(Role.CLOSES, self._runs(result[-1:], ""), "hyperlink")
                else:
                    yield Code(Role.WORD, instruction + self._runs(result, ""), shown=shown(result))
                start = index + 1
        yield from pieces[start:]

    def _text_run(self, properties: str, text: str) -> str:
        w = self._prefix
        content = f'<{w}t xml:space="preserve">{escape(text)}</{w}t>'
        return self._run(self._marked(properties, text), content)

    def _run(self, properties: str, content: str) -> str:
        w = self._prefix
        return f"<{w}r>{properties and f'<{w}rPr>{properties}</{w}rPr>'}{content}</{w}r>"

    def _marked(self, properties: str, text: str) -> str:
        """Add a text's direction and language, in the places that the schema gives them."""
        if self._is_rtl:
            properties = as_right_to_left(properties, text, self._prefix)
        later = rf"<(?:{self._prefix}(?:eastAsianLayout|specVanish|oMath|rPrChange)\b|w14:)|\Z"
        return re.sub(later, lambda found: self._mark + found[0], properties, count=1)


def _language_mark(language: str, w: str) -> str:
    if not language:
        return ""
    full = in_full(language)
    kind = "eastAsia" if full.language in ("zh", "ja", "ko") else "val"
    kind = "bidi" if is_right_to_left(language) else kind
    return f'<{w}lang {w}{kind}="{full.language}-{full.territory}"/>'
