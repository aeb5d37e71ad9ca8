"""What a checkpoint stores beside the weights and the optimiser's tensors."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

import msgspec

from nmt_cli.reporting import Facts, ValidatedFacts
from nmt_cli.store.facts import as_json


@dataclass
class State:
    """The position in the data, the schedule and every random state follow from `step`."""

    step: int = 0
    tokens: int = 0
    seconds: float = 0.0  # Of the budget, over all invocations.
    update_seconds: float = 0.0  # The part of them spent on updates.
    closing_seconds: float = 0.0  # What the last validation and save took.
    spent_minutes: float = 0.0  # A budget that this run has used up.
    valid_pairs: int = 0  # How much of the validation set is used.
    latest: ValidatedFacts | None = None
    best: ValidatedFacts | None = None
    stale: int = 0  # Validations since the best.
    # For a run with no limit:
    losses: list[tuple[int, float]] = field(default_factory=list)  # On validation, by step.
    last_step: int = 0  # Set once they have stopped falling.

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        validations = {key: stored[key] or None for key in ("latest", "best")}
        return msgspec.convert(stored | validations, cls)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"latest": as_json(self.latest), "best": as_json(self.best)}

    @property
    def facts(self) -> Facts:
        """What is known of the current weights."""
        if self.latest and self.latest.step == self.step:
            return self.latest
        return Facts(step=self.step)

    @property
    def validated(self) -> bool:
        return isinstance(self.facts, ValidatedFacts)
