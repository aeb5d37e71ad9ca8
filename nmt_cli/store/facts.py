"""The step and the validation scores that are stored with a model's weights."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

import msgspec

from nmt_cli.errors import DamagedError
from nmt_cli.reporting import Facts, TrainingRow, ValidatedFacts
from nmt_cli.store import checkpoint

LEAST_BLEU = 10  # Below it, few 4-grams match, and one more changes the score.


def as_json(record: Facts | TrainingRow | None) -> dict[str, Any]:
    """None is stored as an empty object, and `averaged` and `directions` only if there are any."""
    fields = asdict(record) if record else {}
    optional = "averaged", "directions"
    return {key: value for key, value in fields.items() if value or key not in optional}


def read_facts(model: Path) -> Facts | None:
    """None if the weights are missing, damaged, imported or another program's."""
    try:
        stored = checkpoint.load_facts(model / checkpoint.WEIGHTS)
        return msgspec.convert(stored, ValidatedFacts if "valid_bleu" in stored else Facts)
    except (DamagedError, msgspec.ValidationError):
        return None


def is_weak(facts: Facts | None) -> bool:
    return isinstance(facts, ValidatedFacts) and facts.valid_bleu < LEAST_BLEU


def quality(facts: Facts | None) -> tuple[float, ...]:
    """Higher is better, and the loss breaks ties. A model that was never validated comes last.

    A run that picks its own metric judges by BLEU only above some level, so those models lead.
    """
    if not isinstance(facts, ValidatedFacts):
        return (-math.inf,)
    scores = {"bleu": facts.valid_bleu, "loss": 0}
    score = scores.get(facts.metric, facts.valid_chrf or 0)
    return facts.metric == "bleu", score, -facts.valid_loss
