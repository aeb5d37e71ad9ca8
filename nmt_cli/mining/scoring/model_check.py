"""Finds the pairs that only a model can fault, such as boilerplate with one word changed."""

import math
from collections.abc import Sequence
from itertools import compress
from random import Random

import numpy as np

from nmt_cli.mining.model import MOST_CHARACTERS, Model
from nmt_cli.mining.pairs import Pair
from nmt_cli.mining.scoring import spoiling
from nmt_cli.mining.scoring.scorer import ADEQUACY, NUMBERS, Scorer, scores_of
from nmt_cli.mining.stems import Floats

_EXAMPLES = 128  # This many sound pairs show how well such pairs fit, and how well mismatched ones.
_CLEAR = 3.0  # A model counts in full if these fits lie this many standard deviations apart.
# The log-odds of poor adequacy are a constant, and a weight for each of three signs.
_USUAL, _MISFIT, _UNEVEN_LENGTHS, _OTHER_NUMBERS = -3.5, 4.6, 1.1, 0.8


class ModelCheck:
    def __init__(self, model: Model, sample: Sequence[Pair], scorer: Scorer) -> None:
        self._model = model
        sample = [pair for pair in sample if max(map(len, pair)) <= MOST_CHARACTERS]
        drawn = Random(0).sample(sample, min(len(sample), 2 * _EXAMPLES))
        sound = list(compress(drawn, scores_of(scorer.faults(drawn)) > 0.5))[:_EXAMPLES]
        mismatched = spoiling.mismatch(sound, Random(0))
        self._usual_fit = self._usual_log_ratio = self._misfit_weight = 0.0
        if mismatched:
            fits, misfits = model.fits(sound), model.fits(mismatched)
            self._usual_fit = float(np.median(fits))
            self._usual_log_ratio = float(np.median(_log_ratios(sound)))
            gap = max(self._usual_fit - float(np.median(misfits)), 1e-6)
            distance = gap / np.sqrt((fits.var() + misfits.var()) / 2 + 0.01)
            self._misfit_weight = _MISFIT / gap * min(1, distance / _CLEAR) ** 2

    def add_to(self, faults: Floats, pairs: Sequence[Pair]) -> None:
        """Raise each pair's log-odds of poor adequacy by what the model finds."""
        is_asked = (scores_of(faults) > 0.001) & [
            max(map(len, p)) <= MOST_CHARACTERS for p in pairs
        ]
        asked = list(compress(pairs, is_asked))
        log_odds = _USUAL + self._misfit_weight * (self._usual_fit - self._model.fits(asked))
        log_odds += _UNEVEN_LENGTHS * np.abs(_log_ratios(asked) - self._usual_log_ratio)
        log_odds += _OTHER_NUMBERS * np.isfinite(faults[is_asked, NUMBERS])
        faults[is_asked, ADEQUACY] = np.logaddexp(faults[is_asked, ADEQUACY], log_odds)


def _log_ratios(pairs: Sequence[Pair]) -> Floats:
    return np.array([math.log(len(target) / len(source)) for source, target in pairs])
