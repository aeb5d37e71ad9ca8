"""A line, once it is ready for the model."""

from dataclasses import dataclass, field
from typing import NamedTuple

from nmt_cli.text.words import Range
from nmt_cli.translation.source.markup import Tag
from nmt_cli.translation.source.tracked import Tracked


class Kept(NamedTuple):
    """A protected span, an entity or a term: something that the translation must have."""

    start: int  # In its part, where a span has a stand-in.
    end: int
    forms: tuple[str, ...]  # The model is to write one of these. Empty, if it is left out.
    flag: str  # For a line in which it does not.
    text: str | None = None  # What takes the place of a stand-in.
    origin: Range | None = None  # In the line, of one that is left out.


class Part(NamedTuple):
    source: Tracked
    ids: list[int]  # Empty if it is copied.
    kept: tuple[Kept, ...] = ()
    spaced: bool = True  # From the part before.
    capitals: bool = False


@dataclass
class Line:
    text: str
    code: str = ""  # Of the target language, as in >>fra<<.
    parts: list[Part] = field(default_factory=list)  # Each is searched apart.
    sentences: int = 0
    tags: list[Tag] = field(default_factory=list)
    flags: set[str] = field(default_factory=set)
    prefix: str = ""  # Of its translation.
