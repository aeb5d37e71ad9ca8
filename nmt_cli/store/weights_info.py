"""The step and the validation scores that are stored with a model's weights."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

import msgspec

from nmt_cli.errors import DamagedError
from nmt_cli.reporting import TrainingRow, ValidationResult, WeightsInfo
from nmt_cli.store import checkpoint

LEAST_BLEU = 10  # Below this, so few 4-grams match that BLEU is mostly noise.


def as_json(record: WeightsInfo | TrainingRow | None) -> dict[str, Any]:
    """Store None as an empty object, and leave out an empty `averaged` or `directions`."""
    fields = asdict(record) if record else {}
    optional = "averaged", "directions"
    return {key: value for key, value in fields.items() if value or key not in optional}


def read_weights_info(model: Path) -> WeightsInfo | None:
    """Return None if the weights are missing, damaged, imported or another program's."""
    try:
        stored = checkpoint.load_facts(model / checkpoint.WEIGHTS)
        return msgspec.convert(stored, ValidationResult if "valid_bleu" in stored else WeightsInfo)
    except (DamagedError, msgspec.ValidationError):
        return None


def is_weak(info: WeightsInfo | None) -> bool:
    return isinstance(info, ValidationResult) and info.valid_bleu < LEAST_BLEU


def quality(info: WeightsInfo | None) -> tuple[float, ...]:
    """Return a sort key in which higher is better, and the loss breaks ties.

    `--metric auto` judges by BLEU only above some level, so models that were judged by it lead.
    """
    if not isinstance(info, ValidationResult):
        return (-math.inf,)
    scores = {"bleu": info.valid_bleu, "loss": 0}
    score = scores.get(info.metric, info.valid_chrf or 0)
    return info.metric == "bleu", score, -info.valid_loss
