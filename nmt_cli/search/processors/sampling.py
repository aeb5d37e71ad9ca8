"""Drawing tokens from the model's distribution, in place of taking the most probable."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nmt_cli.engines.interface import Floats


@dataclass(frozen=True)
class Sampler:
    """The temperature comes first, then top-k, then top-p on what that leaves."""

    temperature: float = 1.0
    top_k: int | None = None
    top_p: float | None = None

    def draw(self, logprobs: Floats, uniforms: NDArray[np.float64]) -> NDArray[np.intp]:
        """For rows [N, V], a token for each of `uniforms` [N, draws], which are in [0, 1)."""
        with np.errstate(invalid="ignore", over="ignore"):  # A row may have nothing left.
            weights = np.exp((logprobs - logprobs.max(1, keepdims=True)) / self.temperature)
        if self.top_k or self.top_p:
            weights[weights < self._least_kept(weights)] = 0
        # In the order of the ids, so that a near-tie cannot swap two tokens' intervals.
        ends = weights.cumsum(1, dtype=np.float64)
        pairs = zip(ends, uniforms, strict=True)
        drawn = np.array([row.searchsorted(own * row[-1], "right") for row, own in pairs])
        return drawn.clip(max=ends.shape[1] - 1)

    def _least_kept(self, weights: Floats) -> Floats:
        """[N, 1]. Entries that tie with it are kept too."""
        if self.top_k and self.top_k < weights.shape[1]:
            weights = np.partition(weights, -self.top_k, 1)[:, -self.top_k :]
        best = np.sort(weights, 1)[:, ::-1]
        if not self.top_p:
            return best[:, -1:]
        sums = best.cumsum(1, dtype=np.float64)
        return np.take_along_axis(best, (sums < self.top_p * sums[:, -1:]).sum(1, keepdims=True), 1)
