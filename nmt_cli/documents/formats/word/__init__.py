"""Word's .docx. Each paragraph is a segment, and what is not its usual formatting is a code."""

import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from copy import copy
from itertools import islice

from nmt_cli.corpus.formats.xml_elements import Element
from nmt_cli.documents import units
from nmt_cli.documents.formats import MAX_BYTES, MAX_TEXT_BYTES, check_size
from nmt_cli.documents.formats.office import Links, digest_of_assets, layout_of
from nmt_cli.documents.formats.templates import defused
from nmt_cli.documents.formats.word.direction import as_right_to_left, with_turned_paragraphs
from nmt_cli.documents.languages import in_full, is_right_to_left, tag_of
from nmt_cli.documents.segments import Recorder, Segment, Source, Translate, untranslated
from nmt_cli.documents.text import Xml
from nmt_cli.documents.units import LostEditError, SplicedDocument, Unit, digest
from nmt_cli.errors import NmtError
from nmt_cli.text.markup import escape
from nmt_cli.text.pieces import Code, Piece, Role, is_balanced, joined, shown
from nmt_cli.text.words import Edit

_PARTS = re.compile(r"word/(document|header|footer|footnotes|endnotes|comments)\d*\.xml")
_CONTAINER = re.compile("hyperlink|ins|moveTo|smartTag|customXml|dir|bdo|sdt|sdtContent")
_PROPERTIES = ("smartTagPr", "customXmlPr", "sdtPr", "sdtEndPr")  # They start a container.
_STALE = ("proofErr", "lastRenderedPageBreak", "softHyphen")  # They are about the source's words.
_BREAKS = {"tab": Role.BLOCK, "ptab": Role.BLOCK, "br": Role.BREAK, "cr": Role.BREAK}
_RANGE = re.compile("(bookmark|commentRange|perm)(Start|End)")
_FORMAT = "format"  # Codes of this name hold a run's properties.
_FORMAT_ENDS = Code(Role.CLOSES, "", _FORMAT)


class Document(units.Document):
    """Its gaps stand for the layout, in a form that is the same whichever program has saved it."""

    encoding = "utf-8"
    takes_new_gaps = False

    def __init__(self, source: Source) -> None:
        self._path, self._content, self._members = source.path, source.content, _unpacked(source)
        files = {info.filename: data for info, data in self._members}
        names = sorted(filter(_PARTS.fullmatch, files))
        self._turned = dict[str, bytes]()
        was_rtl, is_rtl = map(_is_right_to_left, source.languages)
        # A source is read as it will be written, so that its gaps are those of its translation.
        if source.language and was_rtl != is_rtl and not source.known_texts:
            for name in names:
                own = Source(source.path / name, files[name], source.languages)
                self._turned[name] = files[name] = with_turned_paragraphs(own, is_rtl)
        self._parts = {
            name: _Part(
                Source(source.path / name, files[name], source.languages), Links(name, files)
            )
            for name in names
        }
        if not any(name.startswith("word/document") for name in self._parts):
            raise NmtError(f"{source.path} is an archive, but not a Word file. Save it as .docx.")
        self.units = [unit for part in self._parts.values() for unit in part.units]
        self.gaps = [digest_of_assets(files)]
        for part in self._parts.values():
            first, *others = map(layout_of, part.gaps)
            self.gaps[-1:] = self.gaps[-1] + first, *others

    def write(self, texts: Sequence[str], gaps: Sequence[str]) -> bytes:
        new, remaining = dict(self._turned), iter(texts)
        for name, part in self._parts.items():
            own = list(islice(remaining, len(part.units)))
            if own != [unit.text for unit in part.units]:
                new[name] = part.write(own, part.gaps)
        if not new:
            return self._content
        with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
            for info, data in self._members:
                archive.writestr(copy(info), new.get(info.filename, data))
        return file.getvalue()


def _unpacked(source: Source) -> list[tuple[zipfile.ZipInfo, bytes]]:
    try:
        with zipfile.ZipFile(io.BytesIO(source.content)) as archive:
            members = archive.infolist()
            parsed = (info for info in members if _PARTS.fullmatch(info.filename))
            for infos, limit in ((members, MAX_BYTES), (parsed, MAX_TEXT_BYTES)):
                check_size(source.path, sum(info.file_size for info in infos), limit)
            if any(info.compress_type > zipfile.ZIP_DEFLATED for info in members):
                raise zipfile.BadZipFile("Word does not compress this way")
            # With a size, no more is inflated than the archive has stated.
            return [(info, archive.open(info).read(info.file_size + 1)) for info in members]
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
        raise NmtError(
            f"Cannot read {source.path} as a Word file ({error}). "
            "Save it again as .docx, without a password."
        ) from error


