"""Comparing OpenDocument files, and moving text between them. Each save renames their styles."""

import re
from collections.abc import Mapping

from nmt_cli.corpus.formats.xml_elements import Element
from nmt_cli.documents.formats.archives import office
from nmt_cli.documents.formats.archives.elements import children
from nmt_cli.documents.text import Xml
from nmt_cli.documents.units import LostEditError, digest

_REFERENCE = re.compile(r'\s([\w:-]*(?:style-name|page-layout-name)|xlink:href)="([^"]*)"')
_IGNORED = re.compile(
    r"style:(name|family|parent-style-name)|officeooo:.*rsid|(fo|style):(rfc-)?(language|country).*"
)
# LibreOffice adds or recomputes these when it saves a file, so they are no edits.
_NOISE = re.compile(
    r"<text:soft-page-break></>"
    r'| (?:xml:id|text:id|text:continue-list|office:name)="[^"]*"'
    r"|(?:(?<=<text:page-number)|(?<=<text:page-count)|(?<=<text:date)|(?<=<text:time))[^<]*"
)
_RESULT = re.compile(r'(\stable:formula="[^"]*")[^<>]*>(?:<text:p>[^<>]*</text:p>)*')


class Styles:
    """A part's automatic styles and pictures. Their names differ between files."""

    def __init__(self, xml: Xml, pictures: Mapping[str, str]) -> None:
        """`pictures` has each picture's digest by its name."""
        self._targets = {name: f"#{own}#" for name, own in pictures.items()}
        lists = {element.tag: children(element) for element in xml.elements}
        automatic = lists.get("automatic-styles", [])
        # Styles of cells and shapes refer to those of numbers and lists.
        for style in sorted(automatic, key=lambda style: style.name == "style:style"):
            parent, own = (
                style.attributes.get("style:parent-style-name", ""),
                self._canonical(style),
            )
            name = style.attributes.get("style:name", "")
            self._targets[name] = f"#{digest(parent + own)}#" if own else parent
        self._names = {target: name for name, target in self._targets.items()}
        named = (
            e.attributes.get("style:name", "") + self._canonical(e) for e in lists.get("styles", [])
        )
        self.digest = digest("".join(sorted(named)))

    def by_target(self, xml: str) -> str:
        """Put a digest of each style or picture in place of its name. Drop empty styles."""

        def with_target(found: re.Match[str]) -> str:
            target = self._targets.get(found[2], found[2])
            return f' {found[1]}="{target}"' if target or not found[2] else ""

        return _REFERENCE.sub(with_target, xml)

    def by_id(self, xml: str, source: str) -> str:
        """Undo `by_target`, for the translation of `source`, which may come from another file."""

        def with_name(found: re.Match[str]) -> str:
            if not re.fullmatch(r"#\w+#", found[2]):
                return found[0]
            if found[2] not in self._names:
                raise LostEditError("it has a picture or formatting that the source lacks")
            return f' {found[1]}="{self._names[found[2]]}"'

        return _REFERENCE.sub(with_name, xml)

    def _canonical(self, style: Element) -> str:
        """Return a style's properties as text. A style with only revision ids gives nothing."""
        values = {
            name: self._canonical_value(name, value) for name, value in style.attributes.items()
        }
        if values.get("style:use-optimal-row-height") == "true":
            values.pop("style:row-height", None)
        parts = [f"{name}={value}" for name, value in sorted(values.items()) if value]
        parts += (p.strip() if isinstance(p, str) else self._canonical(p) for p in style.content)
        return f"{style.tag}({' '.join(filter(None, parts))})" if any(parts) else ""

    def _canonical_value(self, name: str, value: str) -> str:
        """Drop the parts of a value that a save changes, such as the number after a font's name."""
        if _IGNORED.fullmatch(name) or (
            name == "style:writing-mode" and value in ("page", "lr-tb")
        ):
            return ""
        if name.startswith("style:font-name"):
            return value.rstrip("0123456789")
        return self._targets.get(value, value) if name.endswith(("style-name", "href")) else value


def layout_of(xml: str) -> str:
    """Normalise markup, so that saving a file without an edit gives the same result."""
    return _NOISE.sub("", office.layout_of(_RESULT.sub(r"\1>", xml)))
