"""A text with tags, whose caller says which elements stay as they are and which end a sentence."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from nmt_cli.documents.segments import Translate
from nmt_cli.text import markup
from nmt_cli.text.pieces import Code, Piece, Role, bare, joined, partners, written

_LINE_BREAK = re.compile(r"((?<![ \t])[ \t]*+[\r\n]\s*)")


class TagRules(NamedTuple):
    markup: str  # It is xml or html.
    ignored: frozenset[str] = frozenset()  # Each of these elements is kept, as one word.
    splitting: frozenset[str] = frozenset()
    non_splitting: frozenset[str] = frozenset()
    outline: bool = True  # In XML, an element ends a sentence unless it lies within text.
    lines: bool = True  # A line break ends a sentence.


class TaggedText:
    """The text may be a fragment, and need not be well-formed."""

    def __init__(self, text: str, rules: TagRules) -> None:
        self._text, self._rules = text, rules
        pieces = list(joined(self._with_ignored(markup.read(text, rules.markup))))
        self._pieces = list(self._with_blocks(pieces))

    def translated(self, translate: Translate) -> bytes:
        segment = translate(self._pieces, "")
        text = written(segment.target, markup.escape) if segment.changed else self._text
        return text.encode("utf-8-sig")

    def _with_ignored(self, pieces: list[Piece]) -> Iterator[Piece]:
        """Make one word of each ignored element. Outside them, an entity is its character."""
        end, other_half = -1, partners(pieces)
        for index, piece in enumerate(pieces):
            if index <= end:
                continue
            if isinstance(piece, str):
                yield piece
            elif piece.role is Role.CHARACTER:
                yield piece.shown
            elif piece.name in self._rules.ignored:
                end = max(other_half.get(index, index), index)
                yield Code.of(Role.WORD, written(pieces[index : end + 1]), piece.name)
            else:
                yield piece

    def _with_blocks(self, pieces: list[Piece]) -> Iterator[Piece]:
        rules = self._rules
        outline = _outline(pieces) if rules.outline and rules.markup == "xml" else set()
        for index, piece in enumerate(pieces):
            if isinstance(piece, str):
                parts = _LINE_BREAK.split(piece) if rules.lines else [piece]
                yield from (Code.of(Role.BLOCK, p) if n % 2 else p for n, p in enumerate(parts))
            elif piece.name in rules.non_splitting:
                yield piece._replace(block=False)
            elif piece.name in rules.splitting or piece.block or index in outline:
                yield piece._replace(role=Role.BLOCK)
            else:
                yield piece


def _outline(pieces: list[Piece]) -> set[int]:
    """Return the indices of the structural tags, whose element has no text as a sibling."""
    other_half, outline = partners(pieces), set[int]()
    contents = [(0, len(pieces))]
    while contents:
        index, end = contents.pop()
        elements, has_text = [], False
        while index < end:
            piece, last = pieces[index], other_half.get(index, index)
            if last > index:
                elements.append((index, last))
            elif bare(piece, "word").strip():
                has_text = True
            index = last + 1
        if not has_text:
            outline.update(tag for element in elements for tag in element)
            contents += ((first + 1, last) for first, last in elements)
    return outline
