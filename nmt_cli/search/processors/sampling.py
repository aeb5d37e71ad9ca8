"""Drawing tokens from the model's distribution, in place of taking the most probable."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from nmt_cli.engines.interface import Floats, Indices
from nmt_cli.search.processors.interface import NO_TOKEN, Extensions, Processor


@dataclass(frozen=True)
class Sampler(Processor):
    """Replaces a row's candidates by its draw, so each place in the beam is a sample of its own.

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
        logprobs[:] = -np.inf
        for row, generator in enumerate(states):
            # A sentence starts with one row, which draws a first token for each sample.
            count = places[row] if history[row, -1] == NO_TOKEN else 1
            steered = distribution[row].copy()
            steered[tokens[row]] += bonuses[row]
            drawn = self._draw(steered, generator.random(count))
            tokens[row, :count] = drawn
            logprobs[row, :count] = distribution[row, drawn]
        bonuses[:] = 0

    def _draw(self, logprobs: Floats, uniforms: NDArray[np.float64]) -> Indices:
        """Return a token for each of `uniforms`, which are in [0, 1)."""
        with np.errstate(invalid="ignore", over="ignore"):  # Every token may be forbidden.
            weights = np.exp((logprobs - logprobs.max()) / self.temperature)
        if self.top_k or self.top_p:
            weights[weights < self._least_kept(weights)] = 0
        # The intervals are in the order of the ids, so that a near-tie cannot swap two of them.
        ends = weights.cumsum(dtype=np.float64)
        drawn: Indices = ends[:-1].searchsorted(uniforms * ends[-1], "right")
        return drawn

    def _least_kept(self, weights: Floats) -> float:
        """Return the lowest weight that top-k and top-p keep."""
        if self.top_k and self.top_k < len(weights):
            weights = np.partition(weights, -self.top_k)[-self.top_k :]
        best = np.sort(weights)[::-1]
        if not self.top_p:
            return float(best[-1])
        sums = best.cumsum(dtype=np.float64)
        return float(best[(sums < self.top_p * sums[-1]).sum()])
