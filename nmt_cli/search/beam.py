"""Shrinking-beam search, on the hypotheses of many sentences at once. Width 1 is greedy decoding.

Shapes: N live hypotheses, a row each and grouped by sentence; C candidates for each.
"""

from collections.abc import Collection, Sequence
from itertools import count
from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nmt_cli.engines.interface import Candidates, Decoder, Engine, Floats, Indices, Ints
from nmt_cli.search.candidates import Proposer
from nmt_cli.search.processors.interface import NO_TOKEN, Extensions
from nmt_cli.search.request import Finished, Request
from nmt_cli.search.steering import Steering


class _Beams(NamedTuple):
    """What each row knows of its sentence, each [N]. Most steps leave all of it unchanged."""

    sentence: Indices  # Its key in `Frontier.requests`, which rises along the rows.
    first_step: Indices  # The step that chooses the first token after the prefix.
    last_step: Indices  # The step at which it reaches its cap.
    places: Indices  # The beam's width, less the hypotheses that have ended.


class _Hypotheses(NamedTuple):
    newest: Ints  # [N]: the token that the decoder reads next
    history: Ints  # [N, T], as in `Extensions`
    logprobs: Floats  # [N]
    scores: Floats  # [N]: the log-probabilities plus the processors' bonuses


class Frontier:
    """The live hypotheses of a batch. Sentences may join and leave it at any step."""

    def __init__(self, decoder: Decoder, engine: Engine) -> None:
        self.requests: dict[int, Request] = {}
        self._decoder, self._engine = decoder, engine
        self._keys = count()
        self._step = 0
        self._next_limit = 0  # No earlier step is in a prefix, at a first token or at a cap.
        self._proposer = Proposer(decoder, engine)
        self._steering = Steering()
        self._observed = False
        self._live = self._empty_hypotheses(0, 1)
        self._beams = _Beams(*np.zeros((4, 0), np.intp))
        self._layout: tuple[Indices, Indices] | None = None  # `_best` keeps it until rows change.

    def admit(self, requests: Sequence[Request]) -> None:
        """Give each request one row, which holds the empty hypothesis."""
        self._decoder.admit([request.source for request in requests])
        beams = []
        for request in requests:
            request.finished, request.prefix_logprobs = [], []  # This may be a second try.
            key, first = next(self._keys), self._step + 1 + len(request.prefix)
            self.requests[key] = request
            beams.append((key, first, first + request.cap - 1, request.beam))
        longest = self._step + 1 - min([self._step, *self._beams.first_step.tolist()])
        old = self._live._replace(history=self._live.history[:, -longest:])
        new = self._empty_hypotheses(len(requests), old.history.shape[1])
        self._live = _Hypotheses._make(map(np.concatenate, zip(old, new, strict=True)))
        self._steering.add_rows(len(requests))
        self._beams = _Beams(*np.concatenate([self._beams, np.array(beams).T], 1))
        self._layout = None
        self._proposer.serve(self.requests.values())
        self._observed = any(request.observer for request in self.requests.values())
        self._next_limit = self._step + 1

    def step(self) -> list[Request]:
        """Take one step of every sentence's search. Return the requests that are now complete."""
        self._step += 1
        # Extend every hypothesis by every token that could be among the best.
        tokens, logprobs, scores = self._extensions()
        if self._observed:
            self._show(tokens, logprobs, scores)

        # Keep as many of a sentence's best extensions as its beam has places.
        kept = self._best(scores)
        parents = kept // scores.shape[1]
        tokens, scores = tokens.take(kept), scores.take(kept)
        logprobs = logprobs.take(kept) if self._steering.active else scores
        if self._is_steady(tokens, scores):
            self._advance(parents, tokens, logprobs, scores, is_steady=True)
            return []

        # A hypothesis that ends leaves the frontier, and takes its place with it.
        possible, ends = scores > -inf, tokens == self._engine.eos
        ended, live = possible & ends, possible & ~ends
        self._finish(parents[ended], logprobs[ended])
        parents = parents[live]
        self._advance(parents, tokens[live], logprobs[live], scores[live], is_steady=False)

        # A sentence whose beam is empty is complete. Its caller ranks what it has finished.
        return self._keep_rows(parents)

    def drop(self, requests: Collection[Request]) -> list[Request]:
        """Stop searching these requests, and return them."""
        keys = [key for key, request in self.requests.items() if request in requests]
        rows = np.flatnonzero(~np.isin(self._beams.sentence, keys))
        self._live = _Hypotheses._make(array[rows] for array in self._live)
        self._decoder.reorder(rows)
        self._steering.reorder(rows)
        return self._keep_rows(rows)

    def _extensions(self) -> tuple[Ints, Floats, Floats]:
        """Return the candidates, and the log-probability and score that each gives its row."""
        live, steering = self._live, self._steering
        if self._step >= self._next_limit:
            found = self._candidates_at_limits()
        else:
            found = self._proposer.propose(live.newest, {}, steering.named())
        tokens, logprobs = found.tokens, found.logprobs
        if not steering.active:
            totals = logprobs + live.logprobs[:, None]
            return tokens, totals, totals
        bonuses, places = np.zeros(logprobs.shape, np.float32), self._beams.places
        steering.rescore(
            Extensions(live.history, places, tokens, logprobs, bonuses, found.distribution)
        )
        return tokens, logprobs + live.logprobs[:, None], logprobs + live.scores[:, None] + bonuses

    def _candidates_at_limits(self) -> Candidates:
        """Handle the rows that are inside their prefix, at their first token or at their cap."""
        beams, step = self._beams, self._step
        starting, capped = _rows(beams.first_step == step), _rows(beams.last_step == step)
        for row in starting:
            self._live.history[row] = NO_TOKEN
            self._steering.assign(row, self._request(row).processors)
        for row in capped:
            self._steering.assign(row, ())
        forced = {
            row: self._request(row).prefix[step - beams.first_step[row]]
            for row in _rows(beams.first_step > step)
        }
        found = self._proposer.propose(self._live.newest, forced, self._steering.named())
        for row in forced:  # A forced token is the only choice, and is counted apart.
            self._request(row).prefix_logprobs.append(found.logprobs.item(row, 0))
            found.logprobs[row, 0], found.logprobs[row, 1:] = 0, -inf
        for row in starting:  # No translation may be empty.
            found.logprobs[row, 0] = -inf
            if found.distribution is not None:
                found.distribution[row, self._engine.eos] = -inf
        for row in capped:
            found.logprobs[row, 1:] = -inf
        self._next_limit = step + 1 if forced else min(beams.last_step.tolist())
        return found

    def _show(self, tokens: Ints, logprobs: Floats, scores: Floats) -> None:
        """Show each observer its sentence's rows."""
        beams = self._beams
        for key, request in self.requests.items():
            rows = _rows((beams.sentence == key) & (beams.first_step <= self._step))
            if request.observer and rows:
                history, places = self._live.history[rows], beams.places.item(rows[0])
                request.observer.observe(
                    history, tokens[rows], logprobs[rows], scores[rows], places
                )

    def _best(self, scores: Floats) -> Indices:
        """Return the flat indices of each sentence's best extensions, one for each place."""
        if not self._layout or len(self._layout[0]) != scores.size:
            sentence, width = self._beams.sentence, scores.shape[1]
            ends = sentence.searchsorted(sentence) * width + self._beams.places
            (within,) = (np.arange(scores.size) < ends.repeat(width)).nonzero()
            self._layout = sentence.repeat(width), within
        sentences, within = self._layout
        return np.lexsort((-scores.ravel(), sentences)).take(within)

    def _is_steady(self, tokens: Ints, scores: Floats) -> bool:
        """Say whether every sentence keeps its rows. On so few numbers, lists beat numpy."""
        if len(tokens) != len(self._live.newest):
            return False
        return sum(scores.tolist()) > -inf and self._engine.eos not in tokens.tolist()

    def _advance(
        self, parents: Indices, tokens: Ints, logprobs: Floats, scores: Floats, is_steady: bool
    ) -> None:
        """Make these extensions the live hypotheses."""
        history = self._live.history
        if not is_steady or len(parents) > len(self.requests):  # Or each row continues itself.
            history = history.take(parents, 0)
            self._decoder.reorder(parents)
            if self._steering.active or not is_steady:
                self._steering.reorder(parents)
        if self._steering.active:
            self._steering.extend(tokens)
        history = np.concatenate([history, tokens[:, None]], 1)
        self._live = _Hypotheses(tokens, history, logprobs, scores)

    def _finish(self, parents: Indices, logprobs: Floats) -> None:
        """Record these rows as ended, and shrink their beams."""
        if not len(parents):
            return
        for row, logprob in zip(parents.tolist(), logprobs.tolist(), strict=True):
            length = self._step - self._beams.first_step.item(row)
            tokens = self._live.history[row, -length:].tolist()
            self._request(row).finished.append(Finished([*tokens, self._engine.eos], logprob))
        sentence, _, _, places = self._beams
        ended = sentence[parents]
        places -= ended.searchsorted(sentence, "right") - ended.searchsorted(sentence)

    def _keep_rows(self, rows: Indices) -> list[Request]:
        """Return the requests that are left with no row."""
        self._beams = _Beams(*(array.take(rows) for array in self._beams))
        self._layout = None
        live = set(self._beams.sentence.tolist())
        return [self.requests.pop(key) for key in list(self.requests) if key not in live]

    def _request(self, row: int) -> Request:
        return self.requests[self._beams.sentence.item(row)]

    def _empty_hypotheses(self, rows: int, columns: int) -> _Hypotheses:
        zeros = np.zeros(rows, np.float32)
        history = np.full((rows, columns), NO_TOKEN, np.int32)
        return _Hypotheses(np.full(rows, self._engine.bos, np.int32), history, zeros, zeros)


def _rows(mask: NDArray[np.bool_]) -> list[int]:
    rows: list[int] = mask.nonzero()[0].tolist()
    return rows
