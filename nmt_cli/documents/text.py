"""Splices edits into a file's text, and keeps all its other bytes."""

import re
from bisect import bisect_left
from collections.abc import Container, Iterable
from functools import cached_property

from nmt_cli.corpus.formats.xml_elements import Element, parse_elements, parse_tree
from nmt_cli.documents.segments import Source
from nmt_cli.errors import NmtError, option
from nmt_cli.text.decoding import choose_encoding, wrong_encoding, xml_encoding
from nmt_cli.text.words import Edit

_START_TAG = re.compile(rb"""<(?:[^"'>]++|"[^"]*+"|'[^']*+')*+>""")
_ATTRIBUTE = re.compile(r"""(?<=[\s"'/])([^\s"'<>/=]++)\s*+=\s*+("[^"]*+"|'[^']*+'|[^\s"'>]++)""")


class Text:
    """In `text` and in edits, every line ends in LF, whatever the file has."""

    def __init__(self, source: Source, declared: str | None = None) -> None:
        """`declared` is the encoding that the file states for itself, if any."""
        self.path = source.path
        self.encoding = choose_encoding(source.content, source.encoding, declared)
        try:
            whole = source.content.decode(self.encoding)
        except UnicodeDecodeError as error:
            line = len(source.content[: error.start + 1].splitlines())
            raise self.fault(line, wrong_encoding(self.encoding)) from None
        self._bom = "\ufeff" if whole.startswith("\ufeff") else ""
        self._original = whole.removeprefix(self._bom)
        self.text = self._original.replace("\r\n", "\n").replace("\r", "\n")
        if (at := self.text.find("\0")) >= 0:
            remedy = f"Remove it, or name an encoding such as {option('encoding', 'utf-16-le')}."
            raise self.fault(self.line(at), f"this has a NUL, which text does not. {remedy}")

    @property
    def size(self) -> int:
        return len(self.text)

    def length(self, text: str) -> int:
        return len(text)

    def cut(self, start: int, end: int) -> str:
        return self.text[start:end]

    @cached_property
    def starts(self) -> list[int]:
        """Return the offset of each line, and of the line that would follow the last."""
        return [0, *(end.end() for end in re.finditer("\n", self.text)), len(self.text) + 1]

    def line(self, at: int) -> int:
        return bisect_left(self.starts, at + 1)

    def place(self, at: int) -> str:
        return f"line {self.line(at)}"

    def fault(self, line: int, cause: str) -> NmtError:
        return NmtError(f"{self.path}, line {line}: {cause}")

    def holds(self, text: str) -> bool:
        """Return whether the file's encoding has every character of `text`."""
        return text.encode(self.encoding, "ignore").decode(self.encoding) == text

    def write(self, edits: Iterable[Edit], references: bool = False) -> bytes:
        """Return the edited file. A character that its encoding lacks makes it UTF-8.

        With `references`, such a character is written as `&#283;` instead.
        """
        ends = [end.start() for end in re.finditer("\r\n", self._original)]
        ends = [at - count for count, at in enumerate(ends)]  # Where they are in `text`.
        newline = first[0] if (first := re.search("\r\n|\n|\r(?!\r\n)", self._original)) else "\n"

        def moved(at: int) -> int:
            return at + bisect_left(ends, at)

        edits = (
            (moved(start), moved(end), new.replace("\n", newline)) for start, end, new in edits
        )
        text = spliced(self._original, edits)
        if not (references or self.holds(text)):
            self.encoding = "utf-8"
        return (self._bom + text).encode(self.encoding, "xmlcharrefreplace")


class Xml:
    """Edits chosen elements of an XML file. Ranges count the bytes of its text in UTF-8."""

    def __init__(self, source: Source, tags: Container[str], whole: bool = False) -> None:
        """With `whole`, `elements` has only the root, in which are all the others."""
        self._text = Text(source, xml_encoding(source.content))
        self._data = self._text.text.encode()
        self.size, self.encoding = len(self._data), self._text.encoding
        if whole:
            self.elements = [parse_tree(source.path, [self._data], tags)]
        else:
            self.elements = list(parse_elements(source.path, [self._data], tags))

    def length(self, text: str) -> int:
        return len(text.encode())

    def cut(self, start: int, end: int, edits: Iterable[Edit] = ()) -> str:
        parts = list[str]()
        for first, last, new in sorted(edits, key=_range):
            parts += self._data[start:first].decode(), new
            start = last
        return "".join(parts) + self._data[start:end].decode()

    def start_tag(self, element: Element) -> tuple[int, int]:
        found = _START_TAG.match(self._data, element.start)
        assert found
        return found.span()

    def inner(self, element: Element) -> tuple[int, int]:
        _, start = self.start_tag(element)
        return start, start if self._data[start - 2] == ord("/") else element.end

    def outer(self, element: Element) -> tuple[int, int]:
        start, end = self.inner(element)
        is_empty_tag = self._data[start - 2] == ord("/")
        return element.start, end if is_empty_tag else self._data.index(b">", end) + 1

    def raw(self, element: Element) -> str:
        return self.cut(*self.outer(element))

    def tags(self, element: Element) -> tuple[str, str]:
        """Return the element's start tag and end tag, even if it is written as `<empty/>`."""
        return re.sub(r"\s*/>$", ">", self.cut(*self.start_tag(element))), f"</{element.name}>"

    def indent(self, element: Element) -> str:
        """Return the line break and the spaces before an element that starts a line."""
        before = self._data[max(element.start - 200, 0) : element.start]
        return found[0].decode() if (found := re.search(rb"\n[ \t]*\Z", before)) else ""

    def write(self, edits: Iterable[Edit]) -> bytes:
        moved, byte, character = list[Edit](), 0, 0
        for start, end, new in sorted(edits, key=_range):
            first = character + len(self.cut(byte, start))
            byte, character = end, first + len(self.cut(start, end))
            moved.append((first, character, new))
        return self._text.write(moved, references=True)


def spliced(text: str, edits: Iterable[Edit]) -> str:
    parts, at = list[str](), 0
    for start, end, new in sorted(edits, key=_range):
        parts += text[at:start], new
        at = end
    return "".join(parts) + text[at:]


def attributes_of(tag: str) -> dict[str, str]:
    """Return the attributes of a start tag of XML, escaped as `with_attributes` takes them."""
    return {name: value[1:-1].replace('"', "&quot;") for name, value in _ATTRIBUTE.findall(tag)}


def with_attributes(tag: str, values: dict[str, str]) -> str:
    """Set or add attributes in a start tag of XML or HTML. The values are already escaped."""
    missing = dict(values)

    def replace(found: re.Match[str]) -> str:
        if (value := missing.pop(found[1].lower(), missing.pop(found[1], None))) is None:
            return found[0]
        quote = "'" if found[2][0] == "'" and "'" not in value else '"'
        return f"{found[0].removesuffix(found[2])}{quote}{value}{quote}"

    tag = _ATTRIBUTE.sub(replace, tag)
    end = len(tag.removesuffix(">").removesuffix("/").rstrip())
    return tag[:end] + "".join(f' {name}="{value}"' for name, value in missing.items()) + tag[end:]


def _range(edit: Edit) -> tuple[int, int]:
    """Edits at one place keep their order."""
    return edit[:2]
