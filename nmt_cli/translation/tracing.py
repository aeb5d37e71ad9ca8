"""A record of one sentence's search, made by watching it."""

import math

from torch import Tensor

from nmt_cli.subwords import Subwords
from nmt_cli.translation.results import Extension, TraceStep

PRUNED = 3  # The best of those that each step drops.


class Recorder:
    """The search's `Observer`, for a batch of one."""

    def __init__(self, subwords: Subwords) -> None:
        self.subwords = subwords
        self.steps: list[TraceStep] = []

    def __call__(self, prefixes: Tensor, options: Tensor, totals: Tensor, kept: Tensor) -> None:
        (parents,), (tokens,), (logprobs,) = prefixes.tolist(), options.tolist(), totals.tolist()
        paths = [[*parent, t] for parent, row in zip(parents, tokens, strict=True) for t in row]
        chosen = kept.tolist()
        others = (i for i, total in enumerate(logprobs) if i not in chosen and total > -math.inf)

        def extension(index: int) -> Extension:
            *before, last = paths[index]
            ended = last == self.subwords.eos
            prefix = self.subwords.decode(before)
            return Extension(prefix, self.subwords.pieces[last], logprobs[index], ended)

        pruned = sorted(others, key=lambda index: -logprobs[index])[:PRUNED]
        self.steps.append(TraceStep([*map(extension, chosen)], [*map(extension, pruned)]))
