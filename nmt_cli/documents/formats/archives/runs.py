"""Paragraphs that are made of runs, each with its own properties.

A paragraph is one segment. Its usual format is the one that most of its characters have. A run in
any other format lies between two codes.
"""

import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import ClassVar, Protocol

from nmt_cli.corpus.formats.xml_elements import Element
from nmt_cli.documents.formats.archives.elements import children
from nmt_cli.documents.formats.archives.office import layout_of
from nmt_cli.documents.formats.row_ids import in_row
from nmt_cli.documents.formats.templates import defused
from nmt_cli.documents.segments import Recorder, Segment, Translate, untranslated
from nmt_cli.documents.text import Xml
from nmt_cli.documents.units import LostEditError, SplicedDocument, Unit, digest
from nmt_cli.text.pieces import Code, Piece, Role, joined, shown
from nmt_cli.text.words import Edit

_FORMAT = "format"  # Codes of this name hold a run's properties.
_FORMAT_ENDS = Code(Role.CLOSES, "", _FORMAT)
_LINK = re.compile(r":hlinkClick\s|<text:a\s")  # In slides and OpenDocument, a link is a property.


class References(Protocol):
    """It swaps a file's ids for digests of their targets and back, so text can change files."""

    def by_target(self, xml: str) -> str: ...

    def by_id(self, xml: str, source: str) -> str: ...


class Paragraphs(SplicedDocument):
    """A part of an archive. A format says how a paragraph is read, and how a run is written."""

    tags: ClassVar[tuple[str, ...]] = ("p",)
    properties: ClassVar[tuple[str, ...]] = ()  # These children of a paragraph are not its content.

    def __init__(self, xml: Xml, references: References, prefix: str) -> None:
        """`prefix` is that of the paragraphs' namespace, with its colon."""
        super().__init__(xml)
        self._xml, self._references, self._prefix = xml, references, prefix
        self._names = [prefix + tag for tag in self.tags]

    def write(self, texts: Sequence[str], gaps: Sequence[str]) -> bytes:
        namespaces = set(re.findall(r"(?:<|xmlns:)(\w+)[:=]", self._xml.cut(0, self._xml.size)))
        if not set(re.findall(r"<(\w+):", "".join(texts))) <= namespaces:
            raise LostEditError("it has an object that the source lacks")
        return self._xml.write(
            (start, end, self._references.by_id(new, self._xml.cut(start, end)))
            for start, end, new in self._edits(texts, gaps)
        )

    @abstractmethod
    def _read(self, paragraph: Element, translate: Translate, place: str) -> Iterable[Piece]:
        """Return a paragraph's pieces, in which any paragraphs that it holds are translated."""

    @abstractmethod
    def _text_run(self, properties: str, text: str) -> str:
        """Spell a run of text that is not escaped yet."""

    def _content(self, paragraph: Element) -> list[Element]:
        return [child for child in children(paragraph) if child.tag not in self.properties]

    def _span(self, paragraph: Element) -> tuple[int, int] | None:
        """Return where a paragraph's content lies, if it has any."""
        content = self._content(paragraph)
        return (content[0].start, self._xml.outer(content[-1])[1]) if content else None

    def _paragraphs(self, element: Element) -> Iterator[tuple[Element, int, int]]:
        """Yield the outermost paragraphs in an element that have content, with where that lies."""
        if element.name not in self._names:
            for child in children(element):
                yield from self._paragraphs(child)
        elif span := self._span(element):
            yield element, *span

    def _add_paragraphs(
        self, element: Element, place: str, is_copied: bool = False, row_id: str = ""
    ) -> None:
        for paragraph, start, end in self._paragraphs(element):
            unit = self._unit(paragraph, self._xml.cut(start, end), place)
            if is_copied:
                unit = copied_unit(unit)
            self._add(start, end, in_row(unit, row_id) if row_id else unit)

    def _unit(self, paragraph: Element, xml: str, place: str) -> Unit:
        by_target = self._references.by_target

        def translated(translate: Translate) -> str:
            return by_target(self._translated(paragraph, translate, place) or xml)

        recorder = Recorder(untranslated)
        segment, usual = self._segment(paragraph, recorder, place)
        words = " ".join(" ".join(shown(each.source) for each in recorder.segments).split())
        runs = digest(self._layout(by_target(self._runs(segment.source, usual))))
        return Unit(place, runs, words, by_target(xml), words, translated, runs)

    def _layout(self, xml: str) -> str:
        return layout_of(xml)

    def _segment(self, paragraph: Element, translate: Translate, place: str) -> tuple[Segment, str]:
        """Translate a paragraph, and return its usual run properties too."""
        pieces, usual = without_usual_format(self._read(paragraph, translate, place))
        return translate(pieces, place), usual

    def _translated(self, paragraph: Element, translate: Translate, place: str) -> str | None:
        segment, usual = self._segment(paragraph, translate, place)
        return self._runs(defused(segment), usual) if segment.changed else None

    def _inner_edits(self, element: Element, translate: Translate, place: str) -> Iterator[Edit]:
        """Translate the paragraphs of a text box or a note that is inside a paragraph."""
        for paragraph, start, end in self._paragraphs(element):
            if new := self._translated(paragraph, translate, place):
                yield start, end, new

    def _runs(self, pieces: list[Piece], usual: str) -> str:
        return written_runs(pieces, usual, self._text_run)


def copied_unit(unit: Unit) -> Unit:
    """Make a unit that is not translated. A new key keeps it from matching a translated entry."""
    return unit._replace(key=f"{unit.key} stays", translate=lambda _: unit.text)


def formatted(properties: str, text: str) -> list[Piece]:
    """Return the pieces of a run of text."""
    return [Code(Role.OPENS, properties, _FORMAT), text, _FORMAT_ENDS]


def formatted_lines(properties: str, text: str, run: Callable[[str, str], str]) -> Iterator[Piece]:
    """Yield the pieces of a run whose text may have tabs and line breaks as characters."""
    for part in filter(None, re.split(r"([\t\n])", text)):
        if part in "\t\n":
            yield Code(Role.BLOCK if part == "\t" else Role.BREAK, run(properties, part), "", part)
        else:
            yield from formatted(properties, part)


def written_runs(pieces: list[Piece], usual: str, run: Callable[[str, str], str]) -> str:
    """Spell pieces. `run` spells one text with its properties."""
    runs, properties = [], usual
    for piece in joined(pieces):
        if isinstance(piece, str):
            runs.append(run(properties, piece))
        elif piece.name == _FORMAT:
            properties = piece.text if piece.role is Role.OPENS else usual
        else:
            runs.append(piece.text)
    return "".join(runs)


def without_usual_format(runs: Iterable[Piece]) -> tuple[list[Piece], str]:
    """Drop the usual format's codes, and return its properties too.

    Adjacent runs with equal properties are joined, as editors split runs where someone has typed.
    """
    pieces = list(runs)
    usual = _usual_format(pieces)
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
    return kept, usual


def _usual_format(pieces: list[Piece]) -> str:
    """Return the run properties that most characters have, apart from those in links."""
    counts, properties, is_link = Counter[str](), "", False
    for piece in pieces:
        if isinstance(piece, str):
            counts[properties] += 0 if is_link or _LINK.search(properties) else len(piece)
        elif piece.name == _FORMAT:
            properties = piece.text
        elif piece.name == "hyperlink":
            is_link = piece.role is Role.OPENS
    return max(counts, key=counts.__getitem__, default="")
