"""How far a run has come towards its end, by steps, by the clock or by patience."""

import math
import time

from nmt_cli.training.plan import Plan
from nmt_cli.training.state import State

_EXIT_SECONDS = 1.5
_MARGIN = 1.25


class Limits:
    def __init__(self, plan: Plan, state: State, started: float) -> None:
        self.plan, self.recipe, self.state = plan, plan.recipe, state
        self._origin = started - state.seconds

    def seconds(self) -> float:
        return time.monotonic() - self._origin

    def seconds_left(self) -> float:
        """For updates. Time to validate and save the last model and the average is set aside."""
        minutes, state = self.plan.max_minutes, self.state
        if minutes is None:
            return math.inf
        if minutes <= state.spent_minutes:
            return 0.0
        averaging = self.recipe.average > 1 and state.step >= self.recipe.save_every
        closing = _MARGIN * state.closing_seconds * (3 if averaging else 1)
        return max(0.0, minutes * 60 - self.seconds() - closing - _EXIT_SECONDS)

    def out_of_patience(self) -> bool:
        return 0 < self.recipe.patience <= self.state.stale

    def by_steps(self) -> float:
        return min(1.0, self.state.step / (self.recipe.max_steps or math.inf))

    def progress(self) -> float:
        """From 0 to 1, by whichever limit is nearest. Every run makes one update."""
        if self.state.step == 0:
            return 0.0
        if self.out_of_patience():
            return 1.0
        spent = self.state.update_seconds
        return max(self.by_steps(), spent / (spent + self.seconds_left()))
