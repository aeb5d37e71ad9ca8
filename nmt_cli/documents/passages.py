"""The parts of a segment that are translated, and how their codes travel as XML tags."""

import html
import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from nmt_cli.text.markup import escape
from nmt_cli.text.pieces import Code, Piece, Role, joined
from nmt_cli.text.words import has_letters
from nmt_cli.translation.source.spans import is_count
from nmt_cli.translation.source.splitting import split_sentences

_TAG = re.compile(r'<(?:(?:ph|x) id="(\d+)">[^<]*</\w+>|(?:br|g) id="(\d+)"/?>|/g>)')
_SPACES = (Role.SPACE, Role.BREAK, Role.BLOCK)


class Line(NamedTuple):
    """What the translator is asked."""

    text: str
    markup: str


class Passage:
    """Text with letters in it, and no space or formatting around the whole."""

    def __init__(self, pieces: list[Piece]) -> None:
        self.pieces = pieces
        if len(pieces) == 1:  # Plain prose is spared the cost of markup.
            self.line = Line(" ".join(str(pieces[0]).split()), "none")
        else:
            self.line = Line(" ".join("".join(map(self._tag, range(len(pieces)))).split()), "xml")

    def read(self, translation: str) -> list[Piece]:
        """The translation of `line`, with the codes in the places of their tags."""
        if self.line.markup == "none":
            return [translation]
        if "<n>" in translation:
            translation = self._without_sample(translation)
        pieces, opened, at = list[Piece](), list[int](), 0
        for tag in _TAG.finditer(translation):
            index = self._partners[opened.pop()] if tag[0] == "</g>" else int(tag[1] or tag[2])
            if tag[0].startswith("<g"):
                opened.append(index)
            pieces += html.unescape(translation[at : tag.start()]), self.pieces[index]
            at = tag.end()
        return list(joined([*pieces, html.unescape(translation[at:])]))

    def text(self, word: str = "") -> str:
        """Without formatting. `word` stands for each code that is one, in place of its spelling."""
        return "".join(_bare(piece, word) for piece in self.pieces)

    def sentences(self, language: str) -> "list[Passage | Piece]":
        """Cut at the ends of sentences, unless a pair of codes goes on across them."""
        text, ends, at = self.text("X"), list[int](), 0
        for sentence in split_sentences(text, language)[:-1]:
            ends.append(at := text.find(sentence, at) + len(sentence))
        sentences, at, closer = [list[Piece]()], 0, 0
        for index, piece in enumerate(self.pieces):
            closer = max(closer, self._partners.get(index, 0))
            start, at = at, at + len(_bare(piece, "X"))
            if isinstance(piece, str) and index >= closer:
                inside = ends[bisect_left(ends, start) : bisect_left(ends, at)]
                cuts = [0, *(end - start for end in inside), None]
                first, *others = (piece[a:b] for a, b in pairwise(cuts))
                sentences[-1].append(first)
                # Chinese has no space between sentences, but its translation may need one.
                sentences += [[each if each[:1].isspace() else f" {each}"] for each in others]
            else:
                sentences[-1].append(piece)
        return [part for sentence in sentences for part in split(sentence)]

    @cached_property
    def _partners(self) -> dict[int, int]:
        return _partners(self.pieces)

    @cached_property
    def _sample(self) -> tuple[int, str]:
        """The index of the first code with a sample count, and its digits. Or -1 for none.

        Digits that the text has too are of no use, as they could not be found again.
        """
        for index, piece in enumerate(self.pieces):
            if isinstance(piece, Code) and piece.sample is not None:
                digits = str(piece.sample)
                return (-1, "") if digits in re.findall(r"\d+", self.text("X")) else (index, digits)
        return -1, ""

    def _without_sample(self, translation: str) -> str:
        """The sample's code replaces its digits, or else the word that they have become."""
        index, digits = self._sample
        tag, bare = f'<ph id="{index}"></ph>', re.sub("</?n>", "", translation)
        new, found = re.subn(rf'(?<![\d"]){digits}(?!\d)', tag, bare, count=1)
        return new if found else re.sub(r"<n>\w*", tag, translation).replace("</n>", "")

    def _tag(self, index: int) -> str:
        piece = self.pieces[index]
        if isinstance(piece, str):
            return escape(piece)
        if index in self._partners:
            return f'<g id="{index}">' if piece.role is Role.OPENS else "</g>"
        if index == self._sample[0]:
            return f"<n>{piece.sample}</n>"
        if piece.role is Role.WORD:  # The model reads a number in the place of a count.
            return f'<ph id="{index}">{"%d" if is_count(piece.shown) else ""}</ph>'
        return f'<br id="{index}"/>' if piece.role in _SPACES else f'<x id="{index}"></x>'


