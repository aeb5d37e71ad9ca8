"""Text with inline codes, such as tags and placeholders.

Documents and lines with markup are read into pieces, and the translator gives pieces back.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import Enum, auto
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import regex


class Role(Enum):
    """A role says how an inline code acts in its sentence: as a word or a space, say."""

    OPENS = auto()  # It and the CLOSES of the same name go around their words' translation.
    CLOSES = auto()
    MARK = auto()  # It stands beside words, as a footnote's number or a picture does.
    WORD = auto()  # It is a word of the sentence, as a placeholder or a piece of code is.
    CHARACTER = auto()  # It is an escape for one character, as &amp; is.
    SPACE = auto()  # It separates two words.
    BREAK = auto()  # It is a line break, which may or may not end a sentence.
    BLOCK = auto()  # It separates two texts, which are translated apart.


class Code(NamedTuple):
    """An inline code: a part of a text that is not prose."""

    role: Role
    text: str  # The file spells it this way.
    name: str = ""
    shown: str = ""  # A translation memory or a reviewer spells it this way.
    changed: bool = False  # It holds a translation of its own, such as a picture's description.
    sample: int | None = None  # The model reads this count in its place, to get a plural form.
    block: bool = False  # No sentence goes on across it, as with either tag of <p></p>.

    @classmethod
    def of(cls, role: Role, text: str, name: str = "") -> "Code":
        return cls(role, text, name, text)


class Copied(str):
    """Text that a translation has taken over from its source, such as a URL."""


Piece = str | Code
Escape = Callable[[str], str]  # It writes text so that a format reads it as text.

SEPARATORS = (Role.SPACE, Role.BREAK, Role.BLOCK)


def cut(text: str, codes: "re.Pattern[str] | regex.Pattern[str]") -> Iterator[Piece]:
    """Cut a text into pieces. The pattern has a group for each role, with that role's name."""
    at = 0
    for found in codes.finditer(text):
        role = Role[found.lastgroup or ""]
        tag_name = "".join(re.findall(r"^</?(\w+)", found[0])).lower()
        yield text[at : found.start()]
        yield Code(role, found[0], tag_name, " " if role is Role.SPACE else found[0])
        at = found.end()
    yield text[at:]


def joined(pieces: Iterable[Piece]) -> Iterator[Piece]:
    """Join neighbouring texts, and leave out empty ones."""
    for is_text, group in groupby(pieces, lambda piece: isinstance(piece, str)):
        if not is_text:
            yield from group
        elif text := "".join(map(str, group)):
            yield text


def written(pieces: Iterable[Piece], escape: Escape = str) -> str:
    """Spell the pieces as their file does."""
    return "".join(escape(p) if isinstance(p, str) else p.text for p in joined(pieces))


def shown(pieces: Iterable[Piece]) -> str:
    """Spell the pieces as a translation memory or a reviewer does."""
    return "".join(piece if isinstance(piece, str) else piece.shown for piece in pieces)


def bare(piece: Piece, word: str = "") -> str:
    """Return what a piece adds to its sentence. `word`, if given, stands for each WORD code."""
    if isinstance(piece, str):
        return piece
    if piece.role is Role.WORD:
        return word or piece.shown
    return " " if piece.role in SEPARATORS else ""


def partners(pieces: Sequence[Piece]) -> dict[int, int]:
    """Map the index of each code that opens or closes a pair to the index of its other half.

    Pairs may change places in a translation, but other codes keep their order. So where two pairs
    cross, neither counts as a pair, and nor does any pair around them.
    """
    found = dict[int, int]()
    opened = list[tuple[int, str]]()
    for index, piece in enumerate(pieces):
        if isinstance(piece, Code) and piece.role is Role.OPENS:
            opened.append((index, piece.name))
        elif isinstance(piece, Code) and piece.role is Role.CLOSES:
            if opened and opened[-1][1] == piece.name:
                opener, _ = opened.pop()
                found[opener], found[index] = index, opener
            else:
                opened.clear()
    return found


def is_balanced(pieces: Sequence[Piece]) -> bool:
    """Tell whether every code that opens or closes a pair has its partner."""
    halves = [p for p in pieces if isinstance(p, Code) and p.role in (Role.OPENS, Role.CLOSES)]
    return len(halves) == len(partners(pieces))
