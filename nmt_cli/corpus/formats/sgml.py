"""Reads WMT's SGML test sets. They are not XML: `&` and `<` stand unescaped in the text."""

import html
import re
from collections import Counter, deque
from collections.abc import Iterator
from html.entities import html5
from html.parser import HTMLParser
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from nmt_cli.errors import NmtError
from nmt_cli.text.lines import MAX_LINE_BYTES, error_at, name_of, read_bytes, split_lines


class SgmlSentence(NamedTuple):
    text: str  # Unnormalised, but on one line.
    line: int
    document: str
    reference: int  # 0 for a document's first translation, 1 for its second, and so on.


def read_set(path: Path, content: Iterator[bytes], encoding: str) -> Iterator[SgmlSentence]:
    """Yield the segments of a file, which may hold each document only once."""
    for segment in _parse(path, content, encoding):
        if segment.reference:
            cause = f"a second translation of document {segment.document} starts here."
            raise error_at(path, segment.line, f"{cause} Put each reference in its own file.")
        yield segment


def read_sets(path: Path, content: Iterator[bytes], encoding: str) -> list[list[SgmlSentence]]:
    """Return the segments of each reference translation."""
    sets: dict[int, list[SgmlSentence]] = {}
    for segment in _parse(path, content, encoding):
        sets.setdefault(segment.reference, []).append(segment)
    return list(sets.values())


def read_pairs(source: Path, target: Path, encoding: str) -> Iterator[tuple[int, str, str]]:
    """Yield each source's line, text and translation. The documents' order may differ."""
    sources, targets = (list(read_set(p, read_bytes(p), encoding)) for p in (source, target))
    names = name_of(source), name_of(target)
    targets = in_order_of(sources, targets, names) or targets
    _check_counts(len(sources), len(targets), names, "")
    return ((s.line, s.text, t.text) for s, t in zip(sources, targets, strict=True))


def in_order_of(
    first: list[SgmlSentence], segments: list[SgmlSentence], names: tuple[str, str]
) -> list[SgmlSentence] | None:
    """Put the documents of `segments` in the order of `first`. Return None if their ids differ."""
    documents: dict[str, deque[SgmlSentence]] = {}
    for segment in segments:
        documents.setdefault(segment.document, deque()).append(segment)
    counts = Counter(segment.document for segment in first)
    if counts.keys() != documents.keys():
        return None
    for document, count in counts.items():
        _check_counts(count, len(documents[document]), names, document)
    return [documents[segment.document].popleft() for segment in first]


def _check_counts(one: int, other: int, names: tuple[str, str], document: str) -> None:
    if one != other:
        where = f" in document {document}" if document else ""
        raise NmtError(
            f"{names[0]} has {one} segments{where}, but {names[1]} has {other}. "
            "Name files of one test set."
        )


def _parse(path: Path, content: Iterator[bytes], encoding: str) -> list[SgmlSentence]:
    parser = _Parser(path)
    try:
        for line in chain.from_iterable(split_lines(content, path, encoding)):
            parser.feed(" ".join(line.split()) + "\n")  # A no-break space would hide a tag.
            if len(parser.rawdata) > MAX_LINE_BYTES:
                raise parser.unclosed()
        parser.close()  # Newer Pythons hold back the last lines until now.
    except AssertionError as error:  # Older Pythons reject a broken `<![` so.
        cause = f"this is not SGML ({error}). Remove it."
        raise error_at(path, parser.getpos()[0], cause) from error
    if parser.text is not None:
        raise parser.unclosed()
    if not parser.segments:
        raise NmtError(f"{name_of(path)} has no <seg> element. If it is plain text, rename it.")
    return parser.segments


class _Parser(HTMLParser):
    CDATA_CONTENT_ELEMENTS = ("seg",)  # type: ignore[misc]  # <seg> holds raw text.

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path
        self.segments: list[SgmlSentence] = []
        self.text: str | None = None  # The open segment's text so far.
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
        if tag == "seg":
            if self.text is None:
                raise error_at(self._path, self.getpos()[0], "add the <seg> of this </seg>.")
            if re.search(r"<seg\s+id\s*=", self.text, re.IGNORECASE):
                raise self.unclosed()
            text = " ".join(re.sub(r"&(#?\w{1,32};)", _unescape, self.text).split())
            self.segments.append(SgmlSentence(text, self._line, self._document, self._reference))
            self.text = None

    def unclosed(self) -> NmtError:
        return error_at(self._path, self._line, "a tag is never closed. Add its </seg>.")


def _unescape(entity: re.Match[str]) -> str:
    """Decode whole entities only: html.unescape alone finds `&copy` in a URL's `&copyright=1`."""
    return html.unescape(entity[0]) if entity[1][0] == "#" else html5.get(entity[1], entity[0])
