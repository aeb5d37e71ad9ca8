"""Shrinking-beam search, on the hypotheses of many sentences at once. Width 1 is greedy decoding.

Shapes: N live hypotheses, a row each and grouped by sentence; C candidates for each.
"""

from collections.abc import Collection, Sequence
from itertools import count

import numpy as np
from numpy.typing import NDArray

from nmt_cli.engines.interface import Candidates, Decoder, Floats, Ints
from nmt_cli.search.request import Finished, Request, Step

TRACED_PRUNED = 3  # The pruned extensions that a trace shows at each step.


class Frontier:
    """The live hypotheses of a batch. Sentences may join and leave it at any step."""

    def __init__(self, decoder: Decoder, bos: int, eos: int) -> None:
        self.decoder, self.bos, self.eos = decoder, bos, eos
        self.requests: dict[int, Request] = {}  # By a number that rises along the rows.
        self._numbers = count()
        # [N, 4]: its sentence's number, its length (below 0 inside the prefix), the cap on that,
        # and the places left in its beam.
        self.rows = np.zeros((0, 4), np.int64)
        self.scores: Floats = np.zeros(0, np.float32)  # [N], log-probabilities
        self.history: Ints = np.zeros((0, 1), np.int32)  # [N, T], the newest token last
        self._k = 1
        self._forcing = self._tracing = False

    def admit(self, requests: Sequence[Request]) -> None:
        self.decoder.admit([request.source for request in requests])
        new = {next(self._numbers): request for request in requests}
        for request in requests:  # It may have been begun in a batch that ran out of memory.
            request.finished, request.prefix_logprobs, request.steps = [], [], []
        self.requests |= new
        history = self.history[:, -self.rows[:, 1].max(initial=1) :]
        starts = np.full((len(new), history.shape[1]), self.bos, np.int32)
        self.history = np.concatenate([history, starts])
        rows = [(number, -len(r.prefix), r.cap, r.beam) for number, r in new.items()]
        self.rows = np.concatenate([self.rows, rows])
        self.scores = np.concatenate([self.scores, np.zeros(len(new), np.float32)])
        self._forcing = any(request.prefix for request in self.requests.values())
        self._tracing = any(request.traced for request in self.requests.values())
        self._k = max(r.beam for r in self.requests.values()) + self._tracing * TRACED_PRUNED

    def step(self) -> list[Request]:
        """Keep as many of the best extensions as each beam has places. Returns the completed."""
        sentence, length, cap, places = self.rows.T
        length += 1
        logprobs, options = self._candidates()
        totals = logprobs + self.scores[:, None]  # [N, C], with end-of-sentence in column 0
        totals[length == 1, 0] = totals[length == cap, 1:] = -np.inf

        width, flat = totals.shape[1], totals.ravel()
        order = np.lexsort((-flat, sentence.repeat(width)))  # By sentence, then best first.
        ends = sentence.searchsorted(sentence) * width + places
        kept = order[np.arange(len(order)) < ends.repeat(width)]
        kept = kept[flat[kept] > -np.inf]
        if self._tracing:
            self._trace(options, flat, order, kept)

        parents, tokens, scores = kept // width, options.take(kept), flat[kept]
        if (ended := tokens == self.eos).any():
            self._finish(parents[ended], scores[ended])
            parents, tokens, scores = parents[~ended], tokens[~ended], scores[~ended]
        completed = self._keep(parents)
        self.history, self.scores = np.concatenate([self.history, tokens[:, None]], 1), scores
        return completed

    def drop(self, requests: Collection[Request]) -> list[Request]:
        """Stop searching these. Returns them."""
        numbers = [number for number, request in self.requests.items() if request in requests]
        rows = np.flatnonzero(~np.isin(self.rows[:, 0], numbers))
        self.scores = self.scores[rows]
        return self._keep(rows)

    def _candidates(self) -> Candidates:
        """A row inside its prefix has one, which costs nothing."""
        named = np.full(len(self.rows), self.eos, np.int32)
        if not self._forcing:
            return self.decoder.step(self.history[:, -1], named, self._k)
        rows = np.flatnonzero(self.rows[:, 1] <= 0)
        forced = [
            (self.requests[number], length) for number, length in self.rows[rows, :2].tolist()
        ]
        named[rows] = [request.prefix[length - 1] for request, length in forced]
        found = self.decoder.step(self.history[:, -1], named, self._k)
        for (request, _), logprob in zip(forced, found.logprobs[rows, 0].tolist(), strict=True):
            request.prefix_logprobs.append(logprob)
        found.logprobs[rows, 0], found.logprobs[rows, 1:] = 0, -np.inf
        return found

    def _finish(self, parents: NDArray[np.intp], scores: Floats) -> None:
        """A hypothesis that ends takes its place in the beam with it."""
        sentence, length, _, places = self.rows.T
        for parent, logprob in zip(parents.tolist(), scores.tolist(), strict=True):
            if length[parent] > 0:
                tokens = [*self._tokens(parent), self.eos]
                self.requests[sentence[parent]].finished.append(Finished(tokens, logprob))
        ended = sentence[parents]
        places -= ended.searchsorted(sentence, "right") - ended.searchsorted(sentence)

    def _keep(self, parents: NDArray[np.intp]) -> list[Request]:
        self.rows, self.history = self.rows.take(parents, 0), self.history.take(parents, 0)
        self.decoder.reorder(parents)
        live = set(self.rows[:, 0].tolist())
        if len(live) == len(self.requests):
            return []
        return [self.requests.pop(number) for number in list(self.requests) if number not in live]

    def _tokens(self, row: int) -> list[int]:
        """After the prefix, and before this step."""
        tokens: list[int] = self.history[
            row, self.history.shape[1] + 1 - self.rows[row, 1] :
        ].tolist()
        return tokens

    def _trace(
        self, options: Ints, totals: Floats, order: NDArray[np.intp], kept: NDArray[np.intp]
    ) -> None:
        sentence, length, _, _ = self.rows[order // options.shape[1]].T
        for number, request in self.requests.items():
            own = order[(sentence == number) & (length > 0) & (totals[order] > -np.inf)]
            if request.traced and (chosen := np.isin(own, kept).sum()):
                extensions = [
                    ([*self._tokens(i // options.shape[1]), options.item(i)], totals.item(i))
                    for i in own[: chosen + TRACED_PRUNED].tolist()
                ]
                request.steps.append(Step(extensions[:chosen], extensions[chosen:]))
