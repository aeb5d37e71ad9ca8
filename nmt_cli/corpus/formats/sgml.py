"""WMT's SGML test sets. They are not XML: `&` and `<` stand unescaped in the text."""

import html
import re
from collections import Counter, deque
from collections.abc import Iterator
from html.entities import html5
from html.parser import HTMLParser
from pathlib import Path
from typing import NamedTuple

from nmt_cli.errors import NmtError
from nmt_cli.text.lines import MAX_LINE_BYTES, name_of, read_lines, suffix_of
from nmt_cli.text.normalization import normalize

SUFFIXES = (".sgm", ".sgml")


class Segment(NamedTuple):
    text: str
    line: int
    document: str
    reference: int  # 0 for a document's first translation, 1 for its second, and so on.


def is_sgml(path: Path) -> bool:
    return suffix_of(path) in SUFFIXES


def read_segments(path: Path, encoding: str = "utf-8") -> Iterator[str]:
    """The normalised segments of a file that holds one set of them."""
    return (segment.text for segment in _read_set(path, encoding))


def read_references(path: Path, encoding: str = "utf-8") -> list[list[str]]:
    """The normalised segments of each reference set in a file."""
    return [[segment.text for segment in each] for each in read_sets(path, encoding)]


def read_sets(path: Path, encoding: str, several: bool = True) -> list[list[Segment]]:
    sets: dict[int, list[Segment]] = {}
    for segment in (_parse if several else _read_set)(path, encoding):
        sets.setdefault(segment.reference, []).append(segment)
    return list(sets.values())


def read_pairs(source: Path, target: Path, encoding: str) -> Iterator[tuple[int, str, str]]:
    """Each source's line, its text and its translation. Documents may stand in another order."""
    sources, targets = (list(_read_set(path, encoding)) for path in (source, target))
    names = name_of(source), name_of(target)
    targets = in_order_of(sources, targets, names) or targets
    _check_counts(len(sources), len(targets), names, "")
    return ((s.line, s.text, t.text) for s, t in zip(sources, targets, strict=True))


def in_order_of(
    model: list[Segment], segments: list[Segment], names: tuple[str, str]
) -> list[Segment] | None:
    """`segments` with their documents in the order of `model`'s. None if their ids differ."""
    documents: dict[str, deque[Segment]] = {}
    for segment in segments:
        documents.setdefault(segment.document, deque()).append(segment)
    counts = Counter(segment.document for segment in model)
    if counts.keys() != documents.keys():
        return None
    for document, count in counts.items():
        _check_counts(count, len(documents[document]), names, document)
    return [documents[segment.document].popleft() for segment in model]


def _check_counts(one: int, other: int, names: tuple[str, str], document: str) -> None:
    if one != other:
        where = f" in document {document}" if document else ""
        raise NmtError(
            f"{names[0]} has {one} segments{where}, but {names[1]} has {other}. "
            "Name files of one test set."
        )


def _read_set(path: Path, encoding: str) -> Iterator[Segment]:
    for segment in _parse(path, encoding):
        if segment.reference:
            raise NmtError(
                f"{name_of(path)}, line {segment.line}: a second translation of document "
                f"{segment.document} starts here. Put each set of references in its own file."
            )
        yield segment


def _parse(path: Path, encoding: str) -> Iterator[Segment]:
    parser, found = _Parser(name_of(path)), False
    for line in read_lines(path, encoding):
        parser.feed(f"{line}\n")
        if len(parser.rawdata) > MAX_LINE_BYTES:
            raise parser.unclosed()
        found = found or bool(parser.segments)
        yield from parser.segments
        parser.segments.clear()
    if parser.text is not None:
        raise parser.unclosed()
    if not found:
        raise NmtError(f"{name_of(path)} has no <seg> element. If it is plain text, rename it.")


class _Parser(HTMLParser):
    CDATA_CONTENT_ELEMENTS = ("seg",)  # type: ignore[misc]  # Text, up to </seg>.

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name
        self.segments: list[Segment] = []
        self.text: str | None = None  # Of the open segment.
        self._line = self._reference = 0
        self._document = ""
        self._set: str | None = None
        self._translators: dict[str, list[object]] = {}  # By document.

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._line = self.getpos()[0]
        if tag == "seg":
            self.text = ""
        elif tag == "refset":
            self._set = dict(attrs).get("refid")
        elif tag == "doc":
            self._document = dict(attrs).get("docid") or ""
            translator = self._set, dict(attrs).get("sysid")
            known = self._translators.setdefault(self._document, [])
            if translator not in known:
                known.append(translator)
            self._reference = known.index(translator)

    def handle_data(self, data: str) -> None:
        if self.text is not None:
            self.text += data

    def handle_endtag(self, tag: str) -> None:
        if tag == "seg" and self.text is not None:
            if re.search(r"<seg\s+id\s*=", self.text, re.IGNORECASE):
                raise self.unclosed()
            text = normalize(re.sub(r"&(#?\w{1,32};)", _unescape, self.text))
            self.segments.append(Segment(text, self._line, self._document, self._reference))
            self.text = None

    def unclosed(self) -> NmtError:
        return NmtError(f"{self.name}, line {self._line}: a tag is never closed. Add its </seg>.")


def _unescape(entity: re.Match[str]) -> str:
    """Whole entities only: html.unescape alone finds `&copy` in a URL's `&copyright=1`."""
    return html.unescape(entity[0]) if entity[1][0] == "#" else html5.get(entity[1], entity[0])
