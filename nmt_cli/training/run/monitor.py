"""What rank 0 does between updates: report, validate and save, each when it is due."""

import math
import time
from dataclasses import replace
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from nmt_cli.errors import option
from nmt_cli.reporting import (
    MetricsRow,
    Reporter,
    Sample,
    TrainingRow,
    ValidationResult,
    ValidationRow,
)
from nmt_cli.store.checkpoint import Checkpoint
from nmt_cli.store.metrics_log import MetricsLog
from nmt_cli.store.training_record import Plan
from nmt_cli.store.weights_info import quality
from nmt_cli.training.plan.job import TrainingJob
from nmt_cli.training.plan.limits import Limits
from nmt_cli.training.plan.presets import saves_for_the_average
from nmt_cli.training.plan.state import RunState
from nmt_cli.training.run.saving import Saver
from nmt_cli.training.run.selection import ModelSelector
from nmt_cli.training.run.tensorboard_log import TensorBoardLog
from nmt_cli.training.run.validation import Validator

REPORT_SECONDS = 5
SAVE_SECONDS = 600  # A crash costs at most this much work.
MAX_SKIPPED_IN_A_ROW = 20
MIN_VALIDATIONS = 5
VALIDATION_TIME = 0.1  # Validations, with their saves, may take this share of a budget.
FEW_UPDATES = 50  # Fine-tuning is not expected to gain by fewer.
ASSUMED_STEPS = 10_000  # A run with no limit sizes its validations for this many steps.


