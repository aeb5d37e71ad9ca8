"""A file's text, into which edits are spliced. All its other bytes stay."""

import re
from bisect import bisect_left
from collections.abc import Container, Iterable
from functools import cached_property

from nmt_cli.corpus.formats.xml_elements import Element, read_elements
from nmt_cli.documents.segments import Source
from nmt_cli.errors import NmtError, option
from nmt_cli.text.lines import declared_encoding, is_utf8

Edit = tuple[int, int, str]  # A range, and what takes its place.

_BOMS = {
    "\ufeff".encode(name): name
    for name in ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
}
_XML_ENCODING = rb"\A<\?xml[^>]*?encoding=[\"']([\w.:-]+)"
_START_TAG = re.compile(rb"""<(?:[^"'>]++|"[^"]*+"|'[^']*+')*+>""")
_ATTRIBUTE = re.compile(r"""(?<=[\s"'/])([^\s"'<>/=]++)\s*+=\s*+("[^"]*+"|'[^']*+'|[^\s"'>]++)""")


class Text:
    """In `text` and in edits, every line ends in LF, whatever the file has."""

    def __init__(self, source: Source, declared: str | None = None) -> None:
        """The caller's encoding is for a file that declares none and is not UTF-8."""
        self.path, content = source.path, source.content
        self._bom = next((bom for bom in _BOMS if content.startswith(bom)), b"")
        is_other = b"\0" in content or not (content.isascii() or is_utf8(content))
        assumed = source.encoding if is_other else "utf-8"
        self.encoding = _BOMS.get(self._bom) or declared or assumed
        try:
            self._original = content.removeprefix(self._bom).decode(self.encoding)
        except UnicodeDecodeError as error:
            cause = f"this is not {self.encoding.upper()} text. Name the file's encoding, such as"
            line = content.count(b"\n", 0, error.start) + 1
            raise self.fault(line, f"{cause} {option('encoding', 'cp1252')}.") from None
        self.text = self._original.replace("\r\n", "\n").replace("\r", "\n")
        if (at := self.text.find("\0")) >= 0:
            remedy = f"Remove it, or name an encoding such as {option('encoding', 'utf-16-le')}."
            raise self.fault(self.line(at), f"this has a NUL, which text does not. {remedy}")

    @cached_property
    def starts(self) -> list[int]:
        """Of the lines, and of the one that would follow the last."""
        return [0, *(end.end() for end in re.finditer("\n", self.text)), len(self.text) + 1]

    def line(self, at: int) -> int:
        return bisect_left(self.starts, at + 1)

    def place(self, at: int) -> str:
        return f"line {self.line(at)}"

    def fault(self, line: int, cause: str) -> NmtError:
        return NmtError(f"{self.path}, line {line}: {cause}")

    def holds(self, text: str) -> bool:
        """Whether the file's encoding can write it."""
        return text.encode(self.encoding, "ignore").decode(self.encoding) == text

    def write(self, edits: Iterable[Edit], references: bool = False) -> bytes:
        """What the encoding lacks is written as `references`, or else makes the file UTF-8."""
        ends = [end.start() for end in re.finditer("\r\n", self._original)]
        ends = [at - count for count, at in enumerate(ends)]  # Where they are in `text`.
        newline = first[0] if (first := re.search("\r\n|\n|\r(?!\r\n)", self._original)) else "\n"

        def moved(at: int) -> int:
            return at + bisect_left(ends, at)

        edits = (
            (moved(start), moved(end), new.replace("\n", newline)) for start, end, new in edits
        )
        text = spliced(self._original, edits)
        encoding = self.encoding if references or self.holds(text) else "utf-8"
        return self._bom + text.encode(encoding, "xmlcharrefreplace")


class Xml:
    """Chosen elements of an XML file. Ranges count the bytes of its text in UTF-8."""

    def __init__(self, source: Source, tags: Container[str]) -> None:
        self._text = Text(source, declared_encoding(source.content, _XML_ENCODING))
        self._data = self._text.text.encode()
        self.elements = list(read_elements(source.path, iter([self._data]), tags, "utf-8"))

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
        """Those that open and close it, even if it is written as one."""
        return re.sub(r"\s*/>$", ">", self.cut(*self.start_tag(element))), f"</{element.name}>"

    def indent(self, element: Element) -> str:
        """The line break and the spaces before it, if it starts a line."""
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


def with_attributes(tag: str, values: dict[str, str]) -> str:
    """A start tag of XML or HTML, with these set or added. The values are already escaped."""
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
