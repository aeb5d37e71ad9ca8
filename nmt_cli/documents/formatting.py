"""Guessing where a source's formatting belongs in a translation from the memory, which has none."""

from collections import defaultdict
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import takewhile

from nmt_cli.text.pieces import Code, Piece, Role, joined
from nmt_cli.text.words import word_ranges

Word = tuple[str, Piece]  # With the space before it.


def with_formatting(target: list[Piece], source: list[Piece]) -> list[Piece]:
    """The codes keep their order, so they nest as they did."""
    words, source_words = list(_words(target)), list[Piece]()
    codes = list[tuple[Code, int]]()  # Each with the number of source words before it.
    for _, word in _words(source):
        if isinstance(word, str) or word.role is Role.WORD:
            source_words.append(word)
        elif not word.shown.isspace():
            codes.append((word, len(source_words)))
    ranges = list(_aligned(source_words, [word for _, word in words]))

    placed, at, previous = defaultdict[int, list[Code]](list), 0, 0
    for code, count in codes:
        if code.role is Role.OPENS and count < len(ranges):
            wanted = min(ranges[count][0], len(words) - 1)
        else:
            wanted = ranges[count - 1][1] if count else 0
        needs_word = code.role is Role.CLOSES and count > previous  # An empty link is lost.
        at, previous = min(max(wanted, at + needs_word), len(words)), count
        placed[at].append(code)

    pieces = list[Piece]()
    for index, (space, word) in enumerate([*words, ("", "")]):
        closing = list(takewhile(lambda code: code.role is not Role.OPENS, placed[index]))
        pieces += *closing, space, *placed[index][len(closing) :], word
    return list(joined(pieces))


def _words(pieces: list[Piece]) -> Iterator[Word]:
    space = ""
    for piece in pieces:
        if isinstance(piece, Code):
            yield space, piece
            space = ""
            continue
        at = 0
        for start, end in word_ranges(piece):
            yield piece[at:start], piece[start:end]
            at = end
        space = piece[at:]


def _aligned(source: list[Piece], target: list[Piece]) -> Iterator[tuple[int, int]]:
    """The range of target words for each source word.

    What both sides share, such as names and punctuation, is matched. The rest goes in proportion.
    """
    matcher = SequenceMatcher(None, source, target, autojunk=False)
    for _, first, last, start, end in matcher.get_opcodes():
        for index in range(last - first):
            share = (end - start) / (last - first)
            yield start + round(index * share), start + round((index + 1) * share)
