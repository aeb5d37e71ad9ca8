"""Fitting the search's penalties, for a weak model that stops short or repeats itself."""

from collections.abc import Callable

from sacrebleu.metrics.chrf import CHRF

from nmt_cli.store.checkpoint import Penalties
from nmt_cli.translation.results import Translation

# Each end penalty costs a search. The alphas cost none, as they only rank its hypotheses.
_REPETITION, _ENDS = 3.0, (0.0, 3.0, 5.0)
_ALPHAS = [quarters / 4 for quarters in range(13)]
_LONGEST = 1.04  # The output may be this many times as long as the references.
_LEAST_GAIN = 0.5


def fit_penalties(
    search: Callable[[Penalties], list[Translation]],
    references: list[str],
    metric: CHRF,
    tokenize: Callable[[str], str],
) -> Penalties | None:
    """Find the penalties with the best chrF whose output is not too long, which flatters chrF.

    `search` gives whole beams. Return None if the plain search is as good.
    """

    def texts(results: list[Translation], alpha: float) -> list[str]:
        beams = (result.hypotheses for result in results)
        return [max(own, key=lambda h: h.logprob / max(1, h.length) ** alpha).text for own in beams]

    def ratio(hypotheses: list[str]) -> float:
        """Return their length over the references', in words or letters, whichever is higher."""
        ours, theirs = (" ".join(map(tokenize, side)).split() for side in (hypotheses, references))
        return max(len(ours) / (len(theirs) or 1), len("".join(ours)) / (len("".join(theirs)) or 1))

    def merit(hypotheses: list[str], margin: float = 0) -> tuple[float, float]:
        excess = max(0, ratio(hypotheses) - _LONGEST)
        return -excess, metric.corpus_score(hypotheses, [references]).score + margin

    best, to_beat = None, merit(texts(search(Penalties()), 1), _LEAST_GAIN)
    for end in _ENDS:
        results = search(Penalties(1, end, _REPETITION))
        fitting = (alpha for alpha in _ALPHAS if ratio(texts(results, alpha)) < _LONGEST)
        alpha = max(fitting, default=_ALPHAS[0])
        if (found := merit(texts(results, alpha))) > to_beat:
            best, to_beat = Penalties(alpha, end, _REPETITION), found
        if alpha < _ALPHAS[-1]:  # The output is long enough, so a higher penalty cannot help.
            break
    return best
