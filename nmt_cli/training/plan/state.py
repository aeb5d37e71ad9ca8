"""What a checkpoint stores beside the weights and the optimiser's tensors."""

from dataclasses import dataclass, field

from nmt_cli.reporting import Record


@dataclass
class State:
    """The position in the data, the schedule and every random state follow from `step`."""

    step: int = 0
    tokens: int = 0
    seconds: float = 0.0  # Of the budget, over all sittings.
    update_seconds: float = 0.0  # The part of them spent on updates.
    closing_seconds: float = 0.0  # What the last validation and save took.
    spent_minutes: float = 0.0  # A budget that this run has used up.
    valid_pairs: int = 0  # How much of the validation set is used.
    latest: Record = field(default_factory=dict)  # The figures of a validation.
    best: Record = field(default_factory=dict)
    stale: int = 0  # Validations since the best.
    # For a run with no limit:
    losses: list[tuple[int, float]] = field(default_factory=list)  # On validation, by step.
    last_step: int = 0  # Set once they have stopped falling.

    @property
    def validated(self) -> bool:
        return self.latest.get("step") == self.step

    @property
    def facts(self) -> Record:
        """What is known of the current weights."""
        return self.latest if self.validated else {"step": self.step}
