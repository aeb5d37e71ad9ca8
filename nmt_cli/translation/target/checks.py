"""Finding the faults of a draft, for which its line gets flags."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from nmt_cli.text.languages import Languages, identify
from nmt_cli.text.words import has_letters, pattern
from nmt_cli.translation.target.drafts import Draft
from nmt_cli.translation.target.numbers import changes_a_number

_DROPPED_WORDS = 5
_LONG_WORD = 15
_COPIED_WORDS = 3  # A shorter text may well be the same in both languages.
_COPIED_SHARE = 0.8
_ALIKE = 25  # CLDR puts Danish and Norwegian 12 apart, and unrelated languages 80 or more.
_WORD = r"\p{L}[\p{L}\p{M}'’]*"
_DENSE = re.compile("[\u3040-\u9fff]")
_DIGIT = re.compile(r"\d")
_LOOP = re.compile(r"(\D{1,3}?)\1{5}|(\D{4,40}?)\2{2}")
_SENTENCE_END = re.compile(r"""\w\w[.!?]["”’)]? ["“„(]?[^\W\d_a-z]|[。！？](?=\w)""")
_CLAUSE_END = re.compile(r"[,;:–—] |[，；：、]")


@dataclass
class Checker:
    languages: Languages
    label_smoothing: float

    def flags(self, draft: Draft) -> set[str]:
        source, text = draft.part.source.text, draft.text
        flags = {*draft.forced, *[kept.flag for kept in draft.missing]}
        if draft.capped:
            flags.add("length_cap")
        if self.is_copy(draft):
            flags.add("untranslated")
        if runs_away(draft) or (_repeats(text) and not _repeats(source)):
            flags.add("repetition")
        if not text or (draft.attention is not None and _omits(draft)):
            flags.add("omission")
        if _DIGIT.search(source) and changes_a_number(source, text):
            flags.add("number")
        if self._is_unsure(draft) or draft.has_hole:
            flags.add("low_confidence")
        return flags

    def is_copy(self, draft: Draft) -> bool:
        """Tell whether a draft only repeats its source. A name or a title, in capitals, may."""
        source = draft.part.source.text
        given, written = set(source.split()), draft.text.split()
        if 2 * sum(map(given.__contains__, written)) < len(written):  # This is the quick test.
            return False
        for kept in reversed(draft.part.kept):
            source = source[: kept.start] + source[kept.end :]
        words = pattern(_WORD).findall(source)
        ordinary = [word for word in words if not word[0].isupper()]
        if len(words) < _COPIED_WORDS or 2 * len(ordinary) <= len(words):
            return False
        found = set(pattern(_WORD).findall(draft.text))
        copied = sum(word in found for word in ordinary)
        return copied >= _COPIED_SHARE * len(ordinary) and self._languages_differ

    def _is_unsure(self, draft: Draft) -> bool:
        """Label smoothing lowers the log-probability of every token."""
        return draft.logprob + draft.bonus < (-0.55 - 4.5 * self.label_smoothing) * len(
            draft.tokens
        )

    @cached_property
    def _languages_differ(self) -> bool:
        source, target = map(identify, self.languages)
        if not (source and target) or source.language == target.language:
            return False
        return min(source.distance(target), target.distance(source)) > _ALIKE


def runs_away(draft: Draft) -> bool:
    """Tell whether a draft is far longer than any translation. Digits may be spelled out."""
    source = draft.part.source.text
    written, _ = _size(draft.text)
    if written <= 3 * len(source) or not has_letters(source) or draft.prefix.text:
        return False
    letters = _size(source)[0] + 4 * len(_DIGIT.findall(source))
    return written > 3 * letters + 30


def may_omit(draft: Draft) -> bool:
    """Tell whether a draft is so short that its attention should be checked for a gap."""
    source, text = draft.part.source.text, draft.text
    (letters, words), (given_letters, given_words) = _size(text), _size(source)
    if letters > 1.05 * given_letters or words >= given_words:
        return False
    if _has_fewer(_SENTENCE_END, text, source):
        return True
    if given_words - words < _DROPPED_WORDS - 1 or letters > 0.95 * given_letters:
        return False
    return letters < 0.8 * given_letters or _has_fewer(_CLAUSE_END, text, source)


def _size(text: str) -> tuple[float, float]:
    """Count letters and words. A Chinese or Japanese character counts as three letters."""
    dense = 0 if text.isascii() else len(_DENSE.findall(text))
    return len(text) + 2 * dense, text.count(" ") + 1 + dense / 1.6


def _has_fewer(ends: re.Pattern[str], text: str, source: str) -> bool:
    return len(ends.findall(text)) < len(ends.findall(source))


def _omits(draft: Draft) -> bool:
    """Tell whether several source words in a row have no counterpart in the translation."""
    if not may_omit(draft):
        return False
    source, text = draft.part.source.text, draft.text
    lost_sentence = _has_fewer(_SENTENCE_END, text, source)
    words = zip(draft.source_words, (draft.weights.max(0) < 0.3).tolist(), strict=True)
    dropped = [unlinked for (start, _), unlinked in words if source[start].isalnum()]
    longest = max((len(list(run)) for unlinked, run in groupby(dropped) if unlinked), default=0)
    return longest >= (2 if lost_sentence else _DROPPED_WORDS)


def _repeats(text: str) -> bool:
    """Tell whether the same three words come again and again, or a long word has a loop."""
    words = text.split()
    if len(set(words)) + 3 <= len(words):
        triples = Counter(zip(words, words[1:], words[2:], strict=False))
        if max(triples.values()) > 2 or sum(triples.values()) - len(triples) > len(words) / 5:
            return True
    return any(map(_LOOP.search, [word for word in words if len(word) > _LONG_WORD]))
