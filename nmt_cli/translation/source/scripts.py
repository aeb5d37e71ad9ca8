"""Recognising text in a script that a model has not learned, such as Russian for T5."""

import unicodedata
from collections import Counter
from functools import cached_property

import regex

from nmt_cli.store.checkpoint import ModelConfig
from nmt_cli.subwords import Subwords
from nmt_cli.subwords.base import Lossless
from nmt_cli.text.languages import identify
from nmt_cli.text.words import is_unspaced, pattern

_LATIN_WORD = r"\p{Latin}[\p{Latin}\p{M}]*"
_OTHER_LETTER = r"[\p{L}--\p{Latin}--\p{Common}]"
_OTHER_WORD = rf"{_OTHER_LETTER}[{_OTHER_LETTER}\p{{M}}]*"
# A model has learned a script in which this many of its tokens are, or this share of them.
_ENOUGH_TOKENS = 200
_ENOUGH_SHARE = 0.01
_ENOUGH_LETTERS = 20  # Fine-tuning adds a token for each letter of a new script, and no others.


class Scripts:
    """Every model counts as having learned the Latin script, in which most names come."""

    def __init__(self, subwords: Subwords, config: ModelConfig) -> None:
        self._subwords = subwords
        self._is_tuned = bool(config.training.plan) and not isinstance(subwords, Lossless)

    def is_foreign(self, text: str, language: str) -> bool:
        """Tell whether most words are in other scripts. Foreign names leave a text readable."""
        if text.isascii():
            return False
        words = pattern(_OTHER_WORD).findall(text)
        foreign = [word for word in words if _script(word[0]) not in self._learned]
        foreign = [word for word in foreign if not _is_written_in(word[0], language)]
        readable = len(words) - len(foreign) + len(pattern(_LATIN_WORD).findall(text))
        if not readable:
            return bool(foreign)
        return sum(map(_ordinary_words, foreign)) > readable

    @cached_property
    def _learned(self) -> set[str]:
        starts = (self._subwords.letters(piece)[:1] for piece in self._subwords.source_pieces)
        letters = list(filter(str.isalpha, starts))
        tokens, distinct = Counter(map(_script, letters)), Counter(map(_script, set(letters)))
        enough = min(_ENOUGH_TOKENS, _ENOUGH_SHARE * len(letters))
        added = {name for name in distinct if self._is_tuned and distinct[name] >= _ENOUGH_LETTERS}
        return added | {name for name in tokens if tokens[name] >= enough}


def _is_written_in(letter: str, language: str) -> bool:
    """Tell whether a letter is of the language's usual script."""
    known = identify(language)
    script = known.maximize().script if known else None
    try:
        return bool(script and pattern(rf"\p{{Script={script}}}").match(letter))
    except regex.error:  # Jpan, Kore and Hans are mixtures, which have many tokens anyway.
        return False


def _ordinary_words(letters: str) -> float:
    """Estimate how many words a run of letters has. A name, or a symbol such as π, has none."""
    if is_unspaced(letters[0]):
        return len(letters) / 4
    return 0 if letters[0].isupper() or len(letters) == 1 else 1


def _script(letter: str) -> str:
    """A letter's Unicode name starts with its script, as in CYRILLIC SMALL LETTER A."""
    return unicodedata.name(unicodedata.normalize("NFKC", letter)[0], "").partition(" ")[0]
