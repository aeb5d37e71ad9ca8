"""Which model stands at the top of the run's folder."""

import math
from collections.abc import Callable

from nmt_cli.errors import DamagedError, NmtError
from nmt_cli.reporting import Record, Reporter
from nmt_cli.store import checkpoint, writer
from nmt_cli.store.checkpoint import Checkpoint
from nmt_cli.store.run_folder import AVERAGE, RunFolder, facts_of
from nmt_cli.training.plan.state import State
from nmt_cli.training.run.validation import Validator

VALIDATION_SHARE = 0.005  # Of the run's tokens: the most that one validation reads.


def merit(facts: Record) -> tuple[float, float]:
    """Higher is better: BLEU, then loss. A model that was never validated comes last."""
    return facts.get("valid_bleu", -1.0), -facts.get("valid_loss", math.inf)


class Selection:
    def __init__(
        self,
        folder: RunFolder,
        validator: Validator,
        state: State,
        record: Callable[[Record], None],
        reporter: Reporter,
    ) -> None:
        self.folder, self.validator, self.state = folder, validator, state
        self.record, self.reporter = record, reporter

    def validate(self, model: Checkpoint, planned_tokens: float) -> None:
        state = self.state
        size = self.validator.pairs_within(VALIDATION_SHARE * planned_tokens)
        total = len(self.validator.pairs)
        if size > 2 * state.valid_pairs or size == total:  # At first, or when a run is extended.
            state.valid_pairs = size
            if size < total:
                self.reporter.note(f"To save time, validating on {size:,} of {total:,} pairs.")
        self._keep_scores_comparable()
        state.latest = self._judge(model, {"step": state.step})
        if merit(state.latest) > merit(state.best):
            state.best, state.stale = state.latest, 0
        else:
            state.stale += 1

    def offer(self, model: Checkpoint, facts: Record) -> None:
        """Put `model` at the top if it is the best. Before any validation, the newest is."""
        best = self.folder.best()
        if "valid_bleu" not in best or merit(facts) > merit(best):
            checkpoint.save(self.folder.path, model, facts)

    def average(self, every: int, count: int) -> None:
        paths, destination = self.folder.spaced(every, count), self.folder.path / AVERAGE
        facts = {"step": self.state.step, "averaged": [path.name for path in paths]}
        if len(paths) < 2 <= count:
            self.reporter.note(f"No average: the run has not passed --save-every {every:,}.")
        if len(paths) < 2 or facts.items() <= facts_of(destination).items():
            return
        try:
            model = checkpoint.average(paths)
        except DamagedError as error:
            self.reporter.warn(f"Not averaging: {error.cause} nmt average takes the others.")
            return
        facts = self._judge(model, facts)
        self.offer(model, facts)
        with writer.staged(destination) as aside:
            checkpoint.save(aside, model, facts)

    def diverged(self, what: str) -> NmtError:
        best = self.folder.best()
        kept = f" The model of step {best['step']:,} is kept in {self.folder.path}." if best else ""
        return NmtError(
            f"Training diverged by step {self.state.step:,}: {what} non-finite.{kept} Start "
            "again in another --model folder, with a lower --learning-rate or --precision fp32."
        )

    def _keep_scores_comparable(self) -> None:
        """Validate the best model again if its score is from other sentences."""
        best, current = self.folder.best(), self.validator.checksum(self.state.valid_pairs)
        if best.get("valid_checksum", current) != current:
            model = checkpoint.load(self.folder.path)
            best |= self.validator(model, self.state.valid_pairs)
            del best["samples"]
            checkpoint.save(self.folder.path, model, best)
        if self.state.best.get("valid_checksum", current) != current:
            self.state.best, self.state.stale, self.state.losses = best, 0, []

    def _judge(self, model: Checkpoint, facts: Record) -> Record:
        facts = facts | self.validator(model, self.state.valid_pairs)
        if math.isnan(facts["valid_loss"]):
            raise self.diverged("the validation loss is")
        self.record(facts | {"best": merit(facts) >= merit(self.folder.best())})
        del facts["samples"]
        return facts
