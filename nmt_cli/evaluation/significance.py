"""Compares several systems with the first, by the paired bootstrap test as sacrebleu does it."""

from dataclasses import dataclass

import numpy as np
from sacrebleu.significance import estimate_ci

from nmt_cli.evaluation.metrics import Statistics

RESAMPLES = 1000
SIGNIFICANT = 0.05
FEW_LINES = 100  # On fewer lines than this, intervals and p-values mean little.


@dataclass(frozen=True)
class Estimate:
    score: float
    mean: float  # The mean of the resampled scores.
    ci: float  # Half the width of the 95% confidence interval.
    p_value: float | None  # It tests the difference from the baseline, which has None.


@dataclass(frozen=True)
class Comparison:
    systems: list[dict[str, Estimate]]  # By metric. The baseline is first.
    signatures: dict[str, str]
    seed: int


def compare(statistics: Statistics, seed: int) -> Comparison:
    """Estimate each system's scores. All are resampled alike, and one alone gets its interval."""
    lines = len(statistics.systems[0])
    draws = np.random.default_rng(seed).choice(lines, size=(RESAMPLES, lines))
    systems: list[dict[str, Estimate]] = [{} for _ in statistics.systems]
    for metric, by_system in statistics.counts.items():
        scores = [statistics.corpus_score(metric, system) for system in range(len(systems))]
        resampled = [
            np.array([statistics.score(metric, counts.take(draw, 0).sum(0)) for draw in draws])
            for counts in np.array(by_system, np.float32)  # sacrebleu resamples in this precision.
        ]
        for system, score in enumerate(scores):
            mean, ci = estimate_ci(resampled[system])
            p_value = _p_value(score - scores[0], resampled[system] - resampled[0])
            estimate = Estimate(score, float(mean), float(ci), p_value if system else None)
            systems[system][metric] = estimate
    return Comparison(systems, statistics.signatures, seed)


def _p_value(difference: float, resampled_differences: np.ndarray) -> float:
    if difference == 0:  # sacrebleu would call a copy of the baseline significantly different.
        return 1.0
    sizes = np.abs(resampled_differences)
    as_large = int(np.sum(sizes - sizes.mean() > abs(difference)))
    return (as_large + 1) / (RESAMPLES + 1)
