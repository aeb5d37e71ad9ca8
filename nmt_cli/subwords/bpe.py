"""Byte-pair encoding (Sennrich et al. 2016) through subword-nmt, made lossless."""

import io
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import redirect_stderr, suppress
from functools import cache, cached_property
from typing import TYPE_CHECKING, Self

from nmt_cli.subwords.base import RESERVED, SPACE, Lossless, alphabet, byte_ids, frequent_words

if TYPE_CHECKING:
    import regex

END = "</w>"  # subword-nmt puts this on a unit's last symbol.
JOINER = "￭"  # It marks where a unit touches its neighbour: "(a)," is "(￭ a ￭) ￭,".
GLUE = "\x1f"  # It stands for the joiner in decoding. No normalised text holds this white space.
_GLUED = re.compile(f" ?{GLUE} ?")
_NO_TEXT = "\t"
_HEADER = "#version: 0.2\n"

# Punctuation stands alone, so no piece can spell "</w>" or "@@". The cap on a run of letters
# keeps subword-nmt's quadratic merging quick.
LETTER, LONGEST_RUN = r"[\p{L}\p{M}\p{N}\u200c\u200d]", 64


class Bpe(Lossless):
    kind = "bpe"
    default_size = 37_000
    file_names = ("bpe.codes", "bpe.vocab")

    @classmethod
    def learn(
        cls, counts: Mapping[str, int], size: int, on_progress: Callable[[int], None]
    ) -> Self:
        from subword_nmt.learn_bpe import learn_bpe

        units: Counter[str] = Counter()
        for word, count in counts.items():
            for left, text, right in _split(word):
                if text != JOINER:
                    units[left + text + right] += count
        words = frequent_words(units)
        symbols = alphabet(((_mark_end(list(word)), n) for word, n in words.items()), size)
        pieces = dict.fromkeys([*RESERVED, END, JOINER, *symbols])
        codes = _Codes(pieces, size, on_progress)
        if any(len(word) > 1 for word in words):  # With no pair to count, learn_bpe raises.
            lines = (f"{word} {count}" for word, count in words.items())
            with suppress(_Full), redirect_stderr(io.StringIO()):  # It draws its own progress bar.
                learn_bpe(lines, codes, num_symbols=2 * size, is_dict=True)
        vocabulary = "".join(f"{piece}\n" for piece in pieces)
        return cls({"bpe.codes": "".join(codes.lines).encode(), "bpe.vocab": vocabulary.encode()})

    def with_tags(self, tags: Sequence[str]) -> Self:
        lines = "".join(f"{tag}\n" for tag in tags).encode()
        return type(self)(self.files | {"bpe.vocab": self.files["bpe.vocab"] + lines})

    def _load(self) -> list[str]:
        lines = self.files["bpe.codes"].decode().split("\n")[1:-1]
        # If a merge is listed twice, subword-nmt takes its first rank.
        self.merges = {tuple(line.split(" ")): n for n, line in reversed([*enumerate(lines)])}
        pieces = self.files["bpe.vocab"].decode().split("\n")[:-1]
        self._ids = {piece: index for index, piece in enumerate(pieces)}
        # If each token has only one merge, a word that is a token is merged as it was in learning.
        merged = {left + right for left, right in self.merges}
        self._whole = merged if len(merged) == len(self.merges) else set()
        return pieces

    def _encode_word(self, word: str) -> list[int]:
        if word.isalnum() and len(word) <= LONGEST_RUN:  # Most words are one unit.
            return self._encode_unit(word)
        ids = []
        for left, text, right in _split(word):
            if text == JOINER:  # A joiner in the user's text must not join anything.
                joiner = [self._ids[JOINER]]
                ids += joiner * len(left) + byte_ids(text) + joiner * len(right) + [self._ids[END]]
            else:
                ids += self._encode_unit(left + text + right)
        return ids

    def _encode_unit(self, unit: str) -> list[int]:
        if unit[-1] + END not in self._ids:  # The end then gets a symbol of its own.
            unit += _NO_TEXT
        if unit + END in self._whole:
            return [self._ids[unit + END]]
        from subword_nmt.apply_bpe import encode

        ids = []
        for piece in _mark_end(encode(unit, self.merges, {}, None, "", (0, 2), cache={})):
            piece = piece.removeprefix(_NO_TEXT)
            ids += [self._ids[piece]] if piece in self._ids else byte_ids(piece)
        return ids

    def spell(self, piece: str) -> str:
        return piece.replace(END, " ").replace(JOINER, GLUE)

    def letters(self, piece: str) -> str:
        return super().letters(piece.removesuffix(END).replace(JOINER, "").replace(SPACE, "?"))

    @cached_property
    def word_starts(self) -> frozenset[int]:
        return frozenset(i for i in self.learned if not self.pieces[i].startswith((JOINER, END)))

    def is_ending(self, token: int) -> bool:
        return self.pieces[token].endswith(END) and JOINER not in self.pieces[token]

    def spellings(self, text: str, glued: bool) -> tuple[tuple[int, ...], tuple[int, ...]]:
        *ids, last = self.encode_text(text, "target")
        if not (piece := self.pieces[last].removesuffix(END)):
            return (*ids, last), tuple(ids)
        stem = [self._ids[piece]] if piece in self._ids else byte_ids(piece)
        return (*ids, last), (*ids, *stem)

    def _join(self, spelled: str) -> str:
        return _GLUED.sub("", spelled)


class _Full(Exception):
    """The vocabulary has reached its size."""


class _Codes:
    """The file that learn_bpe writes to. It counts tokens, since two merges can make one piece."""

    def __init__(self, pieces: dict[str, None], size: int, on_progress: Callable[[int], None]):
        self.lines = [_HEADER]
        self._pieces, self._size, self._on_progress = pieces, size, on_progress

    def write(self, line: str) -> None:
        if line == _HEADER:
            return
        if len(self._pieces) >= self._size:
            raise _Full
        self.lines.append(line)
        self._pieces["".join(line.split())] = None
        self._on_progress(len(self._pieces))


@cache
def _unit_pattern() -> "regex.Pattern[str]":
    import regex

    return regex.compile(f"({LETTER}{{1,{LONGEST_RUN}}})|.", regex.DOTALL)


def _split(word: str) -> Iterator[tuple[str, str, str]]:
    """Yield (joiner, unit, joiner). Punctuation carries them, so that "a" and "a," share "a"."""
    units = [(match[0], bool(match[1])) for match in _unit_pattern().finditer(word)]
    joined = True
    for index, (text, letters) in enumerate(units):
        joins_next = not letters and index + 1 < len(units) and units[index + 1][1]
        yield "" if joined else JOINER, text, JOINER if joins_next else ""
        joined = joins_next


def _mark_end(symbols: Sequence[str]) -> list[str]:
    return [*symbols[:-1], symbols[-1] + END]
