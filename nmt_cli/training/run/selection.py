"""Choosing the best model by validation, among checkpoints and their average."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from nmt_cli.errors import DamagedError, NmtError, NotNumbersError, option
from nmt_cli.reporting import Reporter, Sample, ValidationResult, WeightsInfo
from nmt_cli.store import checkpoint
from nmt_cli.store.checkpoint import Checkpoint
from nmt_cli.store.run_folder import AVERAGE, RunFolder
from nmt_cli.store.weights_info import is_weak, quality, read_weights_info
from nmt_cli.training.plan.state import RunState
from nmt_cli.training.run import averaging
from nmt_cli.training.run.validation import Validation, Validator

VALIDATION_SHARE = 0.005  # One validation reads at most this share of the run's tokens.


@dataclass
class ModelSelector:
    folder: RunFolder
    validator: Validator
    state: RunState
    on_validation: Callable[[ValidationResult, list[Sample]], None]
    reporter: Reporter

    def validate_within(self, model: Checkpoint, seconds: float) -> ValidationResult:
        """Make a run's first validation, on a sample that grows until it takes about `seconds`."""
        state, total = self.state, len(self.validator.pairs)
        size = self.validator.pairs_within(0)
        while True:
            state.valid_pairs, start = size, time.monotonic()
            validation = self._score(model, WeightsInfo(step=state.step))
            size = min(total, int(size * seconds / max(time.monotonic() - start, 1e-6)))
            if size < min(total, 2 * state.valid_pairs) or state.valid_pairs == total:
                break
        self._note_sample()
        return self._record(*validation)

    def validate(self, model: Checkpoint, planned_tokens: float) -> ValidationResult:
        state = self.state
        size = self.validator.pairs_within(VALIDATION_SHARE * planned_tokens)
        # The sample grows if the run is extended.
        if size > 2 * state.valid_pairs or size == len(self.validator.pairs):
            state.valid_pairs = size
            self._note_sample()
        self._keep_scores_comparable()
        return self._record(*self._score(model, WeightsInfo(step=state.step)))

    def _note_sample(self) -> None:
        size, total = self.state.valid_pairs, len(self.validator.pairs)
        if size < total:
            self.reporter.note(f"To save time, validating on {size:,} of {total:,} pairs.")

    def _record(self, result: ValidationResult, samples: list[Sample]) -> ValidationResult:
        state = self.state
        state.latest = result
        self.on_validation(state.latest, samples)
        if quality(state.latest) > quality(state.best):
            state.best, state.stale = state.latest, 0
        else:
            state.stale += 1
        return state.latest

    def average(self, every: int, count: int) -> None:
        """Write the run's average, unless an earlier invocation has."""
        paths = self.folder.to_average(every, count)
        if len(paths) < 2:
            if count > 1:
                interval = option("save_every", every)
                self.reporter.note(f"No average: the run has not passed {interval}.")
            return
        wanted = WeightsInfo(step=self.state.step, averaged=[path.name for path in paths])
        written = read_weights_info(self.folder.path / AVERAGE)
        if written and (written.step, written.averaged) == (wanted.step, wanted.averaged):
            return
        try:
            model = averaging.average(paths)
        except DamagedError as error:
            self.reporter.warn(f"Not averaging: {error.cause} nmt average takes the others.")
            return
        info, samples = self._score(model, wanted)
        self.on_validation(info, samples)
        self.folder.save_if_best(model, info)
        self.folder.save_average(model, info)

    def fit_penalties(self) -> None:
        """Store penalties with the best model, if it is weak and gains by them."""
        if not is_weak(self.folder.best()):
            return
        model = checkpoint.load(self.folder.path)
        fitted = self.validator.fit_penalties(model, self.state.valid_pairs)
        checkpoint.save_config(self.folder.path, replace(model.config, penalties=fitted))
        if fitted:
            self.reporter.note(
                f"Translations for {', '.join(fitted)} stop short or repeat themselves, so the "
                f"search has been fitted. nmt info shows how. {option('mbr', 32)} may do better."
            )

    def diverged(self, what: str) -> NmtError:
        best = self.folder.best()
        kept = f" The model of step {best.step:,} is kept in {self.folder.path}." if best else ""
        return NmtError(
            f"Training diverged by step {self.state.step:,}: {what} non-finite.{kept} Start "
            f"again in another {option('model')} folder, with a lower {option('learning_rate')} "
            f"or {option('precision', 'fp32')}."
        )

    def _keep_scores_comparable(self) -> None:
        """Validate the best model again if its score is from other sentences or metrics."""
        state, stored = self.state, self.folder.best()
        best = stored if isinstance(stored, ValidationResult) else None
        current = self.validator.checksum(state.valid_pairs)
        if best and best.valid_checksum != current:
            model = checkpoint.load(self.folder.path)
            best, _ = self._score(model, best)
            self.folder.save_best(model, best)
        if state.best and state.best.valid_checksum != current:
            state.best, state.stale, state.losses = best, 0, []

    def _score(self, model: Checkpoint, info: WeightsInfo) -> Validation:
        try:
            return self.validator(model, self.state.valid_pairs, info)
        except NotNumbersError as error:
            raise self.diverged("the validation loss is") from error
