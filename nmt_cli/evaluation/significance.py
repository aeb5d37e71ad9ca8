"""Compares several systems with the first, by sacrebleu's paired bootstrap test."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sacrebleu.metrics.bleu import BLEU
from sacrebleu.significance import PairedTest

from nmt_cli.evaluation.metrics import checked_references, with_chrf

RESAMPLES = 1000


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


def compare(
    systems: Sequence[Sequence[str]],
    references: Sequence[Sequence[str]],
    metric: BLEU,
    seed: int,
    word_order: int = 0,
) -> Comparison:
    from unittest.mock import patch  # It is slow to import.

    metrics = with_chrf(metric, word_order)
    references = checked_references(references, *systems)
    seed = seed or 2**32  # sacrebleu takes 0 for no seed.
    with patch.dict(os.environ, SACREBLEU_SEED=str(seed)):  # It takes the seed only from there.
        test = PairedTest([("", lines) for lines in systems], metrics, references, "bs", RESAMPLES)
        _names, *columns = test()[1].values()
    estimates = [
        {
            name: _estimate(column[row], column[0])
            for name, column in zip(metrics, columns, strict=True)
        }
        for row in range(len(systems))
    ]
    signatures = {name: str(each.get_signature()) for name, each in metrics.items()}
    return Comparison(estimates, signatures, seed)


def _estimate(result: Any, baseline: Any) -> Estimate:
    # sacrebleu would call a copy of the baseline significantly different from it.
    tied = result is not baseline and result.score == baseline.score
    p_value = 1.0 if tied else result.p_value
    return Estimate(result.score, float(result.mean), float(result.ci), p_value)
