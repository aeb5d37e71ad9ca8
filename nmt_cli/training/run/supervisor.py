"""What the leader does between updates: report, validate and save, each when it is due."""

import math
import time
from dataclasses import asdict

import torch
from torch import Tensor

from nmt_cli.reporting import Record, Reporter
from nmt_cli.store.checkpoint import Checkpoint
from nmt_cli.store.metrics_log import MetricsLog
from nmt_cli.store.run_folder import RunFolder
from nmt_cli.training.plan.job import Job, Plan
from nmt_cli.training.plan.limits import Limits
from nmt_cli.training.plan.state import State
from nmt_cli.training.run.selection import Selection
from nmt_cli.training.run.validation import Validator
from nmt_cli.training.update.learner import Learner

REPORT_SECONDS = 5
SAVE_SECONDS = 600  # The most work that a crash can cost.
MAX_SKIPPED_IN_A_ROW = 20
MIN_VALIDATIONS = 5
ASSUMED_STEPS = 10_000  # Of a run with no limit, to size its validations.


class Supervisor:
    def __init__(
        self,
        job: Job,
        plan: Plan,
        model: Checkpoint,
        learner: Learner,
        validator: Validator,
        state: State,
        reporter: Reporter,
    ) -> None:
        self.recipe, self.config, self.learner = plan.recipe, model.config, learner
        self.state, self.reporter = state, reporter
        self.folder = RunFolder(job.model)
        self.log = MetricsLog(job.model, state.step, job.tensorboard)
        self.limits = Limits(plan, state, job.started)
        self.selection = Selection(self.folder, validator, state, self._record, reporter)
        self.saved_step, self.saved_at = state.step, time.monotonic()
        self.progress = self.limits.progress()
        self.skipped = int(learner.optimizer.state["skipped"])
        self.rate = 0.0
        for record in self.log.earlier:
            if "valid_bleu" in record:
                reporter.metrics(record | {"earlier": True})
        if state.step or state.validated:  # It may have been killed between checkpoint and top.
            self.selection.offer(self._snapshot(), state.facts)
        self._open_window()
        if plan.init_checksum and not state.latest:  # The model given is the one to beat.
            self._validate_and_save()

    def after_update(
        self, loss: Tensor, tokens: int, finite: Tensor, rate: float, seconds: float
    ) -> None:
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
        if (
            state.step % self.recipe.valid_every == 0
            or int(self.progress * MIN_VALIDATIONS) > int(before * MIN_VALIDATIONS)
            or self.limits.wants_validation()
            or (regular and not state.latest)  # So that a model known to be good stands at the top.
        ):
            self._validate_and_save()
        elif regular or now - self.saved_at > SAVE_SECONDS:
            self._save()
        elif now - self.window_start > REPORT_SECONDS or state.step == 1:
            self._report()

    def interrupt(self) -> None:
        if self.state.step > self.saved_step:
            self._save()

    def finish(self) -> None:
        """Validate, save and average, as far as an earlier sitting has not."""
        state, spent = self.state, self.state.spent_minutes
        if self.limits.out_of_patience():
            self.reporter.note(
                f"Stopping early: {state.stale} validations without a better model. "
                "A higher --patience goes on."
            )
        elif self.limits.by_steps() < 1:
            state.spent_minutes = max(spent, self.limits.plan.max_minutes or 0.0)
        if not state.validated:
            self._validate()
            self._save()
        elif state.spent_minutes != spent:
            self._save()
        if self.saved_step < state.step:
            raise self.selection.diverged("the last updates were")
        self.selection.average(self.recipe.save_every, self.recipe.average)
        if self.folder.best()["step"] == 0:
            self.reporter.warn(
                "Fine-tuning did not raise validation BLEU, so the model is kept as it was given. "
                "Try a lower --learning-rate, or more text."
            )

    def _snapshot(self) -> Checkpoint:
        return Checkpoint(self.config, self.learner.model.weights(), self.learner.batches.subwords)

    def _open_window(self) -> None:
        # The sums stay on the device until a report reads them.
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
        progress = self.progress or None  # Unknown while the run has no end.
        self._record(
            {
                "step": state.step,
                "epoch": state.step / len(self.learner.batches),
                "loss": loss if math.isfinite(loss) else None,
                "learning_rate": self.rate,
                "tokens_per_second": self.window_tokens / (time.monotonic() - self.window_start),
                "tokens": state.tokens,
                "skipped": self.skipped,
                "progress": progress,
                "seconds_left": progress and state.update_seconds * (1 - progress) / progress,
            }
        )
        self._open_window()
        if (in_a_row := int(counters["skipped_in_a_row"])) >= MAX_SKIPPED_IN_A_ROW:
            raise self.selection.diverged(f"{in_a_row} updates in a row were")

    def _record(self, record: Record) -> None:
        record = record | {"seconds": self.limits.seconds()}
        self.log.append(record)
        self.reporter.metrics(record)

    def _validate_and_save(self) -> None:
        start = time.monotonic()
        self._validate()
        self.state.closing_seconds = time.monotonic() - start  # For the checkpoint to store.
        self._save()
        self.state.closing_seconds = time.monotonic() - start
        self.progress = self.limits.progress()

    def _validate(self) -> None:
        self._report()
        state, limits = self.state, self.limits
        if limits.plan.init_checksum:  # A sample could hide that the model has become worse.
            self.selection.validate(self._snapshot(), math.inf)
        elif limits.plan.open_ended:
            self.selection.validate(self._snapshot(), ASSUMED_STEPS * self.recipe.batch_tokens)
        else:
            self.selection.validate(self._snapshot(), state.tokens / self.progress)
        if limits.undecided() and limits.decide(state.latest["valid_loss"]):
            self.reporter.note(
                f"Validation has stopped improving: cooling down until step {state.last_step:,}."
            )

    def _save(self) -> None:
        """The checkpoint comes before the top, so that there is always something to resume."""
        self._report()
        state, optimizer = self.state, self.learner.optimizer
        # Weights that give one non-finite update after another are not worth a checkpoint.
        if optimizer.state["skipped_in_a_row"] < 2 and optimizer.weights.sum().isfinite():
            state.seconds = self.limits.seconds()
            model = self._snapshot()
            tensors = {name: x.cpu().numpy() for name, x in optimizer.state.items()}
            self.folder.save(model, state.facts, tensors, asdict(state))
            self.selection.offer(model, state.facts)
            self.folder.prune(self.recipe.save_every, self.recipe.average)
            self.saved_step, self.saved_at = state.step, time.monotonic()
        self._open_window()
