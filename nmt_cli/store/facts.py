"""The step and the validation scores that are stored with a model's weights."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

import msgspec

from nmt_cli.errors import DamagedError
from nmt_cli.reporting import Facts, TrainingRow, ValidatedFacts
from nmt_cli.store import checkpoint


def as_json(record: Facts | TrainingRow | None) -> dict[str, Any]:
    """None is stored as an empty object, and only an average has the key `averaged`."""
    fields = asdict(record) if record else {}
    return {key: value for key, value in fields.items() if key != "averaged" or value}


def read_facts(model: Path) -> Facts | None:
    """None if the weights are missing, damaged, imported or another program's."""
    try:
        stored = checkpoint.load_facts(model / checkpoint.WEIGHTS)
        return msgspec.convert(stored, ValidatedFacts if "valid_bleu" in stored else Facts)
    except (DamagedError, msgspec.ValidationError):
        return None


def quality(facts: Facts | None) -> tuple[float, float]:
    """Higher is better: BLEU, then loss. A model that was never validated comes last."""
    if isinstance(facts, ValidatedFacts):
        return facts.valid_bleu, -facts.valid_loss
    return -math.inf, -math.inf