class Monitor:
    def __init__(
        self,
        job: TrainingJob,
        plan: Plan,
        saver: Saver,
        validator: Validator,
        state: RunState,
        reporter: Reporter,
        given_adjustment: NDArray[Any] | None,
    ) -> None:
        """`given_adjustment` is the logit adjustment of the model that is fine-tuned."""
        self.plan, self.recipe, self.state, self.reporter = plan, plan.recipe, state, reporter
        self.saver, self.folder, self.learner = saver, saver.folder, saver.learner
        self.log = MetricsLog(job.model, state.step, reporter)
        self.board = TensorBoardLog(job.model, state.step) if job.tensorboard else None
        self.limits = Limits(plan, state, job.started)
        self.selector = ModelSelector(self.folder, validator, state, self._log_validation, reporter)
        # These are the step and the time of the last checkpoint that can be resumed.
        self.saved_step, self.saved_at = state.step, time.monotonic()
        self.progress = self.limits.progress()
        self.skipped = int(self.learner.optimizer.state["skipped"])
        self.rate = 0.0
        if state.step or state.validated:  # It may have been killed before the best was written.
            self.folder.save_if_best(saver.snapshot(), state.weights_info)
        self._open_window()
        if plan.init_checksum and not state.latest:  # The model given is the one to beat.
            self._validate_and_save(replace(saver.snapshot(), adjustment=given_adjustment))

    def after_update(
        self, loss: Tensor, tokens: int, finite: Tensor, rate: float, seconds: float
    ) -> None:
        self.saver.check()
        state = self.state
        state.step += 1
        state.tokens += tokens
        state.update_seconds += seconds
        self.rate = rate
        self.window_loss += loss.where(finite, 0.0)
        self.window_counted += finite * tokens
        self.window_tokens += tokens

        before, self.progress = self.progress, self.limits.progress()
        if self.progress >= 1:
            return  # `finish` validates and saves.
        now, regular = time.monotonic(), state.step % self.recipe.save_every == 0
        validations = self._planned_validations()
        if (
            state.step % self.recipe.valid_every == 0
            or int(self.progress * validations) > int(before * validations)
            or self.limits.wants_validation()
            # Validate at the first checkpoint, so that the folder always holds a usable model.
            or (regular and not state.latest)
        ):
            self._validate_and_save(self.saver.snapshot())
        elif now - self.saved_at > SAVE_SECONDS:
            self._save(self.saver.snapshot())
        elif regular:
            self._save(self.saver.snapshot(), resumable=not saves_for_the_average(self.plan))
        elif now - self.window_start > REPORT_SECONDS or state.step == 1:
            self._report()

    def interrupt(self) -> None:
        if self.state.step > self.saved_step:
            self._save(self.saver.snapshot())
        self.saver.wait()

    def finish(self) -> None:
        """Validate, save and average, as far as an earlier invocation has not."""
        state, spent = self.state, self.state.spent_minutes
        if self.limits.out_of_patience():
            self.reporter.note(
                f"Stopping early: {state.stale} validations without a better model. "
                f"A higher {option('patience')} goes on."
            )
        elif self.limits.by_steps() < 1:
            state.spent_minutes = max(spent, self.plan.max_minutes or 0.0)
        if not state.validated:
            model = self.saver.snapshot()
            self._validate(model)
            self._save(model)
        elif state.spent_minutes != spent:
            self._save(self.saver.snapshot())
        self.saver.wait()
        if self.saved_step < state.step:
            raise self.selector.diverged("the last updates were")
        self.selector.average(self.recipe.save_every, self.recipe.average)
        if self.recipe.fits_penalties(state.step):
            self.selector.fit_penalties()
        if (best := self.folder.best()) and best.step == 0:
            self.reporter.warn(
                "Fine-tuning did not validate any better, so the model is kept as it was given. "
                + self._advice()
            )

    def _advice(self) -> str:
        if self.state.step >= FEW_UPDATES:
            return f"Try a lower {option('learning_rate')}, or more text."
        limit = "max_minutes" if self.limits.by_steps() < 1 else "max_steps"
        limit = "patience" if self.limits.out_of_patience() else limit
        return (
            f"It stopped at update {self.state.step}, which is too soon to learn much. "
            f"Raise {option(limit)} to go on."
        )

    def _planned_validations(self) -> int:
        """Validate less often if it would take too much of a time budget."""
        if not (self.plan.max_minutes and self.state.closing_seconds):
            return MIN_VALIDATIONS
        affordable = VALIDATION_TIME * 60 * self.plan.max_minutes / self.state.closing_seconds
        return min(MIN_VALIDATIONS, max(1, int(affordable)))

    def _open_window(self) -> None:
        """Begin the updates that the next report covers. Their sums stay on the device."""
        self.window_loss, self.window_counted = torch.zeros(2, device=self.learner.device)
        self.window_tokens, self.window_start = 0, time.monotonic()

    def _report(self) -> None:
        if not self.window_tokens:
            return
        state, counters = self.state, self.learner.optimizer.state
        loss = float(self.window_loss / self.window_counted)
        skipped, self.skipped = self.skipped, int(counters["skipped"])
        if self.skipped > skipped and not self.learner.optimizer.scaled:  # fp16 expects some.
            self.reporter.warn(f"Skipped non-finite updates: {self.skipped:,} so far.")
        progress = self.progress or None  # It is unknown while the run has no end.
        row = TrainingRow(
            step=state.step,
            epoch=state.step / len(self.learner.batches),
            loss=loss if math.isfinite(loss) else None,
            learning_rate=self.rate,
            tokens_per_second=self.window_tokens / (time.monotonic() - self.window_start),
            tokens=state.tokens,
            skipped=self.skipped,
            progress=progress,
            seconds_left=progress and state.update_seconds * (1 - progress) / progress,
            seconds=self.limits.seconds(),
        )
        self._log(row)
        self._open_window()
        if (in_a_row := int(counters["skipped_in_a_row"])) >= MAX_SKIPPED_IN_A_ROW:
            raise self.selector.diverged(f"{in_a_row} updates in a row were")

    def _log_validation(self, info: ValidationResult, samples: list[Sample]) -> None:
        best, seconds = quality(info) >= quality(self.folder.best()), self.limits.seconds()
        self._log(ValidationRow(**vars(info), samples=samples, best=best, seconds=seconds))

    def _log(self, row: MetricsRow) -> None:
        self.log.append(row)
        if self.board:
            self.board.append(row)
        self.reporter.metrics(row)

    def _validate_and_save(self, model: Checkpoint) -> None:
        start = time.monotonic()
        self._validate(model)
        self.state.closing_seconds = time.monotonic() - start  # The checkpoint stores it.
        self._save(model)
        self.state.closing_seconds = time.monotonic() - start + self.saver.background_seconds
        self.progress = self.limits.progress()

    def _validate(self, model: Checkpoint) -> None:
        self._report()
        state = self.state
        if self.plan.max_minutes and not state.step:  # The last validation takes the other half.
            seconds = VALIDATION_TIME / 2 * 60 * self.plan.max_minutes
            loss = self.selector.validate_within(model, seconds).valid_loss
        else:
            loss = self.selector.validate(model, self._planned_tokens()).valid_loss
        if self.limits.has_no_end() and self.limits.end_if_level(loss):
            self.reporter.note(
                f"Validation has stopped improving: cooling down until step {state.last_step:,}."
            )

    def _planned_tokens(self) -> float:
        """Estimate the whole run's tokens, which set the size of validation's sample."""
        if self.plan.init_checksum and not self.plan.max_minutes:
            return math.inf  # A sample could hide that the model has become worse.
        if self.plan.open_ended:
            return ASSUMED_STEPS * self.recipe.batch_tokens
        return self.state.tokens / self.progress

    def _save(self, model: Checkpoint, resumable: bool = True) -> None:
        self._report()
        state, optimizer = self.state, self.learner.optimizer
        # Weights that give one non-finite update after another are not worth a checkpoint.
        if optimizer.state["skipped_in_a_row"] < 2 and optimizer.weights.sum().isfinite():
            state.seconds = self.limits.seconds()
            self.saver.save(model, state, resumable)
            if resumable:
                self.saved_step, self.saved_at = state.step, time.monotonic()
        self._open_window()
