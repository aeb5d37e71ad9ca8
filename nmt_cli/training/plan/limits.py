"""How far a run has come towards its end, by steps, by the clock or by validation."""

import math
import time

from nmt_cli.store.training_record import Plan
from nmt_cli.store.weights_info import is_weak
from nmt_cli.training.plan.state import RunState

_EXIT_SECONDS = 1.5
_MARGIN = 1.25  # The next validation and save may take this much longer than the last.

# A run with no limit goes on while half as many steps again lower the validation loss by this much.
_GROWTH, _GAIN = 1.5, 0.01
_VALIDATION_SPACING = 1.2  # At this spacing, two validations fall within that growth.
_SETTLING_STEPS = 400  # The loss of earlier steps says little about where it is going.


class Limits:
    def __init__(self, plan: Plan, state: RunState, started: float) -> None:
        self.plan, self.recipe, self.state = plan, plan.recipe, state
        self._origin = started - state.seconds
        self._progress = 0.0

    def seconds(self) -> float:
        return time.monotonic() - self._origin

    def seconds_left(self) -> float:
        """Return the time left for updates, less that to validate, save, average and fit."""
        minutes, state = self.plan.max_minutes, self.state
        if minutes is None:
            return math.inf
        if minutes <= state.spent_minutes:
            return 0.0
        averaging = self.recipe.average > 1 and state.step >= self.recipe.save_every
        fitting = self.recipe.fits_penalties(state.step) and is_weak(state.best)
        validations = 1 + 2 * averaging + 2 * fitting  # Each of the two costs two validations.
        closing = _MARGIN * state.closing_seconds * validations
        return max(0.0, minutes * 60 - self.seconds() - closing - _EXIT_SECONDS)

    def out_of_patience(self) -> bool:
        return 0 < self.recipe.patience <= self.state.stale

    def by_steps(self) -> float:
        last = self.state.last_step if self.plan.open_ended else self.recipe.max_steps
        return min(1.0, self.state.step / (last or math.inf))

    def has_no_end(self) -> bool:
        """Tell whether validation has still to set the last step. Progress is 0 until it has."""
        return self.plan.open_ended and not self.state.last_step

    def wants_validation(self) -> bool:
        if not self.has_no_end():
            return False
        last = self.state.losses[-1][0] if self.state.losses else 0
        return self._past_warmup() and self.state.step >= _VALIDATION_SPACING * last

    def end_if_level(self, valid_loss: float) -> bool:
        """Set the end if the loss has levelled off, leaving steps for the rate to fall in."""
        state = self.state
        if self._past_warmup():
            state.losses.append((state.step, valid_loss))
        early = [loss for step, loss in state.losses if step <= state.step / _GROWTH]
        if early and min(early) - min(loss for _, loss in state.losses) < _GAIN:
            state.last_step = math.ceil(_GROWTH * state.step)
        return not self.has_no_end()

    def _past_warmup(self) -> bool:
        return self.state.step >= max(self.recipe.warmup, _SETTLING_STEPS)

    def progress(self) -> float:
        """Return the progress from 0 to 1 towards the nearest limit. Every run makes one update.

        It never falls, although on a busy machine the estimate of the time left can rise.
        """
        if self.state.step == 0:
            return 0.0
        if self.out_of_patience():
            return 1.0
        spent = self.state.update_seconds
        by_time = spent / (spent + self.seconds_left())
        self._progress = max(self._progress, self.by_steps(), by_time)
        return self._progress
