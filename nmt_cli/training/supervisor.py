"""What the leader does between updates: keep the clock, report, validate and save."""

import math
import time
from dataclasses import asdict, dataclass, field

import torch
from torch import Tensor

from nmt_cli import checkpoint, storage
from nmt_cli.checkpoint import WEIGHTS, Checkpoint
from nmt_cli.errors import DamagedError, NmtError
from nmt_cli.reporting import Record, Reporter
from nmt_cli.training.learner import Learner
from nmt_cli.training.metrics_log import MetricsLog
from nmt_cli.training.plan import Job, Plan
from nmt_cli.training.run_folder import AVERAGE, RunFolder
from nmt_cli.training.validation import Validator, merit

REPORT_SECONDS = 5
SAVE_SECONDS = 600  # The most work that a crash can cost.
MAX_SKIPPED_IN_A_ROW = 20
MIN_VALIDATIONS = 5
VALIDATION_SHARE = 0.02  # Of the run's tokens: the most that one validation reads.
EXIT_SECONDS = 1.5


@dataclass
class State:
    """With the weights and the optimiser's tensors, all that resuming needs."""

    step: int = 0
    tokens: int = 0
    seconds: float = 0.0  # Of the budget, over all sittings.
    update_seconds: float = 0.0  # The part of them spent on updates.
    closing_seconds: float = 0.0  # What the last validation and save took.
    valid_pairs: int = 0  # Fixed at the first validation, so that scores compare.
    latest: Record = field(default_factory=dict)  # Validation's figures.
    best: Record = field(default_factory=dict)
    stale: int = 0  # Validations since the best.
    spent_minutes: float = 0.0  # A budget that this run has used up.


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
        self.plan, self.recipe, self.model, self.learner = plan, plan.recipe, model, learner
        self.validator, self.state, self.reporter = validator, state, reporter
        self.folder = RunFolder(job.model)
        self.log = MetricsLog(job.model, state.step, job.tensorboard)
        self.origin = job.started - state.seconds
        self.saved_step, self.saved_at = state.step, time.monotonic()
        self.progress = self._progress()
        self.skipped = int(learner.optimizer.state["skipped"])
        self.rate = 0.0
        self._open_window()
        for record in self.log.earlier:
            if "valid_bleu" in record:
                reporter.metrics(record | {"earlier": True})

    def out_of_time(self) -> bool:
        return self._seconds_left() <= 0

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

        before, self.progress = self.progress, self._progress()
        now = time.monotonic()
        crossed = int(self.progress * MIN_VALIDATIONS) > int(before * MIN_VALIDATIONS)
        if self.progress >= 1:
            return  # `finish` validates and saves.
        if crossed or state.step % self.recipe.valid_every == 0:
            self._validate()
            self._save()
            state.closing_seconds = time.monotonic() - now
            self.progress = self._progress()
        elif state.step % self.recipe.save_every == 0 or now - self.saved_at > SAVE_SECONDS:
            self._save()
        elif now - self.window_start > REPORT_SECONDS or state.step == 1:
            self._report()

    def interrupt(self) -> None:
        if self.state.step > self.saved_step:
            self._save()

    def finish(self) -> Record:
        """Validate, save and average, as far as an earlier sitting has not. Returns the best."""
        state = self.state
        if self._out_of_patience():
            self.reporter.note(f"Stopping early: {state.stale} validations without a better model.")
        elif state.step < (self.recipe.max_steps or math.inf):
            state.spent_minutes = self.plan.max_minutes or 0.0
        if state.latest.get("step") != state.step:
            self._validate()
            self._save()
        self._keep_if_best(self.model, state.latest)
        self._average()
        return self.folder.best()

    def _seconds_left(self) -> float:
        """For updates. The last validation and save, and the average's, are set aside."""
        if self.plan.max_minutes is None:
            return math.inf
        if self.plan.max_minutes <= self.state.spent_minutes:
            return 0.0
        closing = 1.25 * self.state.closing_seconds * (3 if self.recipe.average > 1 else 1)
        spent = time.monotonic() - self.origin
        return self.plan.max_minutes * 60 - spent - closing - EXIT_SECONDS

    def _out_of_patience(self) -> bool:
        return 0 < self.recipe.patience <= self.state.stale

    def _progress(self) -> float:
        """From 0 to 1, by whichever limit is nearer."""
        state = self.state
        if state.step == 0 or self._out_of_patience():
            return float(state.step > 0)
        by_time = state.update_seconds / (state.update_seconds + max(0.0, self._seconds_left()))
        return min(1.0, max(by_time, state.step / (self.recipe.max_steps or math.inf)))

    def _open_window(self) -> None:
        # Sums stay on the device until a report reads them.
        self.window_loss, self.window_counted = torch.zeros(2, device=self.learner.device)
        self.window_tokens, self.window_start = 0, time.monotonic()

    def _report(self) -> None:
        if not self.window_tokens:
            return
        state, counters = self.state, self.learner.optimizer.state
        loss = float(self.window_loss / self.window_counted)
        skipped, self.skipped = self.skipped, int(counters["skipped"])
        if self.skipped > skipped and not self.learner.optimizer.scaled:  # fp16 expects some.
            self.reporter.warn(f"Skipped {self.skipped - skipped} non-finite updates.")
        by_speed = state.update_seconds * (1 - self.progress) / self.progress
        self._record(
            {
                "step": state.step,
                "epoch": state.step / len(self.learner.batches),
                "loss": loss if math.isfinite(loss) else None,
                "learning_rate": self.rate,
                "tokens_per_second": self.window_tokens / (time.monotonic() - self.window_start),
                "tokens": state.tokens,
                "skipped": self.skipped,
                "progress": self.progress,
                "seconds_left": by_speed,
            }
        )
        self._open_window()
        if counters["skipped_in_a_row"] >= MAX_SKIPPED_IN_A_ROW:
            raise self._diverged(f"{int(counters['skipped_in_a_row'])} updates in a row were")

    def _record(self, record: Record) -> None:
        record = record | {"seconds": time.monotonic() - self.origin}
        self.log.append(record)
        self.reporter.metrics(record)

    def _diverged(self, what: str) -> NmtError:
        best = self.folder.best()
        kept = (
            f"The model from step {best['step']:,} is kept in {self.folder.path}. " if best else ""
        )
        return NmtError(
            f"Training diverged by step {self.state.step:,}: {what} non-finite. {kept}"
            "Start again with a lower --learning-rate or with --precision fp32."
        )

    def _validate(self) -> None:
        self._report()
        state = self.state
        if not state.valid_pairs:
            planned = state.tokens / self.progress
            state.valid_pairs = self.validator.pairs_within(VALIDATION_SHARE * planned)
            if state.valid_pairs < len(self.validator.pairs):
                self.reporter.note(
                    f"A short run: validating on {state.valid_pairs:,} of "
                    f"{len(self.validator.pairs):,} pairs."
                )
        state.latest = self._judge(self.model, {"step": state.step})
        if merit(state.latest) > merit(state.best):
            state.best, state.stale = state.latest, 0
        else:
            state.stale += 1

    def _judge(self, model: Checkpoint, facts: Record) -> Record:
        record = facts | self.validator(model, self.state.valid_pairs)
        if math.isnan(record["valid_loss"]):
            raise self._diverged("the validation loss is")
        facts = {name: value for name, value in record.items() if name != "samples"}
        self._record(record | {"best": self._keep_if_best(model, facts)})
        return facts

    def _keep_if_best(self, model: Checkpoint, facts: Record) -> bool:
        """Until the first validation, the best is the newest."""
        best = self.folder.best()
        if better := merit(facts) > merit(best) or "valid_bleu" not in best:
            checkpoint.save(self.folder.path, model, facts)
        return better

    def _save(self) -> None:
        self._report()
        state, tensors = self.state, self.learner.optimizer.state
        if tensors["skipped_in_a_row"] < 2:  # Or else these weights may be the cause.
            facts = state.latest if state.latest.get("step") == state.step else {"step": state.step}
            state.seconds = time.monotonic() - self.origin
            self.folder.save(self.model, facts, tensors, asdict(state))
            self._keep_if_best(self.model, facts)
            self.folder.prune(self.recipe.save_every, self.recipe.average)
            self.saved_step, self.saved_at = state.step, time.monotonic()
        self._open_window()

    def _average(self) -> None:
        paths = self.folder.spaced(self.recipe.save_every, self.recipe.average)
        if len(paths) < 2:
            return
        facts = {"step": self.state.step, "averaged": [path.name for path in paths]}
        destination = self.folder.path / AVERAGE
        if (destination / WEIGHTS).is_file() and (
            facts.items() <= checkpoint.load_facts(destination / WEIGHTS).items()
        ):
            return
        try:
            model = checkpoint.average(paths)
        except DamagedError as error:
            self.reporter.warn(f"Not averaging: {error.cause} nmt average takes the others.")
            return
        model.model.to(self.learner.device)
        facts = self._judge(model, facts)
        with storage.staged(destination) as aside:
            checkpoint.save(aside, model, facts)
