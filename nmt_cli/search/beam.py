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
from nmt_cli.search.candidates import CandidateFinder
from nmt_cli.search.processors.interface import NO_TOKEN, Extensions
from nmt_cli.search.request import Finished, Request
from nmt_cli.search.steering import Steering


class _Beams(NamedTuple):
    """Each field is [N], and has the same value in all the rows of a sentence."""

    sentence: Indices  # This is a key of `Frontier.requests`. The rows are sorted by it.
    first_step: Indices  # This step chooses the first token after the prefix.
    last_step: Indices  # This step reaches the length cap.
    places: Indices  # A beam has as many as its width, less the hypotheses that have ended.


class Frontier:
    """The live hypotheses of a batch. Sentences may join and leave it at any step."""

    def __init__(self, decoder: Decoder, engine: Engine) -> None:
        self.requests: dict[int, Request] = {}
        self._decoder, self._engine = decoder, engine
        self._finder = CandidateFinder(decoder, engine)
        self._steering = Steering()
        self._keys = count()
        self._step = 0
        self._beams = _Beams(*np.zeros((4, 0), np.intp))
        self._newest: Ints = np.zeros(0, np.int32)  # [N]: the token that the decoder reads next
        self._history: Ints = np.zeros((0, 1), np.int32)  # [N, T], as in `Extensions`
        self._logprobs: Floats = np.zeros(0, np.float32)  # [N]
        self._scores = self._logprobs  # [N]: the log-probabilities plus the processors' bonuses
        # The last three only save time.
        self._is_observed = False
        self._unbounded_until = 0  # Before this step, no prefix, start or cap bounds any row.
        self._sort_plan: tuple[Indices, Indices] | None = None  # It lasts until `_beams` changes.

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
        history = self._history[:, -longest:]
        empty = np.full((len(requests), history.shape[1]), NO_TOKEN, np.int32)
        starts = np.full(len(requests), self._engine.bos, np.int32)
        zeros = np.zeros(len(requests), np.float32)
        self._beams = _Beams(*np.concatenate([self._beams, np.array(beams).T], 1))
        self._newest = np.concatenate([self._newest, starts])
        self._history = np.concatenate([history, empty])
        self._logprobs = np.concatenate([self._logprobs, zeros])
        self._scores = np.concatenate([self._scores, zeros])
        self._finder.prepare_for(self.requests.values())
        self._is_observed = any(request.observer for request in self.requests.values())
        self._unbounded_until, self._sort_plan = 0, None

    def step(self) -> list[Request]:
        """Take one step of every sentence's search. Return the requests that are now complete."""
        self._step += 1
        # 1. Extend every hypothesis by every token that could be among the best.
        tokens, logprobs, scores = self._extensions()
        if self._is_observed:
            self._show_observers(tokens, logprobs, scores)

        # 2. Keep as many of a sentence's best extensions as its beam has places.
        kept = self._best(scores)

        # 3. A hypothesis that ends leaves the frontier, and takes its place with it.
        live = self._finish(kept, tokens, logprobs, scores)

        # 4. The others go on. A sentence that has none is complete, and its caller ranks it.
        complete = self._keep_rows(live // tokens.shape[1])
        self._newest = tokens.take(live)
        self._logprobs, self._scores = logprobs.take(live), scores.take(live)
        self._history = np.concatenate([self._history, self._newest[:, None]], 1)
        self._steering.extend(self._newest)
        return complete

    def drop(self, requests: Collection[Request]) -> list[Request]:
        """Stop searching these requests. Return those that were still being searched."""
        keys = [key for key, request in self.requests.items() if request in requests]
        rows = np.flatnonzero(~np.isin(self._beams.sentence, keys))
        self._newest = self._newest[rows]
        self._logprobs, self._scores = self._logprobs[rows], self._scores[rows]
        return self._keep_rows(rows)

    def _extensions(self) -> tuple[Ints, Floats, Floats]:
        """Return the candidates, and the log-probability and score that each gives its row."""
        if self._step < self._unbounded_until:
            logprobs, tokens, whole = self._finder.find(self._newest, {}, self._steering.named())
        else:
            logprobs, tokens, whole = self._bounded_candidates()
        if not self._steering.rows:
            totals = logprobs + self._logprobs[:, None]
            return tokens, totals, totals
        bonuses, places = np.zeros(logprobs.shape, np.float32), self._beams.places
        self._steering.rescore(Extensions(self._history, places, tokens, logprobs, bonuses, whole))
        scores = logprobs + self._scores[:, None] + bonuses
        return tokens, logprobs + self._logprobs[:, None], scores

    def _bounded_candidates(self) -> Candidates:
        """Make each row follow its prefix, go on at its first free token, and end at its cap."""
        beams, step = self._beams, self._step
        starting, capped = _rows(beams.first_step == step), _rows(beams.last_step == step)
        for row in starting:
            self._history[row] = NO_TOKEN
            self._steering.start(row, self._request(row).processors)
        for row in capped:
            self._steering.rows.pop(row, None)
        forced = {
            row: self._request(row).prefix[step - beams.first_step[row]]
            for row in _rows(beams.first_step > step)
        }
        found = self._finder.find(self._newest, forced, self._steering.named())
        for row in forced:  # A forced token is the only choice, and is counted apart.
            self._request(row).prefix_logprobs.append(found.logprobs.item(row, 0))
            found.logprobs[row, 0], found.logprobs[row, 1:] = 0, -inf
        for row in starting:  # No translation may be empty.
            found.logprobs[row, 0] = -inf
            if found.distribution is not None:
                found.distribution[row, self._engine.eos] = -inf
        for row in capped:
            found.logprobs[row, 1:] = -inf
        self._unbounded_until = 0 if forced else min(beams.last_step.tolist())
        return found

    def _show_observers(self, tokens: Ints, logprobs: Floats, scores: Floats) -> None:
        beams = self._beams
        for key, request in self.requests.items():
            if not request.observer:
                continue
            if rows := _rows((beams.sentence == key) & (beams.first_step <= self._step)):
                history, places = self._history[rows], beams.places.item(rows[0])
                request.observer.observe(
                    history, tokens[rows], logprobs[rows], scores[rows], places
                )

    def _best(self, scores: Floats) -> Indices:
        """Return the flat indices of each sentence's best extensions, one for each place."""
        if not self._sort_plan or len(self._sort_plan[0]) != scores.size:
            sentence, width = self._beams.sentence, scores.shape[1]
            ends = sentence.searchsorted(sentence) * width + self._beams.places
            (winning_ranks,) = (np.arange(scores.size) < ends.repeat(width)).nonzero()
            self._sort_plan = sentence.repeat(width), winning_ranks
        sentences, winning_ranks = self._sort_plan
        return np.lexsort((-scores.ravel(), sentences)).take(winning_ranks)

    def _finish(self, kept: Indices, tokens: Ints, logprobs: Floats, scores: Floats) -> Indices:
        """Record the kept extensions that end, and shrink their beams. Return those that go on."""
        eos, tokens, kept_scores = self._engine.eos, tokens.take(kept), scores.take(kept)
        if eos not in tokens.tolist() and sum(kept_scores.tolist()) > -inf:
            return kept  # Most steps end nothing, and lists tell that sooner than numpy does.
        possible = kept_scores > -inf
        ended = kept[possible & (tokens == eos)]
        parents = ended // logprobs.shape[1]
        for row, index in zip(parents.tolist(), ended.tolist(), strict=True):
            length = self._step - self._beams.first_step.item(row)
            generated = self._history[row, -length:].tolist()
            logprob, score = logprobs.item(index), scores.item(index)
            finished = Finished([*generated, eos], logprob, score - logprob)
            self._request(row).finished.append(finished)
        sentence, _, _, places = self._beams
        shrunk = sentence[parents]
        places -= shrunk.searchsorted(sentence, "right") - shrunk.searchsorted(sentence)
        self._sort_plan = None
        return kept.compress(possible & (tokens != eos))

    def _keep_rows(self, parents: Indices) -> list[Request]:
        """Make row n continue row `parents[n]`. Return the requests that are left with no row."""
        before = self._beams.sentence.tolist()
        if parents.tolist() == list(range(len(before))):
            return []
        self._decoder.reorder(parents)
        self._steering.reorder(parents)
        self._history = self._history.take(parents, 0)
        after = self._beams.sentence.take(parents).tolist()
        if after == before:
            return []
        self._beams = _Beams(*(array.take(parents) for array in self._beams))
        self._sort_plan = None
        return [self.requests.pop(key) for key in sorted(self.requests.keys() - after)]

    def _request(self, row: int) -> Request:
        return self.requests[self._beams.sentence.item(row)]


def _rows(mask: NDArray[np.bool_]) -> list[int]:
    rows: list[int] = mask.nonzero()[0].tolist()
    return rows
