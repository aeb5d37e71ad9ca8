"""An observer of one sentence's search, which records what each step kept and pruned."""

from typing import NamedTuple

import numpy as np

from nmt_cli.engines.interface import Floats, Ints
from nmt_cli.search.processors.interface import NO_TOKEN


class TracedStep(NamedTuple):
    """Each extension is given by its tokens so far, and their log-probability."""

    kept: list[tuple[list[int], float]]  # Best first.
    pruned: list[tuple[list[int], float]]  # The best few of the others.


class Tracer:
    extra_candidates = 3  # It shows this many pruned extensions at each step.

    def __init__(self) -> None:
        self.steps: list[TracedStep] = []

    def observe(
        self, history: Ints, tokens: Ints, logprobs: Floats, scores: Floats, places: int
    ) -> None:
        """Record a step after the prefix, at which the beam keeps the `places` best extensions.

        `history` and `tokens` are as in `Extensions`. The others count a whole hypothesis.
        """
        parents = [row[row != NO_TOKEN].tolist() for row in history]
        best = np.argsort(-scores, axis=None, kind="stable")[: places + self.extra_candidates]
        extensions = [
            ([*parents[index // tokens.shape[1]], tokens.item(index)], logprobs.item(index))
            for index in best.tolist()
            if scores.item(index) > -np.inf
        ]
        del self.steps[len(parents[0]) :]  # A search starts again if memory has run out.
        if extensions:
            self.steps.append(TracedStep(extensions[:places], extensions[places:]))
