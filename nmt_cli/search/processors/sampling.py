"""Drawing tokens from the model's distribution, in place of taking the most probable."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from nmt_cli.engines.interface import Floats
from nmt_cli.search.processors.interface import NO_TOKEN, Extensions, Processor


@dataclass(frozen=True)
class Sampler(Processor):
    """A sampler leaves a row only the token that it draws, so each place in a beam is a sample.

    It must be a request's last processor. It applies the temperature, then top-k, then top-p.
    """

    temperature: float = 1.0
    top_k: int | None = None
    top_p: float | None = None
    seed: tuple[int, ...] = ()

    needs_distribution = True

    def start(self) -> Generator:
        """All the hypotheses of a sentence share one generator."""
        return np.random.default_rng(self.seed)

    def rescore(self, extensions: Extensions, states: list[Generator]) -> None:
        history, places, tokens, logprobs, bonuses, distribution = extensions
        assert distribution is not None
        rows = np.arange(len(states))[:, None]
        steered = distribution.copy()
        steered[rows, tokens] += bonuses
        drawn = np.zeros(tokens.shape, bool)
        for row, ends in enumerate(self._intervals(steered)):
            # A sentence starts with one row, which draws a first token for each sample.
            count = places.item(row) if history.item(row, -1) == NO_TOKEN else 1
            points = states[row].random(count) * ends.item(-1)
            tokens[row, :count] = ends[:-1].searchsorted(points, "right")
            drawn[row, :count] = True
        logprobs[:] = np.where(drawn, distribution[rows, tokens], -np.inf)
        bonuses[:] = 0

    def _intervals(self, logprobs: Floats) -> NDArray[np.float64]:
        """Give each token an interval as long as its weight, and return their ends, [N, V].

        They are in the order of the ids, so that a near-tie cannot swap two of them.
        """
        with np.errstate(invalid="ignore", over="ignore"):  # Every token may be forbidden.
            weights = np.exp((logprobs - logprobs.max(1, keepdims=True)) / self.temperature)
        if self.top_k or self.top_p:
            weights[weights < self._least_kept(weights)] = 0
        ends: NDArray[np.float64] = weights.cumsum(1, dtype=np.float64)
        return ends

    def _least_kept(self, weights: Floats) -> Floats:
        """Return each row's lowest weight that top-k and top-p keep, [N, 1]."""
        if self.top_k and self.top_k < weights.shape[1]:
            weights = np.partition(weights, -self.top_k, 1)[:, -self.top_k :]
        best = np.sort(weights, 1)[:, ::-1]
        if not self.top_p:
            return best[:, -1:]
        sums = best.cumsum(1, dtype=np.float64)
        return np.take_along_axis(best, (sums < self.top_p * sums[:, -1:]).sum(1, keepdims=True), 1)
