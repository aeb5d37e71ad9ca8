"""Putting a source's codes into a translation that a person wrote as plain text."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import takewhile

from nmt_cli.text.pieces import Code, Piece, Role, joined
from nmt_cli.text.spans import find_spans
from nmt_cli.text.words import word_ranges

_UNNAMED_PLACEHOLDER = re.compile(r"%[-+#.\d]*[a-zA-Z]")

Word = tuple[str, Piece]  # The first item is the space before it.


def spelled_out(text: str, codes: Sequence[Code]) -> list[Piece]:
    """Put each of the codes where the text spells it, if it does."""
    spellings = sorted({code.shown for code in codes if code.shown}, key=len, reverse=True)
    if not spellings:
        return [text]
    unused = list(codes)
    pieces: list[Piece] = [*re.split(f"({'|'.join(map(re.escape, spellings))})", text)]
    for index in range(1, len(pieces), 2):
        if code := next((code for code in unused if code.shown == pieces[index]), None):
            pieces[index] = code
            unused.remove(code)
    return list(joined(pieces))


def placeholders(message: str) -> list[str]:
    """List a message's placeholders without their numbers. Of an ICU choice, take its argument."""
    message = re.sub(r"%\d+\$", "%", message)
    spans = (message[start:end] for start, end in find_spans(message, ()))
    return sorted(span.partition(",")[0] for span in spans if span[0] in "%{$")


def takes_same_arguments(source: str, target: str) -> bool:
    """Tell whether a program can use a message's translation, in which its syntax is spelled."""
    unnamed = _UNNAMED_PLACEHOLDER.findall(target)
    if unnamed and unnamed != _UNNAMED_PLACEHOLDER.findall(source):
        return False  # They take their arguments in turn, so they must keep their order.
    return _syntax(target) == _syntax(source)


def with_formatting(target: list[Piece], source: list[Piece]) -> list[Piece]:
    """Guess where the source's formatting belongs. It keeps its order, and so its nesting."""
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


def _syntax(message: str) -> tuple[list[str], int, int]:
    """Return what a translation must keep: placeholders, per cent signs and paired braces."""
    return placeholders(message), message.count("%"), message.count("{") - message.count("}")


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
    """Yield the range of target words for each source word.

    What both sides share, such as names and punctuation, is matched. The rest goes in proportion.
    """
    matcher = SequenceMatcher(None, source, target, autojunk=False)
    for _, first, last, start, end in matcher.get_opcodes():
        for index in range(last - first):
            share = (end - start) / (last - first)
            yield start + round(index * share), start + round((index + 1) * share)
