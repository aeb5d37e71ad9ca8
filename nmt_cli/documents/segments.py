"""What a format and the translating side exchange: text with inline codes."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from nmt_cli.documents.languages import tag_of
from nmt_cli.text.languages import Languages

if TYPE_CHECKING:
    import regex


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
Escape = Callable[[str], str]  # Writes text so that a format reads it as text.


class CloseMatch(NamedTuple):
    percent: int
    source: str
    target: str


@dataclass
class Segment:
    """A paragraph, a message or the like, with its translation."""

    place: str  # For the review list, such as "line 12".
    source: list[Piece]
    target: list[Piece] = field(default_factory=list)
    changed: bool = False  # If not, a format keeps the source's bytes.
    flags: list[str] = field(default_factory=list)
    matches: list[CloseMatch] = field(default_factory=list)
    confidence: float = 0.0  # The mean log-probability of a token, where it is lowest.
    passages: int = 0  # The number of its parts that were translated apart.
    remembered: int = 0  # Of those, how many the memory had.


class Translate(Protocol):
    def __call__(self, source: list[Piece], place: str, /, *, whole: bool = False) -> Segment:
        """With `whole`, the source is a message in its own syntax, and only the memory is asked."""


class Recorder:
    """A `Translate` that keeps the segments which pass through it."""

    def __init__(self, translate: Translate) -> None:
        self._translate, self.segments = translate, list[Segment]()

    def __call__(self, source: list[Piece], place: str, /, *, whole: bool = False) -> Segment:
        self.segments.append(self._translate(source, place, whole=whole))
        return self.segments[-1]

    @property
    def flags(self) -> list[str]:
        return [flag for segment in self.segments for flag in segment.flags]


class Source(NamedTuple):
    """A file, and what the caller has said about it."""

    path: Path
    content: bytes
    languages: Languages
    encoding: str = "utf-8"  # Where the file states none.

    @property
    def language(self) -> str:
        """The target's tag, if the model names it."""
        return tag_of(self.languages.target)


class Document(Protocol):
    def write(self, translate: Translate) -> bytes:
        """Is called twice: to collect the segments, and again once they have been translated."""


def cut(text: str, codes: "re.Pattern[str] | regex.Pattern[str]") -> Iterator[Piece]:
    """Text and codes in turn. Each kind of code is a group with its role's name."""
    at = 0
    for found in codes.finditer(text):
        role = Role[found.lastgroup or ""]
        name = "".join(re.findall(r"^</?(\w+)", found[0])).lower()  # Of a tag.
        yield text[at : found.start()]
        yield Code(role, found[0], name, " " if role is Role.SPACE else found[0])
        at = found.end()
    yield text[at:]


def joined(pieces: Iterable[Piece]) -> Iterator[Piece]:
    """With neighbouring texts as one."""
    texts: list[str] = []
    for piece in pieces:
        if isinstance(piece, str):
            texts.append(piece)
            continue
        if text := "".join(texts):
            yield text
        texts.clear()
        yield piece
    if text := "".join(texts):
        yield text


def written(pieces: Iterable[Piece], escape: Escape = str) -> str:
    """As the file has them."""
    return "".join(escape(p) if isinstance(p, str) else p.text for p in joined(pieces))


def shown(pieces: Iterable[Piece]) -> str:
    """As a memory or a reviewer has them."""
    return "".join(piece if isinstance(piece, str) else piece.shown for piece in pieces)
