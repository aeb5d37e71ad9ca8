"""What a format and the translating side exchange: text with inline codes."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from nmt_cli.documents.languages import tag_of
from nmt_cli.text.languages import Languages
from nmt_cli.text.pieces import Piece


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
