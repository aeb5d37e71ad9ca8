"""EPUB 2 and 3: the chapters, the tables of contents, the title and the language."""

import re
from functools import partial

from nmt_cli.corpus.formats.xml_elements import Element
from nmt_cli.documents.formats import html
from nmt_cli.documents.formats.archives.container import Archive, ArchiveDocument, resolved
from nmt_cli.documents.formats.archives.direction import directions
from nmt_cli.documents.formats.archives.elements import attribute_edit, children
from nmt_cli.documents.formats.archives.office import layout_of
from nmt_cli.documents.formats.templates import defused
from nmt_cli.documents.languages import is_like
from nmt_cli.documents.segments import Source, Translate
from nmt_cli.documents.text import Xml
from nmt_cli.documents.units import SplicedDocument, digest, running_text
from nmt_cli.errors import NmtError
from nmt_cli.text.markup import escape
from nmt_cli.text.pieces import written
from nmt_cli.text.words import Edit

_CHAPTER = "application/xhtml+xml"
_NCX = "application/x-dtbncx+xml"  # This is EPUB 2's table of contents.
# These algorithms only obscure embedded fonts, which are copied.
_FONT_ALGORITHMS = ("http://www.idpf.org/2008/embedding", "http://ns.adobe.com/pdf/enc#RC")
_CDATA = re.compile(
    rb"(?s)<(script|style)\b[^<>]*+(?<!/)>.*?(?:</\1|\Z)|<!--.*?(?:-->|\Z)"
    rb"|<!\[CDATA\[(?P<text>.*?)(?:\]\]>|\Z)"
)
_MODIFIED = re.compile(r'(?<="dcterms:modified">)[^<]*')  # An editor sets it with each save.


class Document(ArchiveDocument):
    def __init__(self, source: Source) -> None:
        archive = Archive(source)
        _check_not_encrypted(archive)
        roots = Xml(archive.part("META-INF/container.xml"), {"rootfile"}).elements
        package = resolved("", roots[0].attributes.get("full-path", "")) if roots else "a package"
        media_types = _contents(archive, package)
        label_parts = [package, *(name for name, kind in media_types.items() if kind == _NCX)]
        # Change the source's markup before reading it, so that its gaps equal its translation's.
        if source.language and not source.known_texts:
            for name, part in archive.parts(label_parts).items():
                archive.files[name] = _with_language(part)
        parts = dict[str, SplicedDocument]()
        for name, part in archive.parts([package, *media_types]).items():
            parts[name] = (
                _Labels(part) if name in label_parts else html.Document(_without_cdata(part))
            )
            parts[name].units = [u._replace(place=f"{name}, {u.place}") for u in parts[name].units]
        others = (data for name, data in archive.files.items() if data and name not in parts)
        assets = digest("".join(sorted(map(digest, others))))
        super().__init__(archive, parts, assets, lambda gap: _MODIFIED.sub("", layout_of(gap)))


class _Labels(SplicedDocument):
    """The package's title and description, or the entries of an NCX file."""

    def __init__(self, source: Source) -> None:
        super().__init__(xml := Xml(source, {"title", "description", "text"}))
        for element in xml.elements:
            is_author = element.parent and element.parent.tag == "docAuthor"
            if element.text().strip() and not is_author:
                start, end = xml.inner(element)
                old, place = xml.cut(start, end), f"line {element.line}"
                translate = partial(_translated, element, old, place)
                self._add(start, end, running_text(place, old, translate))


def _translated(element: Element, old: str, place: str, translate: Translate) -> str:
    segment = translate([element.text()], place)
    return written(defused(segment), escape) if segment.changed else old


def _without_cdata(chapter: Source) -> Source:
    """Escape the text of CDATA sections outside scripts and styles, as HTML has no such thing."""

    def as_text(found: re.Match[bytes]) -> bytes:
        if found["text"] is None:
            return found[0]
        return found["text"].replace(b"&", b"&amp;").replace(b"<", b"&lt;").replace(b">", b"&gt;")

    return chapter._replace(content=_CDATA.sub(as_text, chapter.content))


def _check_not_encrypted(archive: Archive) -> None:
    if (name := "META-INF/encryption.xml") in archive.files:
        methods = Xml(archive.part(name), {"EncryptionMethod"}).elements
        if any(each.attributes.get("Algorithm") not in _FONT_ALGORITHMS for each in methods):
            raise NmtError(f"{archive.source.path} is encrypted. Use a copy without DRM.")


def _contents(archive: Archive, package: str) -> dict[str, str]:
    """Return the media type of each chapter and table of contents by its name, in reading order."""
    elements = Xml(archive.part(package), {"item", "itemref"}).elements
    items = {each.attributes.get("id"): each.attributes for each in elements if each.tag == "item"}
    spine = [each.attributes.get("idref") for each in elements if each.tag == "itemref"]
    ordered = (items[key] for key in [*spine, *items] if key in items)
    media_types = {resolved(package, i.get("href", "")): i.get("media-type", "") for i in ordered}
    return {
        n: kind
        for n, kind in media_types.items()
        if kind in (_CHAPTER, _NCX) and n in archive.files
    }


def _with_language(part: Source) -> bytes:
    """Return the package or the NCX file with the target language, and its pages' direction."""
    xml, edits = Xml(part, {"package", "ncx"}), list[Edit]()
    was_rtl, is_rtl = directions(part)
    for root in xml.elements:
        metadata = [each for own in root.children("metadata") for each in children(own)]
        titles = [each for each in metadata if each.tag in ("title", "description")]
        for element in root, *titles:
            if "xml:lang" in element.attributes:
                edits.append(attribute_edit(xml, element, {"xml:lang": part.language}))
        languages = [each for each in metadata if each.tag == "language"]
        own = [each for each in languages if is_like(each.text().strip(), part.languages.source)]
        for element in (own or languages)[:1]:
            edits.append((*xml.outer(element), part.language.join(xml.tags(element))))
        if was_rtl != is_rtl and root.attributes.get("version", "").startswith("3"):
            progression = {"page-progression-direction": "rtl" if is_rtl else "ltr"}
            edits += (attribute_edit(xml, spine, progression) for spine in root.children("spine"))
    return xml.write(edits)
