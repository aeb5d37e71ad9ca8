"""Turns sentences into stems, which stand for words in any language."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, islice
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from nmt_cli.text.words import IN_WORD, pattern

Stems = NDArray[np.int64]  # A stem is known by a hash, whose last two bits give its kind.
Indices = NDArray[np.intp]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

WORD, NUMBER, SYMBOL = range(3)
MOST_STEMS = 200  # The rest of a longer text is not read.
_STEM_LETTERS = 4
_TOKEN = rf"\d+(?:[.,'’]\d{{3}}\b)*|[{IN_WORD}--\d]+|\S\p{{M}}*"
_ACCENTS = "[\u0300-\u036f]"
_QUOTE = r"[\p{Pi}\p{Pf}„‚\"']"


@dataclass(frozen=True)
class StemLists:
    """It lists each sentence's distinct stems, in their order. The lists lie end to end."""

    stems: Stems
    sizes: Indices  # Each sentence has this many stems.

    @classmethod
    def of(cls, texts: Sequence[str]) -> "StemLists":
        stems = list(map(_stems_of, texts))
        sizes = np.fromiter(map(len, stems), np.intp)
        return cls(np.fromiter(chain.from_iterable(stems), np.int64), sizes)

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def bounds(self) -> Indices:
        """Sentence n has the stems from `bounds[n]` to `bounds[n + 1]`."""
        return np.concatenate([[0], self.sizes.cumsum()])

    @cached_property
    def owners(self) -> Indices:
        """The index of each stem's sentence."""
        return np.repeat(np.arange(len(self)), self.sizes)

    @property
    def places(self) -> Floats:
        """Where each stem stands in its sentence, from 0 to 1."""
        ranks = np.arange(len(self.stems)) - self.bounds[self.owners]
        return (ranks + 0.5) / self.sizes[self.owners]

    def part(self, start: int, end: int) -> "StemLists":
        stems = self.stems[self.bounds[start] : self.bounds[min(end, len(self))]]
        return StemLists(stems, self.sizes[start:end])

    def totals(self, values: Floats | Mask) -> Floats:
        """Given a value for each stem, return the sum for each sentence."""
        return np.bincount(self.owners, values, len(self)).astype(np.float64)


def kinds_of(stems: Stems) -> Stems:
    return stems & 3


def look_up(vocabulary: Stems, stems: Stems) -> Indices:
    """Return each stem's index in a sorted vocabulary, or -1 if it is not there."""
    if not len(vocabulary):
        return np.full(stems.shape, -1)
    at = np.minimum(np.searchsorted(vocabulary, stems), len(vocabulary) - 1)
    return np.where(vocabulary[at] == stems, at, -1)


def are_shared(own: StemLists, others: StemLists) -> Mask:
    """Tell for each stem whether the sentence with the same index in `others` has it too."""
    keys, other_keys = (side.owners << 34 | side.stems for side in (own, others))
    return look_up(np.sort(other_keys), keys) >= 0


def _stems_of(text: str) -> list[int]:
    distinct = dict.fromkeys(chain.from_iterable(map(_stems_of_word, text.split())))
    return list(islice(distinct, MOST_STEMS))


@lru_cache(maxsize=1 << 16)
def _stems_of_word(word: str) -> tuple[int, ...]:
    """Case and accents are dropped, so that names and related words have the same stem."""
    folded = pattern(_ACCENTS).sub("", unicodedata.normalize("NFKD", word.casefold()))
    return tuple(map(_stem, pattern(_TOKEN).findall(folded)[:MOST_STEMS]))


def _stem(token: str) -> int:
    if token[0].isdecimal():
        digits = "".join(str(int(digit)) for digit in token if digit.isdecimal())
        return _hash(digits.lstrip("0"), NUMBER)
    if token[0].isalpha():
        return _hash(token[:_STEM_LETTERS], WORD)
    return _hash('"' if pattern(_QUOTE).match(token) else token, SYMBOL)


def _hash(stem: str, kind: int) -> int:
    return crc32(stem.encode()) << 2 | kind
