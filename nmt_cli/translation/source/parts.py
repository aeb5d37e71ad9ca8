"""A line, once it is ready for the model, and its parts."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from nmt_cli.search.processors.following import Following
from nmt_cli.text.pieces import Copied, Piece, shown, written
from nmt_cli.text.words import Range
from nmt_cli.translation.source.tags import Tag
from nmt_cli.translation.source.tracked import Tracked

if TYPE_CHECKING:
    from nmt_cli.memory import ExactMatch


class FragmentStart(Copied):
    """An empty marker in a span that tags cut into fragments, as they cut H<sub>2</sub>O.

    The pieces from here to the next marker stood at `origin` in the line.
    """

    origin: Range


class Kept(NamedTuple):
    """A protected span, an entity or a term: something that the translation must have."""

    start: int  # Both positions are in the part's text, where a span has its stand-in.
    end: int
    forms: tuple[str, ...]  # The model is to write one. A span that it does not read has none.
    flag: str  # The line gets this flag if the model writes none of them.
    span: tuple[Piece, ...] = ()  # It takes the place of the stand-in. A term has none.
    origin: Range | None = None  # A span that the model does not read stood here in the line.
    touches: tuple[bool, bool] = (False, False)  # No space goes before the span, and after it.


class Prefix(NamedTuple):
    """The start of a part's translation, as the user has typed it, but with stand-ins."""

    text: str = ""  # A space at its end says that its last word is whole.
    spans: tuple[tuple[int, Range], ...] = ()  # An index into `kept`, and where its stand-in is.

    @classmethod
    def of(cls, typed: str, kept: tuple[Kept, ...]) -> "Prefix":
        """Put stand-ins in place of the spans that the user has typed."""
        untyped = {index: written(each.span) for index, each in enumerate(kept) if each.span}
        text, spans, at = "", [], 0
        while at < len(typed):
            if here := [index for index, span in untyped.items() if typed.startswith(span, at)]:
                index = max(here, key=lambda index: len(untyped[index]))
                spans.append((index, (len(text), len(text) + len(kept[index].forms[0]))))
                text += kept[index].forms[0]
                at += len(untyped.pop(index))
            else:
                text += typed[at]
                at += 1
        return cls(text, tuple(spans))

    @property
    def length(self) -> int:
        return len(self.text.rstrip(" "))


NO_PREFIX = Prefix()


class Adaptation(NamedTuple):
    """What a part's close matches in the memory give to its searches."""

    following: Following
    spellings: dict[str, str]  # It maps an approved word as the subwords decode it to its spelling.

    def respelled(self, text: str) -> str:
        return " ".join(self.spellings.get(word, word) for word in text.split(" "))


class Part(NamedTuple):
    """A range of a line that is searched as one sentence, or copied."""

    source: Tracked
    ids: list[int]  # A part that is copied has none.
    kept: tuple[Kept, ...] = ()
    spaced: bool = True  # Whether a space separates it from the part before.
    capitals: bool = False  # Whether its translation is to be put in capitals.
    adaptation: Adaptation | None = None

    @property
    def with_spans(self) -> str:
        """The source's text, with its spans in place of their stand-ins."""
        spans = ((kept.start, kept.end, shown(kept.span)) for kept in self.kept if kept.span)
        return self.source.edited(spans).text


@dataclass
class Line:
    text: str = ""  # This is the line as it was given, unless it was given as pieces.
    code: str = ""  # It names the target language, as >>fra<< does.
    parts: list[Part] = field(default_factory=list)
    sentences: int = 0
    tags: list[Tag] = field(default_factory=list)  # These are the outermost ones.
    flags: set[str] = field(default_factory=set)
    prefix: str = ""  # The translation must start with this.
    number: int = 0  # The line's samples depend on its number in the input.
    approved: "ExactMatch | None" = None  # A line that the memory has needs no parts.
