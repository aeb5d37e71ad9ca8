"""How the library tells its caller what it is doing, without printing.

The records' field names are stored as JSON keys, so they are part of the folders' format.
"""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class WeightsInfo:
    """Where a model's weights come from. It is stored with them, under the key `facts`."""

    step: int
    averaged: list[str] | None = None  # If they are an average, these are its checkpoints.


@dataclass(frozen=True)
class Scores:
    loss: float
    bleu: float
    chrf: float


@dataclass(frozen=True, kw_only=True)
class ValidationResult(WeightsInfo):
    """How a model's weights validated. With several directions, each score is their mean."""

    valid_loss: float
    valid_bleu: float
    valid_pairs: int
    valid_checksum: int  # It covers the pairs and metrics. Scores compare only if it is the same.
    valid_chrf: float | None = None  # It is chrF++ if that is the metric, and None if unmeasured.
    metric: str = "bleu"  # The best model is chosen by it.
    directions: dict[str, Scores] | None = None


@dataclass(frozen=True)
class Sample:
    source: str
    hypothesis: str
    reference: str


@dataclass(frozen=True, kw_only=True)
class ValidationRow(ValidationResult):
    samples: list[Sample]
    best: bool
    seconds: float  # They count from the start of the run, over all invocations.


@dataclass(frozen=True, kw_only=True)
class TrainingRow:
    """The loss and the speed are means over the updates since the last row."""

    step: int
    epoch: float
    loss: float | None  # It is None if the loss is not finite.
    learning_rate: float
    tokens_per_second: float
    tokens: int
    skipped: int
    progress: float | None  # It and `seconds_left` are None while the run has no end.
    seconds_left: float | None
    seconds: float


MetricsRow = TrainingRow | ValidationRow


class Reporter:
    """This base class ignores everything. A front end overrides what it wants to show."""

    def note(self, message: str) -> None:
        """A choice was made for the user."""

    def warn(self, message: str) -> None:
        """The work goes on, but the result may not be what the user expects."""

    def progress(self, task: str, done: int, total: int | None, unit: str) -> None:
        """`task` has come this far. A new task ends the one before it."""

    def metrics(self, row: MetricsRow) -> None:
        """Training or validation has new figures."""

    def history(self, rows: Sequence[ValidationRow]) -> None:
        """The run made these validations before it was resumed."""
