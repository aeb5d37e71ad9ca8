"""Asks a translation model about pairs, whichever of their two directions it has."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nmt_cli.mining.pairs import Pair
from nmt_cli.mining.stems import Floats

if TYPE_CHECKING:
    from nmt_cli.translation.translator import Translator

MOST_CHARACTERS = 2000  # The model is not asked about a text with more characters.
_BEST_TOKEN_WEIGHT = 2 / 3  # This share of a fit comes from the model's own best tokens.


class Model(NamedTuple):
    translator: "Translator"
    is_backwards: bool = False  # It translates the targets' language into the sources'.

    def fits(self, pairs: Sequence[Pair]) -> Floats:
        """Return how well each pair fits the model, as a mean log-probability.

        A free translation has unlikely tokens too. A wrong one also leaves the model unsure of
        what should follow them, so its best tokens count as well.
        """
        sides = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        forced = self.translator.force(*(reversed(sides) if self.is_backwards else sides))
        own = np.array([each.logprobs.mean() for each in forced], float)
        best = np.array([each.best.mean() for each in forced], float)
        fits: Floats = (1 - _BEST_TOKEN_WEIGHT) * own + _BEST_TOKEN_WEIGHT * best
        return fits

    def glosses(self, texts: Sequence[str], on_progress: Callable[[float], None]) -> list[str]:
        """Translate texts roughly, for their words."""
        short = [text[:MOST_CHARACTERS] for text in texts]
        results = self.translator.translate(short, beam=1, raw=True, on_progress=on_progress)
        return [result.text for result in results]