def split(source: list[Piece]) -> Iterator[Passage | Piece]:
    """The passages of a segment, and what stays between them."""
    pieces, start = list(joined(source)), 0
    if len(pieces) == 1 and isinstance(text := pieces[0], str) and text == text.strip():
        yield Passage(pieces) if has_letters(text) else text  # Most are such, and this is quicker.
        return
    for index, piece in enumerate(pieces):
        if isinstance(piece, Code) and _is_block(piece, pieces, index):
            yield from _trimmed(pieces[start:index])
            yield piece
            start = index + 1
    yield from _trimmed(pieces[start:])


def is_balanced(pieces: list[Piece]) -> bool:
    """Whether every code that opens or closes has its partner."""
    halves = (p for p in pieces if isinstance(p, Code) and p.role in (Role.OPENS, Role.CLOSES))
    return len(list(halves)) == len(_partners(pieces))


def _is_block(code: Code, pieces: list[Piece], index: int) -> bool:
    if code.role is Role.BREAK:
        following = "".join(_bare(piece, "x") for piece in pieces[index + 1 : index + 5])
        return not following.lstrip(" ")[:1].islower()
    return code.role is Role.BLOCK


def _trimmed(pieces: list[Piece]) -> Iterator[Passage | Piece]:
    """A passage, and around it the spaces and codes that the model need not see."""
    if not any(isinstance(piece, str) and has_letters(piece) for piece in pieces):
        yield from pieces
        return
    partners, start, end = _partners(pieces), 0, len(pieces) - 1

    def is_outside(index: int) -> bool:
        if isinstance(piece := pieces[index], str):
            return piece.isspace()
        return piece.role is not Role.WORD and abs(partners.get(index, index) - index) <= 1

    while start < end:
        if partners.get(start) == end:
            start, end = start + 1, end - 1
        elif is_outside(start):
            start += 1
        elif is_outside(end):
            end -= 1
        else:
            break
    before, inner, after = pieces[:start], pieces[start : end + 1], pieces[end + 1 :]
    if isinstance(first := inner[0], str):
        inner[0] = first.lstrip()
        before.append(first.removesuffix(first.lstrip()))
    if isinstance(last := inner[-1], str):
        inner[-1] = last.rstrip()
        after.insert(0, last.removeprefix(last.rstrip()))
    yield from filter(None, [*before, Passage(inner), *after])


def _partners(pieces: list[Piece]) -> dict[int, int]:
    """The index of each paired code's partner.

    Pairs may change places, but other codes keep their order. So where two pairs cross, neither
    counts, nor does any around them.
    """
    partners, opened = dict[int, int](), list[tuple[int, str]]()
    for index, piece in enumerate(pieces):
        if isinstance(piece, Code) and piece.role is Role.OPENS:
            opened.append((index, piece.name))
        elif isinstance(piece, Code) and piece.role is Role.CLOSES:
            if opened and opened[-1][1] == piece.name:
                opener, _ = opened.pop()
                partners[opener], partners[index] = index, opener
            else:
                opened.clear()
    return partners


def _bare(piece: Piece, word: str) -> str:
    if isinstance(piece, str):
        return piece
    if piece.role is Role.WORD:
        return word or piece.shown
    return " " if piece.role in _SPACES else ""
