"""Comparing Office files, and moving text between them. Each save renames and reorders much."""

import html
import posixpath
import re
from collections.abc import Mapping

from nmt_cli.documents.units import LostEditError, digest

_REFERENCE = re.compile(r'(?<=\s)(r:(?:id|embed|link)=")([^"]*)(?=")')
_NOTE = re.compile(r'(?:footnote|endnote|comment)Reference\s[^<>]*?id="[^"]*"')
_NOISE = re.compile(
    r"<\?xml[^>]*>|<w:(?:lang|proofErr|rsid|noProof|lastRenderedPageBreak|bookmarkEnd)\b[^<>]*/>"
    r'|<w:bookmarkStart [^<>]*"_GoBack"[^<>]*/>|<w:latentStyles.*?</w:latentStyles>'
    r'|\s(?:xmlns[\w:]*|mc:Ignorable|xml:space|w:rsid\w*|\w+:(?:para|text|anchor|edit)Id)="[^"]*"'
    r'|(?<=<w:bookmarkStart) w:id="[^"]*"',
    re.DOTALL,
)
_EMPTY = re.compile(r"<w:([rp]Pr)>(?:<w:rPr></w:rPr>)?</w:\1>|<w:[rp]Pr/>")
_ASSETS = re.compile(r"word/(media/.*|embeddings/.*|charts/[^/]*|styles\.xml|numbering\.xml)")


class Links:
    """A part's links and pictures. Their ids differ between files, but their targets do not."""

    def __init__(self, part: str, files: Mapping[str, bytes]) -> None:
        folder, name = posixpath.split(part)
        self._targets = dict[str, str]()  # The keys are the ids.
        listed = files.get(f"{folder}/_rels/{name}.rels", b"").decode(errors="replace")
        for tag in re.findall(r"<Relationship\s[^<>]*>", listed):
            values = {
                name: html.unescape(value) for name, value in re.findall(r'(\w+)="([^"]*)"', tag)
            }
            target = values.get("Target", "")
            inside = posixpath.normpath(posixpath.join(folder, target)).lstrip("/")
            self._targets[values.get("Id", "")] = f"#{digest(files.get(inside, target))}"
        self._ids = {target: key for key, target in self._targets.items()}

    def by_target(self, xml: str) -> str:
        """Put a digest of each link's target in place of its id."""
        return _REFERENCE.sub(lambda found: found[1] + self._targets.get(found[2], found[2]), xml)

    def by_id(self, xml: str, source: str) -> str:
        """Undo `by_target`, for the translation of `source`, which may come from another file."""
        own = {self._targets.get(key): key for _, key in _REFERENCE.findall(source)}

        def with_id(found: re.Match[str]) -> str:
            if found[2].startswith("#") and found[2] not in self._ids:
                raise LostEditError("it has a link or a picture that the source lacks")
            return found[1] + (own.get(found[2]) or self._ids.get(found[2], found[2]))

        if not set(_NOTE.findall(xml)) <= set(_NOTE.findall(source)):
            raise LostEditError("it has a note or a comment that the source lacks")
        return _REFERENCE.sub(with_id, xml)


def layout_of(xml: str) -> str:
    """Leave out what a program changes of its own accord when it saves a file."""
    xml = _NOISE.sub("", xml.replace("'", '"').replace(" />", "/>"))
    xml = re.sub(r"(?<![^>])\s+(?![^<])", "", _REFERENCE.sub(_without_plain_id, xml))
    return _EMPTY.sub("", xml)


def digest_of_assets(files: Mapping[str, bytes]) -> str:
    """Return one digest of the styles, pictures and charts."""
    assets = (
        layout_of(data.decode(errors="replace")) if name.endswith(".xml") else data
        for name, data in files.items()
        if _ASSETS.fullmatch(name)
    )
    return digest("".join(sorted(map(digest, assets))))


def _without_plain_id(found: re.Match[str]) -> str:
    return found[0] if found[2].startswith("#") else found[1]
