"""Tells which texts on one side of a corpus are in another language than they should be.

The detector is slow, and lacks most languages. So it is asked only about a text whose words are
unfamiliar, and a language that it lacks is known by its answers for the familiar texts.
"""

from collections import Counter
from functools import cache
from itertools import compress

import numpy as np

from nmt_cli.mining.pairs import Side
from nmt_cli.mining.stems import WORD, Floats, Mask, kinds_of, look_up
from nmt_cli.text.detection import Detector

_EXAMPLES = 1500  # This many texts show which words are familiar.
_FEW_EXAMPLES = 400  # With fewer in a language that it has, the detector is asked about every text.
_TYPICAL_SHARE = 0.7  # In a language that it lacks, this share of the texts counts as typical.
_USUAL_ANSWER = 0.01  # An answer that this share of the typical texts get is no sign of a fault.
_UNFAMILIAR = 1.5  # A text is unfamiliar this many standard deviations below the typical ones.
_LEAST_WORDS = 3  # A text with fewer is not judged.
LEAST_CHANCE = 0.002  # A text that is less likely to be in its language is taken to be in another.

_detector = cache(Detector)


class LanguageCheck:
    def __init__(self, sample: Side, language: str) -> None:
        sample, detector = sample.first(_EXAMPLES), _detector()
        if is_known := detector.knows(language):
            self._accepted_languages = [
                language
            ]  # The detector gives these for the side's own language.
            chances = [detector.chance(text, self._accepted_languages) for text in sample.texts]
            is_typical = np.array(chances) > 0.5
        else:
            is_typical = self._find_typical(sample)
            answers = Counter(
                detector.detect(t).language for t in compress(sample.texts, is_typical)
            )
            least = _USUAL_ANSWER * answers.total()
            self._accepted_languages = [
                each for each, count in answers.items() if each and count >= least
            ]
        self._count_words(sample, is_typical)
        typical = self.familiarity(sample)[is_typical]
        self.is_mostly_foreign = len(typical) < len(sample.texts) / 4
        self._threshold = np.inf if is_known else -np.inf
        if len(typical) >= (_FEW_EXAMPLES if is_known else 1):
            self._threshold = typical.mean() - _UNFAMILIAR * typical.std()

    def familiarity(self, side: Side) -> Floats:
        """Return the mean log-count of each text's words, without those of its other side."""
        own, is_counted = side.sentences, _is_word(side) & ~side.is_shared
        total = own.totals(self._log_counts[look_up(self._stems, own.stems)] * is_counted)
        return (total + self._mean_log_count) / (own.totals(is_counted) + 1)

    def log_odds(self, side: Side) -> Floats:
        """Return the log-odds that each text is in another language."""
        words = side.sentences.totals(_is_word(side))
        unshared = side.sentences.totals(_is_word(side) & ~side.is_shared)
        is_unfamiliar = (self.familiarity(side) < self._threshold) & (unshared >= _LEAST_WORDS)
        is_near_copy = (words >= 2 * _LEAST_WORDS) & (unshared < words / 4)
        log_odds = np.full(len(words), -np.inf)
        for index in np.flatnonzero(is_unfamiliar | is_near_copy).tolist():
            if (chance := _detector().chance(side.texts[index], self._accepted_languages)) < 0.5:
                log_odds[index] = np.log(LEAST_CHANCE / max(chance, 1e-9))
        return log_odds

    def _find_typical(self, sample: Side) -> Mask:
        """Keep the texts with the commonest words, and count again without the others."""
        is_typical = np.ones(len(sample.texts), bool)
        for _ in range(3 if sample.texts else 0):
            self._count_words(sample, is_typical)
            familiarity = self.familiarity(sample)
            is_typical = familiarity >= np.quantile(familiarity, 1 - _TYPICAL_SHARE)
        return is_typical

    def _count_words(self, sample: Side, is_typical: Mask) -> None:
        words = sample.sentences.stems[is_typical[sample.sentences.owners] & _is_word(sample)]
        self._stems, counts = np.unique(words, return_counts=True)
        self._log_counts = np.log(np.append(counts, 1))  # The last is for any other stem.
        self._mean_log_count = float(counts @ self._log_counts[:-1]) / max(len(words), 1)


def _is_word(side: Side) -> Mask:
    is_word: Mask = kinds_of(side.sentences.stems) == WORD
    return is_word
