"""Text with inline codes, such as tags and placeholders."""

import re
from collections.abc import Callable, Iterable, Iterator
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple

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
