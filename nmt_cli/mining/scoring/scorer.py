"""The score of a pair: the chance that it has none of the faults that spoil a translation."""

import re
from collections.abc import Sequence
from random import Random

import numpy as np

from nmt_cli.mining.learning import learn_lexicons
from nmt_cli.mining.pairs import Pair, Pairs
from nmt_cli.mining.scoring import spoiling
from nmt_cli.mining.scoring.classifier import Classifier
from nmt_cli.mining.scoring.language import LanguageCheck
from nmt_cli.mining.stems import NUMBER, Floats, Mask, kinds_of
from nmt_cli.text.languages import Languages, likeness
from nmt_cli.translation.target.numbers import changes_a_number

# A pair's *faults* are a row with the log-odds of each of these, against a sound pair.
REASONS = ("empty", "copy", "language", "numbers", "length", "adequacy")
EMPTY, COPY, LANGUAGE, NUMBERS, LENGTH, ADEQUACY = range(len(REASONS))

_SPOILERS = {
    spoiling.mismatch: ADEQUACY,
    spoiling.cut_source: LENGTH,
    spoiling.cut_target: LENGTH,
    spoiling.foreign_source: LANGUAGE,
    spoiling.foreign_target: LANGUAGE,
}
_TRAINING_CHARACTERS = 5_000_000  # The lexicons learn from this much of the sample.
_SPOILED_PAIRS = 3000  # The classifier learns from this many pairs, and their spoiled versions.
_CAUTION = 1.2  # It is added to the log-odds, as keeping a bad pair costs more than losing a good.
# These are the log-odds of a fault if each side has a number that the other lacks, or only one.
_OTHER_NUMBER, _LOST_NUMBER = 1.0, -1.5
_NUMBERED_CHARACTERS = 5000  # Numbers are read in this many characters of a text.
_WORST_RATIO, _SLACK = 5, 15  # The slack is added to both lengths, so that short phrases pass.
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_LAST_MARKS = ".!?…。！？؟।\"'»«”“)"


class Scorer:
    """It learns from a sample of a corpus, and then judges any pairs of that corpus."""

    def __init__(self, sample: Sequence[Pair], languages: Languages, may_copy: bool = False):
        """The pairs of the sample are distinct, and in their corpus's order."""
        self._may_copy = may_copy or bool(likeness(*languages))
        sample = [pair for pair in sample if all(pair) and not self._is_copy(*pair)]
        order = np.random.default_rng(0).permutation(len(sample))
        sizes = np.cumsum([sum(map(len, sample[index])) for index in order])
        order = order[sizes <= _TRAINING_CHARACTERS]
        drawn = Pairs.of([sample[index] for index in order])
        self.language_checks = tuple(map(LanguageCheck, drawn, languages))
        order = order[self._language_log_odds(drawn) < 0]
        training = Pairs.of([sample[index] for index in order])
        self._lexicons = learn_lexicons(*(side.sentences for side in training))
        ratios = training.target.lengths / training.source.lengths
        self._usual_ratio = float(np.median(ratios)) if len(ratios) else 1.0
        real = [sample[index] for index in np.sort(order[:_SPOILED_PAIRS])]
        spoiled = [self._features(Pairs.of(spoil(real, Random(0)))) for spoil in _SPOILERS]
        self._classifier = Classifier(self._features(Pairs.of(real)), spoiled)

    def faults(self, texts: Sequence[Pair]) -> Floats:
        """Return the log-odds of each of `REASONS`, for each pair."""
        pairs = Pairs.of(texts)
        faults = np.full((len(texts), len(REASONS)), -np.inf)
        faults[:, LANGUAGE] = self._language_log_odds(pairs)
        for index in np.flatnonzero(_have_other_digits(pairs)).tolist():
            faults[index, NUMBERS] = _number_log_odds(*texts[index])
        faults[:, LENGTH] = self._length_log_odds(pairs)
        log_odds = self._classifier.log_odds(self._features(pairs)) + _CAUTION
        for reason, column in zip(_SPOILERS.values(), log_odds.T, strict=True):
            faults[:, reason] = np.logaddexp(faults[:, reason], column)
        for index, pair in enumerate(texts):
            if not all(pair) or self._is_copy(*pair):
                faults[index] = -np.inf
                faults[index, COPY if all(pair) else EMPTY] = np.inf
        return faults

    def _is_copy(self, source: str, target: str) -> bool:
        if self._may_copy or abs(len(source) - len(target)) > 10:
            return False
        return _letters(source) == _letters(target)

    def _language_log_odds(self, pairs: Pairs) -> Floats:
        log_odds: Floats = np.maximum(*map(LanguageCheck.log_odds, self.language_checks, pairs))
        return log_odds

    def _length_log_odds(self, pairs: Pairs) -> Floats:
        """Fault a side that is far too long for the other, even if nothing could be learned."""
        expected = pairs.source.lengths * self._usual_ratio
        log_ratios = np.log((pairs.target.lengths + _SLACK) / (expected + _SLACK))
        log_odds: Floats = 8 * (np.abs(log_ratios) - np.log(_WORST_RATIO))
        return log_odds

    def _features(self, pairs: Pairs) -> Floats:
        columns: list[Floats | Mask] = []
        for side, lexicon, check in zip(pairs, self._lexicons, self.language_checks, strict=True):
            own = side.sentences
            evidence = lexicon.evidence(own, side.others)
            evidence /= np.sqrt(own.sizes)[own.owners]
            columns.append(own.totals(evidence))
            columns.append(own.totals(np.minimum(evidence, 0)))
            # The last words are weighed apart, as they show that the other side was cut short.
            columns.append(own.totals(evidence * (own.places > 0.6)))
            columns.append(check.familiarity(side))
        # The square root evens out the spread, which grows with length (Gale and Church 1993).
        source = np.sqrt(pairs.source.lengths * self._usual_ratio)
        target = np.sqrt(pairs.target.lengths)
        columns += [np.maximum(target - source, 0), np.maximum(source - target, 0)]
        columns.append(np.log((target + 1) / (source + 1)))
        source_ends, target_ends = (_end_in_a_mark(side.texts) for side in pairs)
        columns += [source_ends & ~target_ends, target_ends & ~source_ends]
        return np.column_stack(columns)


def scores_of(faults: Floats) -> Floats:
    scores: Floats = np.exp(-np.logaddexp.reduce(faults, 1, initial=0))
    return scores


def _letters(text: str) -> str:
    return _NOT_ALPHANUMERIC.sub("", text).casefold()


def _end_in_a_mark(texts: Sequence[str]) -> Mask:
    return np.array([text[-1:] in _LAST_MARKS for text in texts], bool)


def _have_other_digits(pairs: Pairs) -> Mask:
    """Tell quickly in which pairs a number may have changed. Most are only spelled otherwise."""
    source, target = (
        side.sentences.totals((kinds_of(side.sentences.stems) == NUMBER) & ~side.is_shared)
        for side in pairs
    )
    differ: Mask = source + target > 0
    return differ


def _number_log_odds(source: str, target: str) -> float:
    source, target = source[:_NUMBERED_CHARACTERS], target[:_NUMBERED_CHARACTERS]
    changes = changes_a_number(source, target), changes_a_number(target, source)
    if all(changes):
        return _OTHER_NUMBER
    return _LOST_NUMBER if any(changes) else -np.inf
