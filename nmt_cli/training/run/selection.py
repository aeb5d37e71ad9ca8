"""Choosing the best model by validation, among checkpoints and their average."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from nmt_cli.errors import DamagedError, NmtError, option
from nmt_cli.reporting import Facts, Reporter, Sample, ValidatedFacts
from nmt_cli.store import checkpoint
from nmt_cli.store.checkpoint import Checkpoint
from nmt_cli.store.facts import is_weak, quality, read_facts
from nmt_cli.store.run_folder import AVERAGE, RunFolder
from nmt_cli.training.plan.state import State
from nmt_cli.training.run import averaging
from nmt_cli.training.run.validation import Validator

VALIDATION_SHARE = 0.005  # Of the run's tokens: the most that one validation reads.


@dataclass
class Selection:
    folder: RunFolder
    validator: Validator
    state: State
    on_validation: Callable[[ValidatedFacts, list[Sample]], None]
    reporter: Reporter

    def validate(self, model: Checkpoint, planned_tokens: float) -> ValidatedFacts:
        state = self.state
        size = self.validator.pairs_within(VALIDATION_SHARE * planned_tokens)
        total = len(self.validator.pairs)
        if size > 2 * state.valid_pairs or size == total:  # At first, or when a run is extended.
            state.valid_pairs = size
            if size < total:
                self.reporter.note(f"To save time, validating on {size:,} of {total:,} pairs.")
        self._keep_scores_comparable()
        state.latest, samples = self._score(model, Facts(step=state.step))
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
        wanted = Facts(step=self.state.step, averaged=[path.name for path in paths])
        written = read_facts(self.folder.path / AVERAGE)
        if written and (written.step, written.averaged) == (wanted.step, wanted.averaged):
            return
        try:
            model = averaging.average(paths)
        except DamagedError as error:
            self.reporter.warn(f"Not averaging: {error.cause} nmt average takes the others.")
            return
        facts, samples = self._score(model, wanted)
        self.on_validation(facts, samples)
        self.folder.save_if_best(model, facts)
        self.folder.save_average(model, facts)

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
        best = stored if isinstance(stored, ValidatedFacts) else None
        current = self.validator.checksum(state.valid_pairs)
        if best and best.valid_checksum != current:
            model = checkpoint.load(self.folder.path)
            best, _ = self._score(model, best)
            self.folder.save_best(model, best)
        if state.best and state.best.valid_checksum != current:
            state.best, state.stale, state.losses = best, 0, []

    def _score(self, model: Checkpoint, facts: Facts) -> tuple[ValidatedFacts, list[Sample]]:
        size = self.state.valid_pairs
        if (found := self.validator(model, size)) is None:
            raise self.diverged("the validation loss is")
        validated = ValidatedFacts(
            step=facts.step,
            averaged=facts.averaged,
            valid_loss=found.mean.loss,
            valid_bleu=found.mean.bleu,
            valid_chrf=found.mean.chrf,
            metric=found.metric,
            directions=found.directions or None,
            valid_pairs=size,
            valid_checksum=self.validator.checksum(size),
        )
        return validated, found.samples
