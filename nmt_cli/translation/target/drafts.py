"""A hypothesis for one part of a line, as the model wrote it. A copied part has no tokens."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import regex
from numpy.typing import NDArray

from nmt_cli.engines.interface import Floats
from nmt_cli.subwords import Subwords
from nmt_cli.text.words import IN_WORD, Range, capitalized, is_unspaced, pattern, word_ranges
from nmt_cli.translation.source.parts import NO_PREFIX, Kept, Part, Prefix
from nmt_cli.translation.target.alignment import membership, word_weights

HOLE = "\ufffd"  # It shows where the model has written its unknown token.

_RIVAL = 0.3  # The least share of a word's attention that makes it a translation of a term.
_QUOTES = {'"': '["“”„«»]', "'": "['‘’‚]"}
_SENTENCE_START = r"(?<=(?:^|[.!?:] )\W*|[\"“„«] ?)"


@dataclass(eq=False)
class Draft:
    part: Part
    subwords: Subwords
    text: str
    tokens: list[int] = field(default_factory=list)  # They include end-of-sentence.
    logprob: float = 0.0
    capped: bool = False
    prefix: Prefix = NO_PREFIX
    forced: frozenset[str] = frozenset()  # These flags come from how it was searched.
    bonus: float = 0.0  # The memory's matches have added this to its log-probability.
    is_approved: bool = False  # It is from the memory, and the model was not asked.
    attention: Floats | None = None  # [T, S] tokens, once it has been asked for.
    token_logprobs: Floats | None = None  # They are set with the attention.

    @cached_property
    def found(self) -> list[Range | None]:
        """The place in the text of each of the part's `kept`. Equal ones are matched in order."""
        kept = self.part.kept
        if not self.tokens:
            return [(each.start, each.end) for each in kept]
        found, taken = list[Range | None]([None] * len(kept)), bytearray(len(self.text))
        typed = dict(self.prefix.spans)

        def priority(index: int) -> tuple[bool, int]:
            return index in typed, max(map(len, kept[index].forms), default=0)

        for index in sorted(range(len(kept)), key=priority, reverse=True):
            matches = [typed[index]] if index in typed else self.matches(kept[index])
            found[index] = match = next((m for m in matches if not any(taken[slice(*m)])), None)
            if match:
                taken[slice(*match)] = b"\1" * (match[1] - match[0])
        return found

    @property
    def has_hole(self) -> bool:
        return self.subwords.unk in self.tokens and HOLE in self.text

    @property
    def missing(self) -> list[Kept]:
        pairs = zip(self.part.kept, self.found, strict=True) if self.part.kept else ()
        return [kept for kept, found in pairs if not found]

    def count(self, kept: Kept) -> int:
        """Count the spans or terms with the same forms as `kept` that the text has."""
        pairs = zip(self.part.kept, self.found, strict=True)
        return sum(bool(at) for each, at in pairs if each.forms == kept.forms)

    def matches(self, kept: Kept) -> Iterator[Range]:
        """Yield the places of `kept`'s forms: first as whole words, and then with an ending."""
        if not kept.forms:
            return
        capital = self.part.source.text[kept.start].isupper()
        for ending in (False, True):
            forms = "|".join(_pattern(form, kept, capital, ending) for form in kept.forms)
            yield from (match.span() for match in regex.finditer(f"(?V1){forms}", self.text))

    @cached_property
    def source_words(self) -> list[Range]:
        spans = [(kept.start, kept.end) for kept in self.part.kept if kept.span and kept.forms]
        return word_ranges(self.part.source.text, spans)

    @cached_property
    def words(self) -> list[Range]:
        pairs = zip(self.part.kept, self.found, strict=True)
        return word_ranges(self.text, [at for kept, at in pairs if at and kept.span])

    @cached_property
    def membership(self) -> NDArray[np.bool_]:
        """Whether each token spells part of each word: [tokens but end-of-sentence, words]."""
        pieces = [self.subwords.pieces[token] for token in self.tokens[:-1]]
        return membership(self.subwords, pieces, self.text, self.words)

    @cached_property
    def weights(self) -> Floats:
        """The attention by word: [target words, source words]. `attention` must have been set."""
        assert self.attention is not None
        source, subwords = self.part.source.text, self.subwords
        own = len(subwords.encode_text(source, "source"))  # `ids` adds a prefix and the end.
        pieces = [subwords.source_pieces[token] for token in self.part.ids[-1 - own : -1]]
        members = membership(subwords, pieces, source, self.source_words)
        weights = word_weights(self.attention[:, -1 - own : -1], self.membership, members)
        for kept, at in zip(self.part.kept, self.found, strict=True):
            if at and kept.span:  # A copied stand-in is aligned with itself alone.
                row, column = self.words.index(at), self.source_words.index(kept[:2])
                weights[row], weights[:, column] = 0, 0
                weights[row, column] = 1
        return weights

    def first_token(self, word: int) -> int:
        """Return the index of a word's first token, or end-of-sentence's after the last word."""
        later = np.flatnonzero(self.membership[:, word:].any(1))
        return int(later[0]) if len(later) else len(self.tokens) - 1

    def rivals(self, kept: Kept) -> range:
        """Return the words with which the model has translated what it should have kept.

        If there are none, the range is empty, and lies where they would be.
        """
        if not (self.words and self.source_words):
            return range(len(self.words), len(self.words))
        starts, ends = np.array(self.source_words).T
        before, after = ends <= kept.start, starts >= kept.end
        shares = self.weights[:, ~(before | after)].sum(1)
        given = sum(start < self.prefix.length for start, _ in self.words)
        for index, (start, end) in enumerate(self.words):
            taken = index < given or any(at and at[0] < end and start < at[1] for at in self.found)
            shares[index] *= self.text[start].isalnum() and not taken
        if shares.max() < _RIVAL:
            at = best_boundary(self.weights[:, before].sum(1), self.weights[:, after].sum(1))
            return range(max(at, given), max(at, given))
        # More words than the term has in the source would include its article or preposition.
        first = last = int(shares.argmax())
        most = (~(before | after)).sum()
        if is_unspaced(self.text[self.words[first][0]]):  # Each character counts as a word.
            most *= 4
        while last + 1 - first < most and last + 1 < len(shares) and shares[last + 1] > 2 * _RIVAL:
            last += 1
        while last + 1 - first < most and first and shares[first - 1] > 2 * _RIVAL:
            first -= 1
        return range(first, last + 1)


def best_boundary(left: Floats, right: Floats) -> int:
    """Find the cut between words with the most `left` weight before it and `right` after it."""
    return int(np.cumsum([0, *(left - right)]).argmax())


def _pattern(form: str, kept: Kept, capital: bool, ending: bool) -> str:
    """A term may have a capital where its source has, and at the start of a sentence."""
    text = _QUOTES.get(form) or regex.escape(form)
    if not kept.span and (large := capitalized(form)) != form:
        text = f"(?:{text}|{'' if capital else _SENTENCE_START}{regex.escape(large)})"
    in_word = pattern(IN_WORD).match
    if in_word(form[-1]):
        letters = 3 if len(form) > 3 else 1 if not kept.span else 0
        if not kept.span and len(form) > 4 and form.istitle():  # A noun may start a compound.
            letters = 30
        text += rf"[\p{{L}}\p{{M}}]{{1,{letters}}}" if ending and letters else ""
        text += rf"(?!{IN_WORD}|[.,]\d)" if form[-1].isdigit() else f"(?!{IN_WORD})"
    return f"(?<!{IN_WORD}){text}" if in_word(form[0]) else text
