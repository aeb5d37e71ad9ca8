"""Comparing Office files, and moving text between them. Each save renames and reorders much."""

import html
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from nmt_cli.corpus.formats.xml_elements import Element
from nmt_cli.documents.formats.archives.container import Archive, resolved
from nmt_cli.documents.segments import Source
from nmt_cli.documents.units import LostEditError, digest

_REFERENCE = re.compile(r'(?<=\s)(r:(?:id|embed|link)=")([^"]*)(?=")')
_NOTE = re.compile(r'(?:footnote|endnote|comment)Reference\s[^<>]*?id="[^"]*"')
_END_TAG = re.compile(r"</[^<>]*>")
_BETWEEN_TAGS = re.compile(r"(?<![^>]) (?![^<])| (?=/?>)")
# In these two patterns every element ends with </>, even an empty one.
_NOISE = re.compile(
    r"<\?xml[^<>]*>|<w:(?:lang|proofErr|rsid|noProof|lastRenderedPageBreak|bookmarkEnd)\b[^<>]*></>"
    r'|<w:bookmarkStart [^<>]*"_GoBack"[^<>]*></>|(?<=<w:bookmarkStart) w:id="[^"]*"'
    r"|<w:latentStyles[^<>]*>(?:<w:lsdException[^<>]*></>)*</>"
    r'| (?:xmlns[\w:]*|mc:Ignorable|xml:space|w:rsid\w*|\w+:(?:para|text|anchor|edit)Id)="[^"]*"'
    r'| (?:lang|altLang|dirty|err|smtClean)="[^"]*"|<a:(?:norm|no|sp)Auto[fF]it[^<>]*></>'
)
_EMPTY = re.compile(r"<w:pPr>(?:<w:rPr></>)?</>|<(?:w:rPr|a:[rp]Pr|a:endParaRPr|p:sldIdLst)></>")


class Relationship(NamedTuple):
    kind: str  # This is the last word of its type, such as "image".
    target: str  # This is a member's name, or else an address outside the archive.


class Package(Archive):
    """An Office file, whose parts name each other through relationships."""

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._owners = dict[str, str]()

    def relationships(self, part: str) -> dict[str, Relationship]:
        """Return a part's relationships by their ids. The part "" is the package itself."""
        folder, name = posixpath.split(part)
        listed = self.files.get(posixpath.join(folder, f"_rels/{name}.rels"), b"")
        found = dict[str, Relationship]()
        for tag in re.findall(r"<(?:\w+:)?Relationship\s[^<>]*>", listed.decode(errors="replace")):
            values = {key: value for key, _, value in re.findall(r"""\s(\w+)=(["'])(.*?)\2""", tag)}
            target = html.unescape(values.get("Target", ""))
            if values.get("TargetMode") != "External":
                target = resolved(part, target)
            kind = values.get("Type", "").rpartition("/")[2]
            found[values.get("Id", "")] = Relationship(kind, target)
        return found

    def related(self, part: str, kind: str) -> list[str]:
        """Return the members of one kind that a part names."""
        targets = (each.target for each in self.relationships(part).values() if each.kind == kind)
        return [target for target in targets if target in self.files]

    def owned(self, part: str, kind: str) -> list[str]:
        """Return the related members that no other part has claimed, so that each is read once."""
        names = dict.fromkeys(self.related(part, kind))
        return [name for name in names if self._owners.setdefault(name, part) == part]

    def targets(self, part: str, elements: Iterable[Element]) -> Iterator[str]:
        """Yield the member that each of a part's elements names by its `r:id`."""
        relationships = self.relationships(part)
        for element in elements:
            keys = [value for name, value in element.attributes.items() if name.endswith(":id")]
            if not keys or keys[0] not in relationships:
                raise self.unreadable(f"{part} names a part that it lacks")
            yield relationships[keys[0]].target

    def main_part(self) -> str:
        if not (found := self.related("", "officeDocument")):
            raise self.unreadable("it is an archive of something else")
        return found[0]

    def digests(self, names: str) -> dict[str, str]:
        """Return a digest of each member whose name matches the pattern `names`."""
        return {
            name: digest(layout_of(data.decode(errors="replace")) if name[-4:] == ".xml" else data)
            for name, data in self.files.items()
            if re.fullmatch(names, name)
        }


class Links:
    """A part's links and pictures. Their ids differ between files, but their targets do not."""

    def __init__(self, package: Package, part: str, known: Mapping[str, str]) -> None:
        """`known` maps a member's name to an id that a save does not change, such as its digest."""
        self._targets = {
            key: f"#{known.get(target) or digest(target)}"
            for key, (_, target) in package.relationships(part).items()
        }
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
    """Normalise markup, so that saving a file without an edit gives the same result."""
    xml = _BETWEEN_TAGS.sub("", " ".join(xml.split())).replace("'", '"')
    xml = _END_TAG.sub("</>", xml.replace("/>", "></x>"))
    xml = _REFERENCE.sub(_without_plain_id, _NOISE.sub("", xml))
    return html.unescape(_EMPTY.sub("", xml)).replace("'", '"')


def digest_of_all(digests: Mapping[str, str]) -> str:
    """Return one digest of several members, whatever their names and their order."""
    return digest("".join(sorted(digests.values())))


def _without_plain_id(found: re.Match[str]) -> str:
    return found[0] if found[2].startswith("#") else found[1]
