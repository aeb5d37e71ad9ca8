"""Asking the model for the few tokens that could extend each hypothesis."""

from collections.abc import Collection
from math import inf

import numpy as np

from nmt_cli.engines.interface import Candidates, Decoder, Engine, Ints
from nmt_cli.search.request import Request


class CandidateFinder:
    def __init__(self, decoder: Decoder, engine: Engine) -> None:
        self._decoder, self._engine = decoder, engine
        self._k = 1  # This many of a row's most probable tokens are candidates.
        self._needs_distribution = False

    def prepare_for(self, requests: Collection[Request]) -> None:
        """From now on, find enough for these requests' beams, observers and processors."""
        self._k = max(request.candidates for request in requests)
        processors = (processor for request in requests for processor in request.processors)
        self._needs_distribution = any(processor.needs_distribution for processor in processors)

    def find(self, newest: Ints, forced: dict[int, int], named: dict[int, set[int]]) -> Candidates:
        """Run the model on each row's newest token. The keys of `forced` and `named` are rows.

        Column 0 is the row's forced token, or else end-of-sentence. Its named tokens follow.
        """
        eos = self._engine.eos
        width = 1 + max(map(len, named.values())) if named else 1
        asked = np.empty((len(newest), width), np.int32)
        asked.fill(eos)
        for row, token in forced.items():
            asked[row, 0] = token
        for row, tokens in named.items():
            asked[row, 1 : 1 + len(tokens)] = sorted(tokens)
        found = self._decoder.step(newest, asked, self._k, whole=self._needs_distribution)
        if named:  # No token may be a candidate twice, and end-of-sentence also pads `asked`.
            best = np.where(found.logprobs[:, width:] > -inf, found.tokens[:, width:], eos)
            is_repeat = (asked[:, 1:] == eos) | (asked[:, 1:, None] == best[:, None]).any(2)
            found.logprobs[:, 1:width][is_repeat] = -inf
        if found.distribution is None:
            return found
        found.distribution[:, self._engine.banned] = -inf
        # A sampler needs a column for each draw, even if the vocabulary has fewer tokens.
        if found.tokens.shape[1] >= self._k:
            return found
        padding = (0, 0), (0, self._k - found.tokens.shape[1])
        logprobs = np.pad(found.logprobs, padding, constant_values=-inf)
        return found._replace(logprobs=logprobs, tokens=np.pad(found.tokens, padding))
