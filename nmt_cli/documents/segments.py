"""What a format and the translating side exchange: segments."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, Protocol, TypedDict, Unpack

from nmt_cli.documents.languages import tag_of
from nmt_cli.text.languages import Languages
from nmt_cli.text.pieces import Piece

# A translation comes from one of these. "source" stands for a text that was copied.
Origin = Literal["model", "memory", "source", "person"]


class CloseMatch(NamedTuple):
    percent: int
    source: str
    target: str
    new_source: str = ""  # It is the match of this part of a segment, which has no tags here.
    new_target: str = ""


class Lesson(NamedTuple):
    """A person's translation in an output, from which other segments may learn."""

    source: str
    target: str
    is_current: bool  # Otherwise its source has changed or gone.


@dataclass
class Segment:
    """A paragraph, a message or the like, with its translation."""

    place: str  # It tells a reviewer where to look, as "line 12" does.
    source: list[Piece]
    target: list[Piece] = field(default_factory=list)
    changed: bool = False  # If not, a format keeps the source's bytes.
    flags: list[str] = field(default_factory=list)
    matches: list[CloseMatch] = field(default_factory=list)
    confidence: float = 0.0  # This is the lowest mean log-probability of its passages.
    passages: int = 0  # This many parts of it were translated apart.
    remembered: int = 0  # This many of those came from the memory.
    corrected: bool = False  # A person has written it.
    count: int | None = None  # It is the plural form that this count takes.
    basis: list[str] = field(default_factory=list)  # These terms and matches bear on it.
    lessons: list[str] = field(default_factory=list)  # So do these corrections of similar text.
    closest_lessons: list[str] = field(default_factory=list)  # Without these, it is stale.


class Usage(TypedDict, total=False):
    """What the memory needs to know about a segment, besides its text."""

    whole: bool  # It is a message in its own syntax, and only the memory is asked.
    context: str  # It has this key, or the like.
    count: int | None  # It is the plural form that this count takes.


class Translate(Protocol):
    def __call__(self, source: list[Piece], place: str, /, **usage: Unpack[Usage]) -> Segment: ...


class Recorder:
    """A `Translate` that keeps the segments which pass through it."""

    def __init__(self, translate: Translate) -> None:
        self._translate, self.segments = translate, list[Segment]()

    def __call__(self, source: list[Piece], place: str, /, **usage: Unpack[Usage]) -> Segment:
        segment = self._translate(source, place, **usage)
        segment.count = usage.get("count")
        self.segments.append(segment)
        return segment

    @property
    def flags(self) -> list[str]:
        return [flag for segment in self.segments for flag in segment.flags]

    @property
    def origin(self) -> Origin:
        if any(segment.passages > segment.remembered for segment in self.segments):
            return "model"
        if any(segment.corrected for segment in self.segments):
            return "person"
        return "memory" if any(segment.remembered for segment in self.segments) else "source"


class Source(NamedTuple):
    """A file, and what the caller has said about it."""

    path: Path
    content: bytes
    languages: Languages
    encoding: str = "utf-8"  # It holds unless the file states another.
    known_texts: Sequence[str] = ()  # A translated file was written with these texts for its units.
    columns: Sequence[str] = ()  # These columns of a table are translated, by title or by number.
    known_parts: frozenset[str] = frozenset()  # Its source's comments and tags had these digests.

    @property
    def language(self) -> str:
        """The target language's tag, or nothing if the model does not name its languages."""
        return tag_of(self.languages.target)


def untranslated(source: list[Piece], place: str, /, **usage: Unpack[Usage]) -> Segment:
    """A `Translate` that changes nothing."""
    return Segment(place, source, source)
