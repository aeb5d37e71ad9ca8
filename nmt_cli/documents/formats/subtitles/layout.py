"""Sharing a sentence's translation out among its cues, and breaking it into lines."""

import math
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

from nmt_cli.text.pieces import Code, Piece, Role
from nmt_cli.text.words import UNSPACED, pattern

WIDTH = 42  # A line has this many columns. A Chinese or Japanese character takes two.

# A dash stays with the word before it, as at the start of a line it would mark a speaker.
_WORD = (
    rf"(?:{UNSPACED}[\p{{M}}\p{{Pe}}\p{{Pf}}\p{{Po}}]*"
    rf"|[^\s{UNSPACED}]+(?: [?!:;»–—]| -(?!\S))?)\s*|\s+"
)
_SLACK = 6  # A cut may move by this many columns to follow punctuation.

Word = list[Piece]  # It has its codes, and the space after it.


def shares(pieces: list[Piece], sources: Sequence[str]) -> list[list[Word]]:
    """Cut a translation into a part for each of the source's parts."""
    return list(_with_tags_closed(_shared_out(_words(pieces), list(map(_width, sources)))))


def wrapped(words: list[Word], indent: int) -> list[list[Word]]:
    """Break words into lines of about one length. `indent` columns are taken, as by a dash."""
    width = WIDTH - min(indent, WIDTH // 2)

    def fits(line: list[Word]) -> bool:
        text = "".join(piece for word in line for piece in word if isinstance(piece, str))
        return len(line) == 1 or _width(text.rstrip()) <= width

    least = max(math.ceil((sum(map(_length, words)) - 1) / width), 1)
    for count, slack in ((least, _SLACK), (least, 0), (least + 1, 0)):
        lines = _shared_out(words, [1] * min(count, len(words)), slack)
        if all(map(fits, lines)):
            return lines
    lines = [[]]
    for word in words:
        if fits([*lines[-1], word]):
            lines[-1].append(word)
        else:
            lines.append([word])
    return lines


def _words(pieces: list[Piece]) -> list[Word]:
    """Cut pieces wherever a line or a cue may end."""
    words, has_ended = [list[Piece]()], False
    for piece in pieces:
        for part in pattern(_WORD).findall(piece) if isinstance(piece, str) else [piece]:
            trails = part.isspace() if isinstance(part, str) else part.role is Role.CLOSES
            if has_ended and not trails:
                words.append([])
                has_ended = False
            words[-1].append(part)
            if isinstance(part, str):
                has_ended = part[-1].isspace() or bool(pattern(UNSPACED).match(part))
    if len(words) > 1 and not _length(words[-1]):
        words[-2:] = [words[-2] + words[-1]]
    return words


def _shared_out(words: list[Word], weights: Sequence[int], slack: int = _SLACK) -> list[list[Word]]:
    """Share words out in proportion to the weights, but cut after punctuation if some is near.

    If there are too few words, one is repeated, so that no cue is empty.
    """
    if len(weights) == 1:
        return [words]
    if len(words) < len(weights):
        return [[words[index * len(words) // len(weights)]] for index in range(len(weights))]
    ends, cuts = list(accumulate(map(_length, words))), [0]
    total = sum(weights)
    for remaining, weight in zip(range(len(weights) - 1, 0, -1), accumulate(weights), strict=False):
        aim = ends[-1] * weight / total
        nearest = bisect_left(ends, aim)
        first, last = cuts[-1], len(words) - remaining - 1
        near = {min(max(index, first), last) for index in range(nearest - 3, nearest + 3)}
        costs = [
            (abs(ends[index] - aim) - slack * _ends_in_punctuation(words[index]), index)
            for index in near
        ]
        cuts.append(min(costs)[1] + 1)
    return [words[start:end] for start, end in pairwise([*cuts, len(words)])]


def _with_tags_closed(parts: list[list[Word]]) -> Iterator[list[Word]]:
    """Close each tag at the end of its cue, and open it again in the next."""
    opened = list[Code]()
    for index, share in enumerate(parts, 1):
        words = [[*opened, *share[0]], *share[1:]]
        for code in (piece for word in share for piece in word if isinstance(piece, Code)):
            if code.role is Role.OPENS:
                opened.append(code)
            elif code.role is Role.CLOSES:
                del opened[-1:]
        if index < len(parts):
            closing = [Code.of(Role.CLOSES, f"</{code.name}>") for code in reversed(opened)]
            words[-1] = [*words[-1], *closing]
        yield words


def _ends_in_punctuation(word: Word) -> bool:
    text = "".join(piece for piece in word if isinstance(piece, str)).rstrip()
    return text.endswith(tuple(",.;:!?…，。、！？"))


def _length(word: Word) -> int:
    return sum(_width(piece) for piece in word if isinstance(piece, str))


def _width(text: str) -> int:
    wide = 0 if text.isascii() else sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide
