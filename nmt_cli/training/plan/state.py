"""What a checkpoint stores beside the weights and the optimiser's tensors."""

from dataclasses import dataclass, field

from nmt_cli.reporting import ValidationResult, WeightsInfo


@dataclass
class RunState:
    """The position in the data, the schedule and every random state follow from `step`."""

    step: int = 0
    tokens: int = 0
    seconds: float = 0.0  # The run has used this much of its budget, over all invocations.
    update_seconds: float = 0.0  # Updates took this part of `seconds`.
    closing_seconds: float = 0.0  # The last validation and save took this long.
    spent_minutes: float = 0.0  # The run has used up a budget of this size.
    valid_pairs: int = 0  # Validation uses this many pairs.
    latest: ValidationResult | None = None
    best: ValidationResult | None = None
    stale: int = 0  # It counts the validations since the best one.
    # A run with no limit records each validation's step and loss, to choose its last step.
    losses: list[tuple[int, float]] = field(default_factory=list)
    last_step: int = 0  # It is set once the losses have stopped falling.

    @property
    def weights_info(self) -> WeightsInfo:
        """Return what is known of the current weights."""
        if self.latest and self.latest.step == self.step:
            return self.latest
        return WeightsInfo(step=self.step)

    @property
    def validated(self) -> bool:
        return isinstance(self.weights_info, ValidationResult)
