"""Tells sound pairs from spoiled ones, by a logistic regression for each way of spoiling.

Nobody has said which pairs of the corpus are sound. Expectation maximisation finds that out, along
with how common each fault is (Saerens et al. 2002). So a doubtful pair is kept in a clean corpus,
and dropped in a dirty one.
"""

from collections.abc import Sequence

import numpy as np

from nmt_cli.mining.stems import Floats

_ROUNDS = 20
_NEWTON_STEPS = 4
_PENALTY = 1.0  # It is on the squares of the weights, so that a few pairs prove little.
_USUAL_SHARE = 0.02  # Each fault is taken to be this common, until the corpus shows otherwise.
_USUAL_WEIGHT = 50  # That belief counts for this many pairs.


class Classifier:
    def __init__(self, real: Floats, spoiled: Sequence[Floats]) -> None:
        """Each array has a row of features for each pair. `spoiled` has an array for each fault."""
        every = np.concatenate([real, *spoiled, np.zeros((1, real.shape[1]))])
        self._mean, self._scale = every.mean(0), every.std(0) + 0.1
        real, spoiled = self._inputs(real), list(map(self._inputs, spoiled))
        self._weights = np.zeros((len(spoiled), real.shape[1]))
        self._log_priors = np.full(len(spoiled), np.log(_USUAL_SHARE))
        soundness = np.ones(len(real))
        for _ in range(_ROUNDS):
            for weights, examples in zip(self._weights, spoiled, strict=True):
                _fit(weights, real, soundness, examples)
            evidence = real @ self._weights.T
            for _ in range(_ROUNDS):
                odds = np.exp(np.minimum(evidence + self._log_priors, 50))
                soundness = 1 / (1 + odds.sum(1))
                faulty = soundness @ odds + _USUAL_SHARE * _USUAL_WEIGHT
                self._log_priors = np.log(faulty / (soundness.sum() + _USUAL_WEIGHT))

    def log_odds(self, features: Floats) -> Floats:
        """Return, for each pair and each fault, the log-odds of that fault against none."""
        log_odds: Floats = self._inputs(features) @ self._weights.T + self._log_priors
        return log_odds

    def _inputs(self, features: Floats) -> Floats:
        return np.column_stack([(features - self._mean) / self._scale, np.ones(len(features))])


def _fit(weights: Floats, real: Floats, soundness: Floats, spoiled: Floats) -> None:
    """Improve `weights` in place. Both classes weigh the same, so the result has no prior."""
    inputs = np.concatenate([real, spoiled])
    labels = np.arange(len(inputs)) >= len(real)
    size = min(soundness.sum(), len(spoiled))
    counts = size * np.append(soundness / soundness.sum(), np.ones(len(spoiled)) / len(spoiled))
    for _ in range(_NEWTON_STEPS if size else 0):
        chances = 0.5 + 0.5 * np.tanh(inputs @ weights / 2)
        gradient = inputs.T @ (counts * (labels - chances)) - _PENALTY * weights
        curvature = inputs.T * (counts * chances * (1 - chances)) @ inputs
        step = np.linalg.solve(curvature + _PENALTY * np.eye(len(weights)), gradient)
        weights += step / max(1, np.abs(step).max() / 2)  # A long step may overshoot.