class _Part(SplicedDocument):
    """The body, a header, the footnotes or the like."""

    def __init__(self, source: Source, links: Links) -> None:
        self._xml, self._links, name = Xml(source, {"p"}), links, source.path.stem
        super().__init__(self._xml)
        paragraphs = self._xml.elements
        root = [paragraphs[0], *paragraphs[0].ancestors()][-1] if paragraphs else None
        self._w = root.name.removesuffix(root.tag) if root else ""  # This is the namespace prefix.
        self._mark = _language_mark(source.language, self._w)
        was_rtl, self._is_rtl = map(_is_right_to_left, source.languages)
        # These properties of a run are written anew.
        self._replaced = (
            ("lang", "rtl") if source.language and (was_rtl or self._is_rtl) else ("lang",)
        )
        part = "" if name == "document" else f"{name}, "
        for number, outer in enumerate(paragraphs, 1):
            for paragraph in self._paragraphs(outer):
                self._add_paragraph(paragraph, f"{part}paragraph {number}")

    def write(self, texts: Sequence[str], gaps: Sequence[str]) -> bytes:
        namespaces = set(re.findall(r"(?:<|xmlns:)(\w+)[:=]", self._xml.cut(0, self._xml.size)))
        if not set(re.findall(r"<(\w+):", "".join(texts))) <= namespaces:
            raise LostEditError("it has an object that the source lacks")
        edits = self._edits(texts, gaps)
        return self._xml.write(
            (a, b, self._links.by_id(new, self._xml.cut(a, b))) for a, b, new in edits
        )

    def _add_paragraph(self, paragraph: Element, place: str) -> None:
        start, recorder = _content(paragraph)[0].start, Recorder(untranslated)
        old = self._links.by_target(self._xml.cut(start, paragraph.end))

        def translated(translate: Translate) -> str:
            segment, usual = self._segment(paragraph, translate, place)
            if not segment.changed:
                return old
            return self._links.by_target(self._runs(defused(segment), usual))

        segment, usual = self._segment(paragraph, recorder, place)
        words = " ".join(" ".join(shown(each.source) for each in recorder.segments).split())
        runs = digest(layout_of(self._links.by_target(self._runs(segment.source, usual))))
        self._add(start, paragraph.end, Unit(place, runs, words, old, words, translated, runs))

    def _paragraphs(self, element: Element) -> Iterator[Element]:
        """Yield the outermost paragraphs in an element that have any content."""
        if element.name != f"{self._w}p":
            for child in _children(element):
                yield from self._paragraphs(child)
        elif _content(element):
            yield element

    def _segment(self, paragraph: Element, translate: Translate, place: str) -> tuple[Segment, str]:
        """Translate a paragraph, and return its usual run properties too."""
        pieces = list(self._with_fields(list(self._pieces(_content(paragraph), translate, place))))
        usual = _usual_format(pieces)
        return translate(_without_format(pieces, usual), place), usual

    def _text_boxes(self, element: Element, translate: Translate, place: str) -> Iterator[Edit]:
        for paragraph in self._paragraphs(element):
            segment, usual = self._segment(paragraph, translate, place)
            if segment.changed:
                yield (
                    _content(paragraph)[0].start,
                    paragraph.end,
                    self._runs(defused(segment), usual),
                )

    def _pieces(self, elements: list[Element], translate: Translate, place: str) -> Iterator[Piece]:
        xml = self._xml
        for element in elements:
            inner = [child for child in _children(element) if child.tag not in _PROPERTIES]
            if element.name == f"{self._w}r":
                yield from self._run_pieces(element, translate, place)
            elif inner and (_CONTAINER.fullmatch(element.tag) or self._is_link_field(element)):
                yield Code(Role.OPENS, xml.cut(element.start, inner[0].start), element.tag)
                yield from self._pieces(inner, translate, place)
                yield Code(Role.CLOSES, f"</{element.name}>", element.tag)
            elif edge := _RANGE.fullmatch(element.tag):
                name = edge[1] + element.attributes.get(f"{self._w}id", "")
                yield Code(
                    Role.OPENS if edge[2] == "Start" else Role.CLOSES, xml.raw(element), name
                )
            elif element.tag in ("fldSimple", "oMath"):
                yield Code(Role.WORD, xml.raw(element), shown=element.text())
            elif element.tag not in _STALE:  # It may be text that has been deleted.
                yield Code(Role.MARK, xml.raw(element))

    def _is_link_field(self, element: Element) -> bool:
        return "HYPERLINK" in element.attributes.get(f"{self._w}instr", "")

    def _run_pieces(self, run: Element, translate: Translate, place: str) -> Iterator[Piece]:
        xml, properties = self._xml, ""
        for child in _children(run):
            if child.tag == "rPr":
                properties = "".join(
                    xml.raw(each) for each in _children(child) if each.tag not in self._replaced
                )
            elif child.tag in ("t", "noBreakHyphen"):
                yield Code(Role.OPENS, properties, _FORMAT)
                yield child.text() if child.tag == "t" else "-"
                yield _FORMAT_ENDS
            elif child.tag in _BREAKS:
                yield Code(
                    _BREAKS[child.tag],
                    self._run(properties, xml.raw(child)),
                    shown="\t" if "tab" in child.tag else "\n",
                )
            elif child.tag not in _STALE:
                edits = list(self._text_boxes(child, translate, place))
                raw = self._run(properties, xml.cut(*xml.outer(child), edits))
                name = child.attributes.get(f"{self._w}fldCharType", "")
                yield Code(Role.MARK, raw, name, changed=bool(edits))

    def _with_fields(self, pieces: list[Piece]) -> Iterator[Piece]:
        """A field is a word, as Word writes its text anew. A link's text is translated."""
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

    def _runs(self, pieces: list[Piece], usual: str) -> str:
        runs, properties, w = [], usual, self._w
        for piece in joined(pieces):
            if isinstance(piece, str):
                text = f'<{w}t xml:space="preserve">{escape(piece)}</{w}t>'
                runs.append(self._run(self._marked(properties, piece), text))
            elif piece.name == _FORMAT:
                properties = piece.text if piece.role is Role.OPENS else usual
            else:
                runs.append(piece.text)
        return "".join(runs)

    def _run(self, properties: str, content: str) -> str:
        w = self._w
        return f"<{w}r>{properties and f'<{w}rPr>{properties}</{w}rPr>'}{content}</{w}r>"

    def _marked(self, properties: str, text: str) -> str:
        """Add a text's direction and language, in the places that the schema gives them."""
        if self._is_rtl:
            properties = as_right_to_left(properties, text, self._w)
        later = rf"<(?:{self._w}(?:eastAsianLayout|specVanish|oMath|rPrChange)\b|w14:)|\Z"
        return re.sub(later, lambda found: self._mark + found[0], properties, count=1)


