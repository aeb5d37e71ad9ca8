"""Tells which language a text is in, with py3langid's naive Bayes model of byte n-grams.

`benchmarks/detection.py` measures what the constants below give.
"""

import math
from collections.abc import Iterable, Sequence
from functools import cache
from threading import Lock
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from py3langid.langid import MODEL_FILE, RAW_FLOOR, LanguageIdentifier

from nmt_cli.text.languages import base_code
from nmt_cli.text.words import has_letters, pattern

Scores = NDArray[np.float64]  # It has a number for each of the model's labels.

# These three are added to a language's log-probability.
_COMMON_BONUS = 1.5
_PREFERRED_BONUS = 2.0
_DOCUMENT_BONUS = 6.0  # A document's languages share it, by how much of the text each has.

_COMMON = "ar de en es fr hi id it ja ko nl pl pt ru tr uk vi zh"
# Each of these is also the model's answer for a close language that it lacks or cannot separate.
_AMBIGUOUS = {"am", "bs", "dz", "nso", "sdh", "st", "xh", "zu"}
_AMBIGUOUS_CONFIDENCE = 0.8
# The model has labels for these varieties, which models and clients know by their language.
_VARIETIES = {
    **{"ary": "ar", "arz": "ar", "fuv": "ff", "gug": "gn"},
    **{"hbo": "he", "kik": "ki", "uzs": "uz", "wuu": "zh"},
}
_NO_LANGUAGE = "zxx"
_NOT_PROSE = r"\b(?:https?://|www\.)\S+|(?<!\S)[^\s@]++@\S+|</?\w[^<>]*+>|\{[^{}\s]*+\}"
_SAMPLE = 2000  # The model reads this many characters of a text.

_loading = Lock()


class Detection(NamedTuple):
    language: str | None  # It has two letters if the language has such a code. None is unknown.
    confidence: float  # It is the chance, from 0 to 1, that the language is right.


UNKNOWN = Detection(None, 0.0)


class Detector:
    """Several threads may share a detector. The first one loads the model, in about 0.6 s."""

    def __init__(self, preferred: Iterable[str] = ()) -> None:
        """The `preferred` languages, in any spelling, win close calls. Others are still told."""
        with _loading:
            self._model = _load_model()
        self._labels: list[str] = self._model.labels
        codes = [_VARIETIES.get(label, label) for label in self._labels]
        self.languages = list(dict.fromkeys(codes))
        self._language_of = np.array([self.languages.index(code) for code in codes])
        self._prior = _COMMON_BONUS * np.isin(self._labels, _COMMON.split())
        self._prior += _PREFERRED_BONUS * np.isin(self._labels, list(map(_label, preferred)))

    def knows(self, language: str) -> bool:
        return _label(language) in self.languages

    def detect(self, text: str) -> Detection:
        """Return the language of a text as a whole. Tags, addresses and {names} are ignored."""
        return self._decide(self._score(text))

    def chance(self, text: str, languages: Iterable[str]) -> float:
        """Return the chance that a text is in one of `languages`, or 1 if it gives no evidence."""
        if (scores := self._score(text)) is None:
            return 1.0
        chances = dict(zip(self.languages, self._chances(scores).tolist(), strict=True))
        return float(sum(chances[code] for code in {_NO_LANGUAGE, *map(_label, languages)}))

    def detect_parts(self, texts: Sequence[str]) -> list[Detection]:
        """Return the language of each line or sentence of one document.

        The document lends its language to short parts. A part that is clearly in another
        language keeps it, and one with no letters is unknown.
        """
        scores = list(map(self._score, texts))
        lengths = np.zeros(len(self._labels))
        for text, score in zip(texts, scores, strict=True):
            if score is not None:
                lengths += len(text) * _softmax(score)
        lent = _DOCUMENT_BONUS * lengths / max(lengths.sum(), 1)
        return [self._decide(None if score is None else score + lent) for score in scores]

    def _score(self, text: str) -> Scores | None:
        """Return unnormalised log-probabilities, or None for a text that gives no evidence."""
        prose = f" {_prose(text)} "  # The spaces let the model see where words start and end.
        if not has_letters(prose):
            return None
        ranked = dict(self._model.rank(prose))
        scores: Scores = np.array([ranked[label] for label in self._labels])
        if scores.max() <= RAW_FLOOR:
            return None
        # N-grams overlap, so naive Bayes counts the same evidence many times over.
        temperature = math.sqrt(len(prose.encode(errors="replace")))
        return scores / temperature + self._prior

    def _chances(self, scores: Scores) -> Scores:
        return np.bincount(self._language_of, _softmax(scores)).astype(np.float64)

    def _decide(self, scores: Scores | None) -> Detection:
        if scores is None:
            return UNKNOWN
        chances = self._chances(scores)
        language, confidence = self.languages[chances.argmax()], float(chances.max())
        if language == _NO_LANGUAGE:
            return UNKNOWN
        ceiling = _AMBIGUOUS_CONFIDENCE if language in _AMBIGUOUS else 1.0
        return Detection(language, min(confidence, ceiling))


def has_words(text: str) -> bool:
    """Tell whether a text has any letters outside its tags, addresses and {names}."""
    return has_letters(_prose(text))


def _label(language: str) -> str:
    code = base_code(language)
    return "no" if code == "nb" else code


def _prose(text: str) -> str:
    return " ".join(pattern(_NOT_PROSE).sub(" ", text[:_SAMPLE]).lower().split())


@cache
def _load_model() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(MODEL_FILE)


def _softmax(scores: Scores) -> Scores:
    weights: Scores = np.exp(scores - scores.max())
    weights /= weights.sum()
    return weights
