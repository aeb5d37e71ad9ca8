"""Which pairs an epoch has, when the data has several directions or synthetic pairs."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nmt_cli.store.data_folder import Section
from nmt_cli.text.languages import Languages

Rows = NDArray[np.int64]  # They are indices of training pairs.


class Mixture:
    """An epoch has about as many tokens as the data. Each section gets its share of them.

    A section that is too small for its share is repeated. One that is too large goes on in the
    next epoch where it left off, so that none of it is left out.
    """

    def __init__(
        self,
        sections: Sequence[Section],
        lengths: NDArray[Any],
        temperature: float,
        synthetic_share: float,
    ) -> None:
        ends = accumulate((section.pairs for section in sections), initial=0)
        self._ranges = [range(*span) for span in pairwise(ends)]
        sizes = np.array([lengths[rows.start : rows.stop].sum() for rows in self._ranges], float)
        repeats = _shares(sections, sizes, temperature, synthetic_share) * sizes.sum() / sizes
        self._quotas = [max(1, round(n * s.pairs)) for n, s in zip(repeats, sections, strict=True)]
        means = sizes / [section.pairs for section in sections]
        self.tokens = round(float(means @ self._quotas))

    def rows(self, epoch: int, seed: int) -> Rows:
        parts = []
        for number, (rows, quota) in enumerate(zip(self._ranges, self._quotas, strict=True)):
            if quota == len(rows):
                parts.append(np.arange(rows.start, rows.stop))
                continue
            first, skip = divmod(epoch * quota, len(rows))
            turns = range(first, first + (skip + quota - 1) // len(rows) + 1)
            orders = [
                np.random.default_rng([seed, n, number]).permutation(len(rows)) for n in turns
            ]
            parts.append(rows.start + np.concatenate(orders)[skip : skip + quota])
        return np.concatenate(parts)


def _shares(
    sections: Sequence[Section], sizes: NDArray[Any], temperature: float, synthetic_share: float
) -> NDArray[Any]:
    """A direction's share goes with a root of its size (Arivazhagan et al. 2019)."""
    tokens: dict[bool, Counter[Languages]] = {False: Counter(), True: Counter()}
    for section, size in zip(sections, sizes, strict=True):
        tokens[section.synthetic][section.languages] += size
    totals = tokens[False] + tokens[True]
    largest, shares = max(totals.values()), []
    for section, size in zip(sections, sizes, strict=True):
        total, real = totals[section.languages], tokens[False][section.languages]
        synthetic = min(1 - real / total, synthetic_share) if real else 1
        of_kind = synthetic if section.synthetic else 1 - synthetic
        within = of_kind * size / tokens[section.synthetic][section.languages]
        shares.append((total / largest) ** (1 / temperature) * within)
    return np.divide(shares, sum(shares))