def _children(element: Element) -> list[Element]:
    return [part for part in element.content if isinstance(part, Element)]


def _content(paragraph: Element) -> list[Element]:
    return [child for child in _children(paragraph) if child.tag != "pPr"]


def _usual_format(pieces: list[Piece]) -> str:
    """Return the run properties that most characters have, apart from those in links."""
    counts, properties, is_link = Counter[str](), "", False
    for piece in pieces:
        if isinstance(piece, str):
            counts[properties] += 0 if is_link else len(piece)
        elif piece.name == _FORMAT:
            properties = piece.text
        elif piece.name == "hyperlink":
            is_link = piece.role is Role.OPENS
    return max(counts, key=counts.__getitem__, default="")


def _without_format(pieces: list[Piece], usual: str) -> list[Piece]:
    """Drop the usual format's codes, and join neighbours that look alike, as Word cuts runs."""
    kept, properties = list[Piece](), usual
    for piece in pieces:
        if isinstance(piece, str) or piece.name != _FORMAT:
            kept.append(piece)
        elif piece.role is Role.CLOSES:
            if properties != usual:
                kept.append(piece)
        else:
            is_same, properties = piece.text == properties, piece.text
            if is_same and kept[-1:] == [_FORMAT_ENDS]:
                kept.pop()
            elif properties != usual:
                kept.append(piece)
    return kept


def _is_right_to_left(code: str) -> bool:
    return bool(tag_of(code)) and is_right_to_left(tag_of(code))


def _language_mark(language: str, w: str) -> str:
    if not language:
        return ""
    full = in_full(language)
    kind = "eastAsia" if full.language in ("zh", "ja", "ko") else "val"
    kind = "bidi" if is_right_to_left(language) else kind
    return f'<{w}lang {w}{kind}="{full.language}-{full.territory}"/>'
