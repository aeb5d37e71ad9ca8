"""Word's .docx. Each paragraph is a segment, and what is not its usual formatting is a code."""

import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from copy import copy

from nmt_cli.corpus.formats.xml_elements import Element
from nmt_cli.documents.formats import MAX_BYTES, MAX_TEXT_BYTES, check_size
from nmt_cli.documents.languages import in_full, is_right_to_left
from nmt_cli.documents.segments import Source, Translate
from nmt_cli.documents.text import Edit, Xml
from nmt_cli.errors import NmtError
from nmt_cli.text.markup import escape
from nmt_cli.text.pieces import Code, Piece, Role, is_balanced, joined, shown

_PARTS = re.compile(r"word/(document|header|footer|footnotes|endnotes|comments)\d*\.xml")
_CONTAINER = re.compile("hyperlink|ins|moveTo|smartTag|customXml|dir|bdo|sdt|sdtContent")
_PROPERTIES = ("smartTagPr", "customXmlPr", "sdtPr", "sdtEndPr")  # A container's first children.
_STALE = ("proofErr", "lastRenderedPageBreak", "softHyphen")  # They are about the source's words.
_BREAKS = {"tab": Role.BLOCK, "ptab": Role.BLOCK, "br": Role.BREAK, "cr": Role.BREAK}
_RANGE = re.compile("(bookmark|commentRange|perm)(Start|End)")
_FORMAT = "format"  # The name of the codes that hold a run's properties.
_FORMAT_ENDS = Code(Role.CLOSES, "", _FORMAT)


class Document:
    def __init__(self, source: Source) -> None:
        self._content, self._members = source.content, _unpacked(source)
        self._parts: dict[str, _Part] = {}
        for info, data in self._members:
            if _PARTS.fullmatch(info.filename):
                part = Source(source.path / info.filename, data, source.languages)
                self._parts[info.filename] = _Part(part)
        if not any(name.startswith("word/document") for name in self._parts):
            raise NmtError(f"{source.path} is an archive, but not a Word file. Save it as .docx.")

    def write(self, translate: Translate) -> bytes:
        new = {name: data for name, part in self._parts.items() if (data := part.write(translate))}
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


class _Part:
    """The body, a header, the footnotes or the like."""

    def __init__(self, source: Source) -> None:
        self._xml, self._name = Xml(source, {"p"}), source.path.stem
        paragraphs = self._xml.elements
        root = [paragraphs[0], *paragraphs[0].ancestors()][-1] if paragraphs else None
        self._w = root.name.removesuffix(root.tag) if root else ""  # The namespace prefix.
        self._mark = _language_mark(source.language, self._w)

    def write(self, translate: Translate) -> bytes | None:
        """None if nothing has changed."""
        edits, part = list[Edit](), "" if self._name == "document" else f"{self._name}, "
        for number, paragraph in enumerate(self._xml.elements, 1):
            edits += self._edits(paragraph, translate, f"{part}paragraph {number}")
        return self._xml.write(edits) if edits else None

    def _edits(self, element: Element, translate: Translate, place: str) -> Iterator[Edit]:
        """For the paragraphs in it. A run may hold more of them, in a text box."""
        if element.name != f"{self._w}p":
            for child in _children(element):
                yield from self._edits(child, translate, place)
        elif content := [child for child in _children(element) if child.tag != "pPr"]:
            pieces = list(self._with_fields(list(self._pieces(content, translate, place))))
            usual = _usual_format(pieces)
            segment = translate(_without_format(pieces, usual), place)
            if segment.changed:
                yield content[0].start, element.end, self._runs(segment.target, usual)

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
            elif element.tag not in _STALE:  # Such as text that has been deleted.
                yield Code(Role.MARK, xml.raw(element))

    def _is_link_field(self, element: Element) -> bool:
        return "HYPERLINK" in element.attributes.get(f"{self._w}instr", "")

    def _run_pieces(self, run: Element, translate: Translate, place: str) -> Iterator[Piece]:
        xml, properties = self._xml, ""
        for child in _children(run):
            if child.tag == "rPr":
                properties = "".join(
                    xml.raw(each) for each in _children(child) if each.tag != "lang"
                )
            elif child.tag in ("t", "noBreakHyphen"):
                yield Code(Role.OPENS, properties, _FORMAT)
                yield child.text() if child.tag == "t" else "-"
                yield _FORMAT_ENDS
            elif child.tag in _BREAKS:
                yield Code(_BREAKS[child.tag], self._run(properties, xml.raw(child)), shown=" ")
            elif child.tag not in _STALE:
                edits = list(self._edits(child, translate, place))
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
                runs.append(self._run(self._marked(properties), text))
            elif piece.name == _FORMAT:
                properties = piece.text if piece.role is Role.OPENS else usual
            else:
                runs.append(piece.text)
        return "".join(runs)

    def _run(self, properties: str, content: str) -> str:
        w = self._w
        return f"<{w}r>{properties and f'<{w}rPr>{properties}</{w}rPr>'}{content}</{w}r>"

    def _marked(self, properties: str) -> str:
        """With the language, for the spelling checker. The schema fixes its place among them."""
        later = rf"<(?:{self._w}(?:eastAsianLayout|specVanish|oMath|rPrChange)\b|w14:)|\Z"
        return re.sub(later, lambda found: self._mark + found[0], properties, count=1)


def _children(element: Element) -> list[Element]:
    return [part for part in element.content if isinstance(part, Element)]


def _usual_format(pieces: list[Piece]) -> str:
    """The run properties that most characters have. Those in a link do not count."""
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
    """Word cuts runs wherever text was edited or checked. Neighbours that look alike become one."""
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


def _language_mark(language: str, w: str) -> str:
    if not language:
        return ""
    full = in_full(language)
    kind = "eastAsia" if full.language in ("zh", "ja", "ko") else "val"
    kind = "bidi" if is_right_to_left(language) else kind
    return f'<{w}lang {w}{kind}="{full.language}-{full.territory}"/>'
