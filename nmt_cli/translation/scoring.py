"""The model's log-probabilities of known translations."""

import math

from nmt_cli.engines.interface import Pair
from nmt_cli.errors import NmtError, NotNumbersError, PairTooLongError
from nmt_cli.search.options import SearchOptions
from nmt_cli.search.scheduler import Scheduler
from nmt_cli.subwords import Subwords
from nmt_cli.subwords.directions import Direction
from nmt_cli.translation.results import Score

MAX_SCORED_TOKENS = 16_384  # On each side. Attention's time grows with the square of the length.


def score_pairs(
    scheduler: Scheduler,
    subwords: Subwords,
    direction: Direction,
    options: SearchOptions,
    sources: list[list[int]],
    targets: list[list[int]],
) -> list[Score]:
    if len(sources) != len(targets):
        raise NmtError(f"There are {len(sources)} sources but {len(targets)} targets.")
    pairs = list(map(Pair, sources, targets))
    for index, pair in enumerate(pairs):
        if max(map(len, pair)) > MAX_SCORED_TOKENS:
            raise PairTooLongError(index, MAX_SCORED_TOKENS)
    given = len(direction.target_prefix)  # A language tag is given, not predicted.
    scores = []
    for target, forced in zip(targets, scheduler.force(pairs), strict=True):
        logprobs = forced.logprobs[given:].tolist()
        tokens = [subwords.pieces[token] for token in target[given:]]
        total = sum(logprobs)
        if math.isnan(total):
            raise NotNumbersError
        score = options.score(total, len(tokens))
        scores.append(Score(total, len(tokens), score, tokens, logprobs))
    return scores
