"""Shrinking-beam search, on the hypotheses of many sentences at once. Width 1 is greedy decoding.

A request with a sampler is searched in the same way, but each of its rows has only the candidate
that it draws.

Shapes: N live hypotheses, a row each and grouped by sentence; C candidates for each.
"""

from collections.abc import Collection, Sequence
from itertools import count, groupby
from math import inf

import numpy as np
from numpy.typing import NDArray

from nmt_cli.engines.interface import Candidates, Decoder, Engine, Floats, Ints
from nmt_cli.search.processors.constraint import Constraint
from nmt_cli.search.request import Finished, Request, Step

Indices = NDArray[np.intp]

TRACED_PRUNED = 3  # The pruned extensions that a trace shows at each step.
REPETITION_WINDOW = 12  # A token is a repeat if it is among this many before it.


class Frontier:
    """The live hypotheses of a batch. Sentences may join and leave it at any step."""

    def __init__(self, decoder: Decoder, engine: Engine) -> None:
        self.decoder, self.bos, self.eos = decoder, engine.bos, engine.eos
        self._banned = list(engine.banned)
        self._random: dict[int, np.random.Generator] = {}  # Of those that sample, by number.
        self.requests: dict[int, Request] = {}  # By a number that rises along the rows.
        self._numbers, self._now = count(), 0  # Steps are numbered from 1.
        # [N, 4]: its sentence's number, the steps of its first free token and of its cap, and the
        # places left in its beam.
        self.rows = np.zeros((0, 4), np.int64)
        self.scores: Floats = np.zeros(0, np.float32)  # [N], log-probabilities less penalties
        self.history: Ints = np.zeros((0, 1), np.int32)  # [N, T], the newest token last
        self.states: list[Constraint | None] = []  # [N], or empty if no request has a constraint
        self._limits: set[int] = set()  # The steps at which a sentence starts or must end.
        self._forced_until = 0
        self._layout: tuple[Indices, Indices] | None = None  # For `_best`, until the rows change.
        self._k, self._tracing, self._attending, self._penalizing = 1, False, False, False
        self._ends: Ints = np.zeros((0, 1), np.int32)

    def admit(self, requests: Sequence[Request]) -> None:
        self.decoder.admit([request.source for request in requests])
        rows = []
        for request in requests:
            request.reset()  # It may have been begun in a batch that ran out of memory.
            self.requests[number := next(self._numbers)] = request
            if request.sampler:
                self._random[number] = np.random.default_rng(request.seed)
            start = self._now + 1 + len(request.prefix)
            rows.append((number, start, start + request.cap - 1, request.beam))
            self._limits.update(rows[-1][1:3])
            self._forced_until = max(self._forced_until, start - 1)
        history = self.history[:, min(-1, self.rows[:, 1].min(initial=self._now) - self._now - 1) :]
        starts = np.full((len(rows), history.shape[1]), self.bos, np.int32)
        self.history = np.concatenate([history, starts])
        if self.states or any(request.constraint for request in requests):
            self.states = (self.states or [None] * len(self.rows)) + [
                r.constraint for r in requests
            ]
        self.rows, self._layout = np.concatenate([self.rows, rows]), None
        self.scores = np.concatenate([self.scores, np.zeros(len(rows), np.float32)])
        self._tracing = any(request.traced for request in self.requests.values())
        self._attending = any(request.attending for request in self.requests.values())
        self._k = max(r.beam for r in self.requests.values()) + self._tracing * TRACED_PRUNED
        self._penalizing = any(any(request.penalties) for request in self.requests.values())
        self._k += self._penalizing * REPETITION_WINDOW  # So that enough are not repeats.

    def step(self) -> list[Request]:
        """Keep as many of the best extensions as each beam has places. Returns the completed."""
        self._now += 1
        allowed = self._allowed() if self.states else {}
        logprobs, options, _, distribution = self._candidates(allowed)
        totals = logprobs + self.scores[:, None]  # [N, C], with end-of-sentence in column 0
        if self._penalizing:
            totals -= self._penalties(options)
        for row, wanted in allowed.items():
            totals[row, 1 + len(wanted) - (self.eos in wanted) :] = -inf
            totals[row, 0] = totals[row, 0] if self.eos in wanted else -inf
        if distribution is not None:
            totals, options = self._with_draws(totals, options, distribution, allowed)
        if self._now in self._limits:
            self._limits.remove(self._now)
            totals[self.rows[:, 1] == self._now, 0] = -inf
            totals[self.rows[:, 2] == self._now, 1:] = -inf
        kept = self._best(totals)
        tokens, scores = options.take(kept), totals.take(kept)
        if self._tracing:
            self._trace(options, totals, kept[scores > -inf])

        # Most steps end no hypothesis and leave each sentence its rows, and so need fewer calls.
        unchanged = len(kept) == len(self.rows) and sum(scores.tolist()) > -inf
        if not (steady := unchanged and self.eos not in tokens.tolist()):
            possible, ends = scores > -inf, tokens == self.eos
            ended, live = possible & ends, possible & ~ends
            self._finish(kept[ended] // totals.shape[1], scores[ended])
            kept, tokens, scores = kept[live], tokens[live], scores[live]
        parents = kept // totals.shape[1]
        self.decoder.reorder(parents)
        self.history = np.concatenate([self.history.take(parents, 0), tokens[:, None]], 1)
        self.scores = scores
        if self.states:
            pairs = zip(parents.tolist(), tokens.tolist(), strict=True)
            self.states = [self._state_after(parent, token) for parent, token in pairs]
        return [] if steady else self._keep_rows(parents)

    def drop(self, requests: Collection[Request]) -> list[Request]:
        """Stop searching these. Returns them."""
        numbers = [number for number, request in self.requests.items() if request in requests]
        rows = np.flatnonzero(~np.isin(self.rows[:, 0], numbers))
        self.decoder.reorder(rows)
        self.scores, self.history = self.scores[rows], self.history[rows]
        self.states = [self.states[row] for row in rows] if self.states else []
        return self._keep_rows(rows)

    def _candidates(self, allowed: dict[int, frozenset[int]]) -> Candidates:
        """A row's allowed tokens come first. One inside its prefix has one, which costs nothing."""
        if len(self._ends) != len(self.rows):
            self._ends = np.full((len(self.rows), 1), self.eos, np.int32)
        whole = bool(self._random)
        if self._now > self._forced_until and not allowed:
            return self.decoder.step(self.history[:, -1], self._ends, self._k, False, whole)
        named = self._ends.repeat(1 + max(map(len, allowed.values()), default=0), 1)
        for row, tokens in allowed.items():
            others = sorted(tokens - {self.eos})
            named[row, 1 : 1 + len(others)] = others
        rows = np.flatnonzero(self.rows[:, 1] > self._now)
        forced = [(self.requests[number], start) for number, start in self.rows[rows, :2].tolist()]
        named[rows, 0] = [request.prefix[self._now - start] for request, start in forced]
        found = self.decoder.step(self.history[:, -1], named, self._k, self._attending, whole)
        for row, (request, _) in zip(rows.tolist(), forced, strict=True):
            request.prefix_logprobs.append(found.logprobs.item(row, 0))
            if request.attending and found.attention is not None:
                request.attention.append(found.attention[row, :, : len(request.source)].copy())
        found.logprobs[rows, 0], found.logprobs[rows, 1:] = 0, -inf
        found.logprobs[:, 1 : named.shape[1]][named[:, 1:] == self.eos] = -inf  # The filling.
        return found

    def _penalties(self, options: Ints) -> Floats:
        """[N, C]. A forced token has none, and counts as no repeat."""
        own = np.array([self.requests[n].penalties for n in self.rows[:, 0].tolist()], np.float32)
        recent, lengths = self.history[:, -REPETITION_WINDOW:], self._now - self.rows[:, 1:2]
        recent = np.where(np.arange(recent.shape[1], 0, -1) <= lengths, recent, -1)
        penalties: Floats = own[:, 1:] * (options[:, :, None] == recent[:, None]).any(2)
        penalties[:, :1] = own[:, :1] * (lengths >= 0)
        return penalties

    def _penalty(self, request: Request, tokens: list[int]) -> float:
        """All that the search has counted against a hypothesis."""
        end, repetition = request.penalties
        repeats = (t in tokens[max(0, n - REPETITION_WINDOW) : n] for n, t in enumerate(tokens))
        return end * (tokens[-1] == self.eos) + (repetition and repetition * sum(repeats))

    def _with_draws(
        self, totals: Floats, options: Ints, logprobs: Floats, allowed: dict[int, frozenset[int]]
    ) -> tuple[Floats, Ints]:
        """Give the rows that sample their draws, in further columns, and no other candidate.

        A sentence's first row draws once for each place. The cap leaves a row no choice.
        """
        sentence, start, end, places = self.rows.T
        free = (start <= self._now) & (self._now < end) & np.isin(sentence, list(self._random))
        firsts = free & (start == self._now)
        size = len(self.rows), places.max(where=firsts, initial=1)
        drawn, scores = np.zeros(size, np.int32), np.full(size, -inf, np.float32)
        logprobs[:, self._banned] = logprobs[firsts, self.eos] = -inf
        for row, wanted in allowed.items():
            logprobs[row, ~np.isin(np.arange(logprobs.shape[1]), list(wanted))] = -inf
        for number, group in groupby(np.flatnonzero(free).tolist(), sentence.item):
            rows, sampler = list(group), self.requests[number].sampler
            assert sampler
            draws = places[rows[0]] if firsts[rows[0]] else 1
            own = logprobs[rows[0] : rows[-1] + 1]
            drawn[rows, :draws] = sampler.draw(own, self._random[number].random((len(rows), draws)))
            scores[rows, :draws] = np.take_along_axis(own, drawn[rows, :draws], 1)
        totals[free] = -inf
        return np.hstack([totals, scores + self.scores[:, None]]), np.hstack([options, drawn])

    def _allowed(self) -> dict[int, frozenset[int]]:
        """By row, for those under a constraint. The cap ends a hypothesis even so."""
        free = ((self.rows[:, 1] <= self._now) & (self._now < self.rows[:, 2])).tolist()
        return {row: s.allowed() for row, s in enumerate(self.states) if s and free[row]}

    def _state_after(self, parent: int, token: int) -> Constraint | None:
        state = self.states[parent]
        return state.after(token) if state and self.rows[parent, 1] <= self._now else state

    def _best(self, totals: Floats) -> Indices:
        """The flat indices of each sentence's best extensions, one for each place."""
        if not self._layout or len(self._layout[0]) != totals.size:
            sentence, width = self.rows[:, 0], totals.shape[1]
            ends = sentence.searchsorted(sentence) * width + self.rows[:, 3]
            (within,) = (np.arange(totals.size) < ends.repeat(width)).nonzero()
            self._layout = sentence.repeat(width), within
        sentences, within = self._layout
        return np.lexsort((-totals.ravel(), sentences)).take(within)

    def _finish(self, parents: Indices, scores: Floats) -> None:
        """A hypothesis that ends takes its place in the beam with it."""
        if not len(parents):
            return
        sentence, start, _, places = self.rows.T
        for parent, logprob in zip(parents.tolist(), scores.tolist(), strict=True):
            if start[parent] <= self._now:
                tokens = [*self._tokens(parent), self.eos]
                request = self.requests[sentence[parent]]
                request.finished.append(Finished(tokens, logprob + self._penalty(request, tokens)))
        ended = sentence[parents]
        places -= ended.searchsorted(sentence, "right") - ended.searchsorted(sentence)

    def _keep_rows(self, parents: Indices) -> list[Request]:
        """Returns the requests that are left with none."""
        self.rows, self._layout = self.rows.take(parents, 0), None
        if not any(self.states):
            self.states = []
        live = set(self.rows[:, 0].tolist())
        self._random = {number: own for number, own in self._random.items() if number in live}
        return [self.requests.pop(number) for number in list(self.requests) if number not in live]

    def _tokens(self, row: int) -> list[int]:
        """After the prefix, and before this step."""
        length = self._now - self.rows.item(row, 1)
        tokens: list[int] = self.history[row, self.history.shape[1] - length :].tolist()
        return tokens

    def _trace(self, options: Ints, totals: Floats, kept: Indices) -> None:
        order = np.argsort(-totals, axis=None, kind="stable")[: (totals > -inf).sum()]
        sentence, start, _, _ = self.rows[order // options.shape[1]].T
        for number, request in self.requests.items():
            own = order[(sentence == number) & (start <= self._now)]
            if request.traced and (chosen := np.isin(own, kept).sum()):
                extensions = []
                for i in own[: chosen + TRACED_PRUNED].tolist():
                    tokens = [*self._tokens(i // options.shape[1]), options.item(i)]
                    extensions.append((tokens, totals.item(i) + self._penalty(request, tokens)))
                request.steps.append(Step(extensions[:chosen], extensions[chosen:]))
