"""Asking the model for the few tokens that could extend each hypothesis."""

from collections.abc import Collection
from math import inf

import numpy as np

from nmt_cli.engines.interface import Candidates, Decoder, Engine, Ints
from nmt_cli.search.request import Request


class Proposer:
    def __init__(self, decoder: Decoder, engine: Engine) -> None:
        self._decoder, self._engine = decoder, engine
        self._k = 1  # How many of a row's most probable tokens are candidates.
        self._whole = False
        self._ends: Ints = np.zeros((0, 1), np.int32)  # [N, 1]: end-of-sentence for each row

    def serve(self, requests: Collection[Request]) -> None:
        """Propose enough candidates for these requests' beams, observers and processors."""
        observers = [request.observer for request in requests if request.observer]
        steered = [request.processors for request in requests if request.processors]
        self._k = max(request.beam for request in requests)
        self._k += max((observer.extra_candidates for observer in observers), default=0)
        self._k += max((sum(each.extra_candidates for each in own) for own in steered), default=0)
        self._whole = any(each.needs_distribution for own in steered for each in own)

    def propose(
        self, newest: Ints, forced: dict[int, int], named: dict[int, set[int]]
    ) -> Candidates:
        """Run the model on each row's newest token. `forced` and `named` are by row.

        Column 0 is the row's forced token, or else end-of-sentence. Its named tokens follow.
        """
        eos = self._engine.eos
        if len(self._ends) != len(newest):
            self._ends = np.full((len(newest), 1), eos, np.int32)
        if not (forced or named):
            return self._step(newest, self._ends)
        width = 1 + max(map(len, named.values()), default=0)
        asked = self._ends.repeat(width, 1)
        asked[list(forced), 0] = list(forced.values())
        for row, tokens in named.items():
            asked[row, 1 : 1 + len(tokens)] = sorted(tokens)
        found = self._step(newest, asked)
        # A named token must not repeat column 0, which also pads, or one of the most probable.
        best = np.where(found.logprobs[:, width:] > -inf, found.tokens[:, width:], eos)
        is_repeat = (asked[:, 1:] == eos) | (asked[:, 1:, None] == best[:, None]).any(2)
        found.logprobs[:, 1:width][is_repeat] = -inf
        return found

    def _step(self, newest: Ints, asked: Ints) -> Candidates:
        found = self._decoder.step(newest, asked, self._k, whole=self._whole)
        if found.distribution is None:
            return found
        found.distribution[:, self._engine.banned] = -inf
        # A sampler needs a column for each draw, even if the vocabulary has fewer tokens.
        if found.tokens.shape[1] >= self._k:
            return found
        padding = (0, 0), (0, self._k - found.tokens.shape[1])
        logprobs = np.pad(found.logprobs, padding, constant_values=-inf)
        return found._replace(logprobs=logprobs, tokens=np.pad(found.tokens, padding))
