"""What a score processor sees, and what it may do. Shapes: N hypotheses, C candidates for each."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from nmt_cli.engines.interface import Floats, Indices, Ints

NO_TOKEN = -1


class Extensions(NamedTuple):
    """Some hypotheses, and the tokens that could extend each one at this step.

    A row's candidates are end-of-sentence, the tokens that processors have named, and the most
    probable ones. A candidate whose log-probability is -inf is padding.
    """

    history: Ints  # [N, T]: the tokens after the forced prefix, padded on the left with NO_TOKEN
    places: Indices  # [N]: how many places are left in the row's beam
    tokens: Ints  # [N, C], with end-of-sentence in column 0
    logprobs: Floats  # [N, C]: the model's
    bonuses: Floats  # [N, C]: they steer the search, and are no part of a reported log-probability
    distribution: Floats | None  # [N, V]: every token's log-probability, if a processor needs it

    def restrict(self, row: int, allowed: Collection[int]) -> None:
        """Forbid all other tokens in this row, whether or not they are candidates."""
        self.bonuses[row, ~np.isin(self.tokens[row], list(allowed))] = -np.inf
        if self.distribution is not None:
            vocabulary = np.arange(self.distribution.shape[1])
            self.distribution[row, ~np.isin(vocabulary, list(allowed))] = -np.inf


class Processor:
    """Subclass this, and add an instance to a request's `processors`, which act in their order.

    A processor sees a hypothesis at each step after its forced prefix, except at the length cap.
    It may keep a state for each hypothesis. Children share their parent's state, so return a new
    one and do not change it. `named` and `after` are called only while the state is not None.
    """

    extra_candidates = 0  # How many of a row's most probable tokens it may push out of the beam.
    needs_distribution = False

    def start(self) -> Any:
        """Return the state of a hypothesis that has no tokens yet."""
        return None

    def named(self, state: Any) -> Collection[int]:
        """Return the tokens that must be candidates, however improbable they are."""
        return ()

    def rescore(self, extensions: Extensions, states: list[Any]) -> None:
        """Add to `extensions.bonuses`. Neighbouring requests with equal processors share a call."""
        raise NotImplementedError

    def after(self, state: Any, token: int) -> Any:
        """Return the state of the hypothesis that `token` has extended."""
        return state
