"""What a format and the translating side exchange: text with inline codes."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, Protocol

from nmt_cli.text.languages import UNNAMED, Languages


class Role(Enum):
    OPENS = auto()  # With the next CLOSES of its name, it goes around its words' translation.
    CLOSES = auto()
    MARK = auto()  # Stands between words, as a footnote's number or a picture does.
    WORD = auto()  # Is a word of the sentence, as a placeholder or a piece of code is.
    SPACE = auto()  # Parts two words.
    BREAK = auto()  # A line break: a SPACE before a small letter, and otherwise a BLOCK.
    BLOCK = auto()  # Each side of it is translated apart.


class Code(NamedTuple):
    """A part of a segment that is not text."""

    role: Role
    text: str  # As it is to be written.
    name: str = ""
    shown: str = ""  # As a memory or a reviewer would spell it.
    changed: bool = False  # It holds a translation of its own, such as a picture's description.
    sample: int | None = None  # A count that the model reads in its place, for a plural form.

    @classmethod
    def of(cls, role: Role, text: str, name: str = "") -> "Code":
        return cls(role, text, name, text)


Piece = str | Code


class Match(NamedTuple):
    """A close one, in the memory."""

    percent: int
    source: str
    target: str


@dataclass
class Segment:
    place: str  # For the review list, such as "line 12".
    source: list[Piece]
    target: list[Piece] = field(default_factory=list)
    changed: bool = False  # If not, a format keeps the source's bytes.
    flags: list[str] = field(default_factory=list)
    matches: list[Match] = field(default_factory=list)
    confidence: float = 0.0  # The mean log-probability of a token, where it is lowest.
    passages: int = 0  # That were translated apart.
    remembered: int = 0  # Of those, how many the memory had.


Translate = Callable[[list[Piece], str], Segment]  # From a source and its place.


class Source(NamedTuple):
    """A file, and what the caller has said about it."""

    path: Path
    content: bytes
    languages: Languages
    encoding: str = "utf-8"  # Where the file states none.

    @property
    def language(self) -> str:
        """The target's tag, such as pt-BR. Empty if the model does not name it."""
        from langcodes import standardize_tag, tag_is_valid

        target = self.languages.target
        return standardize_tag(target) if target not in UNNAMED and tag_is_valid(target) else ""


class Document(Protocol):
    def write(self, translate: Translate) -> bytes:
        """Is called twice: to collect the segments, and again once they have been translated."""


def untranslated(source: list[Piece], place: str) -> Segment:
    return Segment(place, source, source)


def joined(pieces: Iterable[Piece]) -> Iterator[Piece]:
    """With neighbouring texts as one."""
    for is_text, group in groupby(filter(None, pieces), lambda piece: isinstance(piece, str)):
        neighbours = list(group)
        yield from ["".join(map(str, neighbours))] if is_text else neighbours


def written(pieces: Iterable[Piece], escape: Callable[[str], str] = str) -> str:
    return "".join(escape(p) if isinstance(p, str) else p.text for p in joined(pieces))


def shown(pieces: Iterable[Piece]) -> str:
    return "".join(piece if isinstance(piece, str) else piece.shown for piece in pieces)
