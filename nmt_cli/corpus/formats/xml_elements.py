"""Reads chosen elements of an XML file, one at a time and with their line numbers.

This uses expat itself, as ElementTree gives no line numbers. No DTD is opened, and no entity is
expanded but XML's own five. expat is given UTF-8, in which the control characters that it would
refuse can be replaced byte by byte.
"""

import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from xml.parsers import expat

from nmt_cli.errors import NmtError
from nmt_cli.text.decoding import decode, preview, xml_encoding
from nmt_cli.text.lines import MAX_LINE_BYTES, TOO_LONG, error_at, name_of

_MAX_ELEMENT_BYTES = 3 * MAX_LINE_BYTES  # This leaves room for two sides and their markup.
_MAX_DEPTH = 100  # Callers recurse into elements.
# XML 1.0 forbids these, but translation tools copy them from Word, whose line break is U+000B.
_CONTROLS = bytes(set(range(32)) - set(b"\t\n\r"))
_CONTROLS_TO_SPACES = bytes.maketrans(_CONTROLS, b" " * len(_CONTROLS))
_CONTROL_REFERENCE = re.compile(
    rb"&#(x0*([0-8bcef]|1[0-9a-f]|fff[ef])|0*([0-8]|1[124-9]|2[0-9]|3[01]|6553[45]));", re.I
)
_LONGEST_REFERENCE = 12


@dataclass(slots=True, eq=False)
class Element:
    tag: str  # Without its namespace prefix.
    attributes: dict[str, str]
    line: int
    parent: "Element | None" = field(repr=False)
    content: "list[Element | str]"  # Empty for the ancestors of a chosen element.
    name: str  # The tag with its prefix.
    start: int  # The offset of its start tag, in bytes of UTF-8.
    end: int = 0  # Where its end tag starts, if it has one.

    def children(self, *tags: str) -> list["Element"]:
        return [part for part in self.content if isinstance(part, Element) and part.tag in tags]

    def child(self, tag: str) -> "Element | None":
        return next(iter(self.children(tag)), None)

    def ancestors(self) -> Iterator["Element"]:
        """Yield the elements from the parent up to the root."""
        element = self
        while element.parent:
            yield (element := element.parent)

    def text(self) -> str:
        """Return all the text inside, without tags."""
        return "".join(part if isinstance(part, str) else part.text() for part in self.content)


def read_elements(
    path: Path, content: Iterator[bytes], tags: Container[str], encoding: str
) -> Iterator[Element]:
    """Yield each outermost element with one of `tags`, whole, from the `content` of `path`."""
    start = next(content, b"")
    texts = decode(chain([start], content), name_of(path), xml_encoding(start) or encoding)
    return parse_elements(path, map(str.encode, texts), tags)


def parse_elements(path: Path, utf8: Iterable[bytes], tags: Container[str]) -> Iterator[Element]:
    """Do as `read_elements` does, for content that is in UTF-8 whatever it declares."""
    return _Parser(path, tags).read(utf8)


def parse_tree(path: Path, utf8: Iterable[bytes], tags: Container[str]) -> Element:
    """Return the root, with every element in it. Only those that `tags` chooses have their text."""
    *_, root = _Parser(path, tags, keeps_tree=True).read(utf8)
    return root


def root_tag(start: bytes) -> str | None:
    """Return the first tag of a file in lower case, or None if the file is not markup."""
    prologue = r"(?:\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^\[>]*(?:\[.*?\]\s*)?>)*+"
    found = re.match(prologue + r"<(?:[\w.-]+:)?([\w.-]+)[\s/>]", preview(start), re.DOTALL)
    return found[1].lower() if found else None


def _without_controls(content: Iterable[bytes]) -> Iterator[bytes]:
    def as_tab(reference: re.Match[bytes]) -> bytes:  # The length stays, and so do offsets.
        return b"&#%s;" % b"9".zfill(len(reference[1]))

    pending = b""
    for block in content:
        block = _CONTROL_REFERENCE.sub(as_tab, pending + block.translate(_CONTROLS_TO_SPACES))
        cut = block.rfind(b"&", -_LONGEST_REFERENCE)  # A reference may end in the next block.
        block, pending = (block, b"") if cut < 0 else (block[:cut], block[cut:])
        yield block
    yield pending


class _Parser:
    def __init__(self, path: Path, tags: Container[str], keeps_tree: bool = False) -> None:
        self._path, self._tags, self._keeps_tree = path, tags, keeps_tree
        self._open: Element | None = None
        self._depth = 0
        self._chosen: Element | None = None
        self._chosen_at = 0  # In bytes.
        self._complete: list[Element] = []

    def read(self, content: Iterable[bytes]) -> Iterator[Element]:
        self._expat = parser = expat.ParserCreate("utf-8")
        parser.buffer_text = True
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = self._text
        parser.EntityDeclHandler = parser.SkippedEntityHandler = self._entity
        size = 0
        try:
            for block in chain(filter(None, _without_controls(content)), [b""]):
                parser.Parse(block, not block)
                size += len(block)
                # expat holds an unfinished tag or comment in memory too.
                held_from = self._chosen_at if self._chosen else max(parser.CurrentByteIndex, 0)
                if block and size - held_from > _MAX_ELEMENT_BYTES:
                    raise self._fault(TOO_LONG)
                yield from self._complete
                self._complete.clear()
        except expat.ExpatError as error:
            cause = f"this is not well-formed XML ({expat.ErrorString(error.code)})"
            raise self._fault(f"{cause}. Correct it, or export it again.") from error

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        tag, parent = name.rpartition(":")[2] if ":" in name else name, self._open
        line, start = self._expat.CurrentLineNumber, self._expat.CurrentByteIndex
        self._open = element = Element(tag, attributes, line, parent, [], name, start)
        self._depth += 1
        if self._depth > _MAX_DEPTH:
            raise self._fault(f"elements are nested over {_MAX_DEPTH} deep. Close them.")
        if parent and (self._chosen or self._keeps_tree):
            parent.content.append(element)
        if not self._chosen and tag in self._tags:
            self._chosen, self._chosen_at = element, start

    def _text(self, text: str) -> None:
        if self._chosen and self._open:
            self._open.content.append(text)

    def _end(self, _tag: str) -> None:
        element = self._open
        assert element
        self._open, element.end = element.parent, self._expat.CurrentByteIndex
        self._depth -= 1
        if self._chosen:
            if element.end - self._chosen_at > MAX_LINE_BYTES:
                texts = (part for part in element.content if isinstance(part, str))
                if sum(len(text.encode()) for text in texts) > MAX_LINE_BYTES:
                    raise self._fault(TOO_LONG)
            if element is self._chosen:
                self._complete.append(element)
                self._chosen = None
        if self._keeps_tree and not element.parent:
            self._complete.append(element)

    def _entity(self, name: str, *_: object) -> None:
        raise self._fault(f"the entity &{name}; is not expanded. Put its text in its place.")

    def _fault(self, cause: str) -> NmtError:
        return error_at(self._path, self._expat.CurrentLineNumber, cause)
