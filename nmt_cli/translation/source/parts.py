"""A line, once it is ready for the model, and its parts."""

from dataclasses import dataclass, field
from typing import NamedTuple

from nmt_cli.text.markup import Tag
from nmt_cli.text.words import Range
from nmt_cli.translation.source.tracked import Tracked


class Kept(NamedTuple):
    """A protected span, an entity or a term: something that the translation must have."""

    start: int  # In its part, where a span has a stand-in.
    end: int
    forms: tuple[str, ...]  # The model is to write one of these. Empty, if it is left out.
    flag: str  # For a line in which it does not.
    text: str | None = None  # What takes the place of a stand-in.
    origin: Range | None = None  # In the line, of one that is left out.
    touches: tuple[bool, bool] = (False, False)  # A tag, the word before it or the one after.


class Prefix(NamedTuple):
    """The start of a part's translation, as the user has typed it, but with stand-ins."""

    text: str = ""  # A space at its end says that its last word is whole.
    spans: tuple[tuple[int, Range], ...] = ()  # An index into `kept`, and where its stand-in is.

    @classmethod
    def of(cls, typed: str, kept: tuple[Kept, ...]) -> "Prefix":
        untyped = {index: each.text for index, each in enumerate(kept) if each.text}
        text, spans, at = "", [], 0
        while at < len(typed):
            if here := [index for index, span in untyped.items() if typed.startswith(span, at)]:
                index = max(here, key=lambda index: len(untyped[index]))
                spans.append((index, (len(text), len(text) + len(kept[index].forms[0]))))
                text, at = text + kept[index].forms[0], at + len(untyped.pop(index))
            else:
                text, at = text + typed[at], at + 1
        return cls(text, tuple(spans))

    @property
    def length(self) -> int:
        return len(self.text.rstrip(" "))


NO_PREFIX = Prefix()


class Part(NamedTuple):
    source: Tracked
    ids: list[int]  # Empty if it is copied.
    kept: tuple[Kept, ...] = ()
    spaced: bool = True  # From the part before.
    capitals: bool = False


@dataclass
class Line:
    text: str  # As it was given.
    code: str = ""  # Of the target language, as in >>fra<<.
    parts: list[Part] = field(default_factory=list)  # Each is searched apart.
    sentences: int = 0
    tags: list[Tag] = field(default_factory=list)  # The outermost.
    flags: set[str] = field(default_factory=set)
    prefix: str = ""  # Of its translation.
    number: int = 0  # In its text. Its samples depend on it.
