"""The parts of a segment that are translated, and the spaces and codes that stay between them."""

import re
from collections.abc import Iterator
from functools import cached_property

from nmt_cli.text.pieces import Code, Piece, Role, bare, joined, partners
from nmt_cli.text.words import has_letters
from nmt_cli.translation.source.sentences import split_sentences

_AROUND_SAMPLE = Code(Role.OPENS, "", "sample"), Code(Role.CLOSES, "", "sample")


class Passage:
    """Text with letters in it, and no space or formatting around the whole."""

    def __init__(self, pieces: list[Piece]) -> None:
        self.pieces = pieces

    @cached_property
    def question(self) -> tuple[Piece, ...]:
        """The pieces to give to the translator. Each code has its index in place of its spelling.

        So passages that differ only in a link's address, say, are translated once.
        """
        return tuple(each for index in range(len(self.pieces)) for each in self._asked(index))

    def with_own_codes(self, answer: list[Piece]) -> list[Piece]:
        """Put this passage's codes into the translation of its question."""
        if _AROUND_SAMPLE[0] in answer:
            answer = self._without_sample(answer)
        return list(joined(map(self._own, answer)))

    def text(self, word: str = "") -> str:
        """Return the text without formatting. `word`, if given, stands for each WORD code."""
        return "".join(bare(piece, word) for piece in self.pieces)

    def sentences(self, language: str) -> "Iterator[Passage | Piece]":
        for number, sentence in enumerate(split_sentences(self.pieces, language)):
            # Chinese has no space between sentences, but its translation may need one.
            gap = " " if number and not str(sentence[0])[:1].isspace() else ""
            yield from split([gap, *sentence])

    def _asked(self, index: int) -> Iterator[Piece]:
        piece = self.pieces[index]
        if isinstance(piece, Code) and index == self._sample_index:
            yield from (_AROUND_SAMPLE[0], str(piece.sample), _AROUND_SAMPLE[1])
        elif isinstance(piece, Code):
            yield Code(piece.role, str(index), piece.name, bare(piece))
        elif len(self.pieces) == 1:
            yield " ".join(piece.split())
        else:  # Among other markup, as in "Settings > <b>Region & Language</b>", these must stay.
            for part in filter(None, re.split("([&<>])", re.sub(r"\s+", " ", piece))):
                yield Code.of(Role.CHARACTER, part) if part in "&<>" else part

    def _own(self, piece: Piece) -> Piece:
        if isinstance(piece, str):
            return piece
        return piece.shown if piece.role is Role.CHARACTER else self.pieces[int(piece.text)]

    @cached_property
    def _sample_index(self) -> int | None:
        """The index of the first code with a sample count, unless the text has that number too."""
        for index, piece in enumerate(self.pieces):
            if isinstance(piece, Code) and piece.sample is not None:
                return None if str(piece.sample) in re.findall(r"\d+", self.text("X")) else index
        return None

    def _without_sample(self, answer: list[Piece]) -> list[Piece]:
        """Put the count's code in place of its sample, or else of the word that this has become."""
        code = Code(Role.WORD, str(self._sample_index))
        count = self._own(code)
        assert isinstance(count, Code)
        pieces = list(joined(piece for piece in answer if piece not in _AROUND_SAMPLE))
        for index, piece in enumerate(pieces):
            if isinstance(piece, str) and (at := re.search(rf"(?<!\d){count.sample}(?!\d)", piece)):
                around = piece[: at.start()], code, piece[at.end() :]
                return [*pieces[:index], *around, *pieces[index + 1 :]]
        pieces = list(joined(answer))
        index = pieces.index(_AROUND_SAMPLE[0])
        if isinstance(word := pieces[index + 1], str):
            pieces[index + 1] = re.sub(r"^\w+", "", word)
        pieces[index] = code
        pieces.remove(_AROUND_SAMPLE[1])
        return pieces


def split(source: list[Piece]) -> Iterator[Passage | Piece]:
    """Yield the passages of a segment, and what stays between them."""
    pieces, start = list(joined(source)), 0
    if len(pieces) == 1 and isinstance(text := pieces[0], str) and text == text.strip():
        yield Passage(pieces) if has_letters(text) else text  # Most segments are one bare text.
        return
    for index, piece in enumerate(pieces):
        if isinstance(piece, Code) and _is_block(piece, pieces, index):
            yield from _trimmed(pieces[start:index])
            yield piece
            start = index + 1
    yield from _trimmed(pieces[start:])


def _is_block(code: Code, pieces: list[Piece], index: int) -> bool:
    """A line break ends a text, unless a small letter follows it."""
    if code.role is Role.BREAK:
        following = "".join(bare(piece, "x") for piece in pieces[index + 1 : index + 5])
        return not following.lstrip(" ")[:1].islower()
    return code.role is Role.BLOCK


def _trimmed(pieces: list[Piece]) -> Iterator[Passage | Piece]:
    """Yield a passage, and around it the spaces and codes that the model need not see."""
    if not any(isinstance(piece, str) and has_letters(piece) for piece in pieces):
        yield from pieces
        return
    other_half, start, end = partners(pieces), 0, len(pieces) - 1

    def is_outside(index: int) -> bool:
        if isinstance(piece := pieces[index], str):
            return piece.isspace()
        return piece.role is not Role.WORD and abs(other_half.get(index, index) - index) <= 1

    while start < end:
        if other_half.get(start) == end:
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
