"""Shrinking-beam search, batched across sentences. Width 1 is greedy decoding.

Shapes: B sentences being searched, W places in the widest of their beams, V vocabulary.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import torch
from torch import Tensor
from torch.nn import functional as F

from nmt_cli.engines.pytorch.candidates import Candidates
from nmt_cli.engines.pytorch.candidates import top_k as top_k


class Decoder(Protocol):
    """All that the search knows of a model."""

    eos: int

    def encode(self, sources: Sequence[Sequence[int]]) -> Tensor:
        """Add these sentences at the end. Returns the tokens [count, 1] that they start from."""

    def step(self, tokens: Tensor) -> Tensor | Candidates:
        """Extend the hypotheses by `tokens` [B, W], where `eos` marks an empty place.

        Returns log-probabilities [B, W, V], or only the candidates among them.
        """

    def reorder(self, rows: Tensor | None, parents: Tensor) -> None:
        """Keep the sentences `rows` [B] (None for all); place w continues `parents[b, w]`."""


class Observer(Protocol):
    def __call__(self, prefixes: Tensor, options: Tensor, totals: Tensor, kept: Tensor) -> None:
        """After each step's choice. `prefixes` [B, W, length] could go on with `options`
        [B, W, C], for `totals` [B, W * C]. `kept` are indices of those, sentence after sentence.
        """


class Finished(NamedTuple):
    tokens: list[int]  # End-of-sentence included.
    logprob: float


@dataclass(eq=False)
class Sentence:
    source: Sequence[int]
    cap: int  # No hypothesis is longer.
    length: int = 0  # Of the hypotheses in its frontier.
    finished: list[Finished] = field(default_factory=list)  # Unranked.


def search(
    decoder: Decoder,
    sources: Sequence[Sequence[int]],
    caps: Sequence[int],
    beam: int,
    observer: Observer | None = None,
) -> list[list[Finished]]:
    """Each source's `beam` hypotheses, in one batch."""
    sentences = [Sentence(*pair) for pair in zip(sources, caps, strict=True)]
    batches = iter([sentences])
    for _ in searching(decoder, lambda _: next(batches, []), beam, observer):
        pass
    return [sentence.finished for sentence in sentences]


def searching(
    decoder: Decoder,
    more: Callable[[int], list[Sentence]],
    beam: int,
    observer: Observer | None = None,
) -> Iterator[list[Sentence]]:
    """Search until no sentence is left, and yield those that each step completed.

    Before each step, `more` is told how many are in the batch, and may add others.
    """
    frontier = _Frontier(decoder, beam)
    while True:
        if new := more(len(frontier.sentences)):
            frontier.admit(new)
        if not frontier.sentences:
            return
        yield frontier.shrink(frontier.extend(observer))


class _Frontier:
    """The live hypotheses of a batch."""

    scores: Tensor  # [B, W]; -inf marks an empty place.
    tokens: Tensor  # [B, W], the newest
    prefixes: Tensor  # [B, W, T]; a sentence's own are the last `length` columns.

    def __init__(self, decoder: Decoder, beam: int) -> None:
        self.decoder, self.beam = decoder, beam
        self.sentences: list[Sentence] = []

    def admit(self, new: list[Sentence]) -> None:
        tokens = self.decoder.encode([sentence.source for sentence in new])
        scores = torch.zeros_like(tokens, dtype=torch.float32)
        if self.sentences:
            empty, longest = (0, self.scores.size(1) - 1), max(s.length for s in self.sentences)
            self.scores = torch.cat([self.scores, F.pad(scores, empty, value=-math.inf)])
            self.tokens = torch.cat([self.tokens, F.pad(tokens, empty, value=self.decoder.eos)])
            self.prefixes = F.pad(self.prefixes[..., -longest:], (0, 0, 0, 0, 0, len(new)))
        else:
            self.scores, self.tokens, self.prefixes = scores, tokens, tokens[..., None][..., :0]
        self.sentences += new

    def extend(self, observer: Observer | None) -> Tensor:
        """Keep as many of the best extensions as each beam has places. Returns their parents."""
        found = self.decoder.step(self.tokens)
        if isinstance(found, Tensor):
            found = Candidates.among(found, self.decoder.eos, self.beam)
        logprobs, options = found
        for sentence in self.sentences:
            sentence.length += 1
        if first := [row for row, s in enumerate(self.sentences) if s.length == 1]:
            logprobs[first, :, 0] = -math.inf
        if capped := [row for row, s in enumerate(self.sentences) if s.length == s.cap]:
            logprobs[capped, :, 1:] = -math.inf

        places = [self.beam - len(sentence.finished) for sentence in self.sentences]
        totals = (logprobs + self.scores[..., None]).flatten(1)
        self.scores, chosen = totals.topk(min(max(places), totals.size(1)))
        if min(places) < (width := chosen.size(1)):
            beyond = torch.arange(width, device=chosen.device) >= chosen.new_tensor(places)[:, None]
            self.scores.masked_fill_(beyond, -math.inf)
        if observer:
            observer(self.prefixes, options, totals, chosen[self.scores > -math.inf])
        parents, self.tokens = chosen // options.size(2), options.flatten(1).gather(1, chosen)
        earlier = self.prefixes.take_along_dim(parents[..., None], 1)
        self.prefixes = torch.cat([earlier, self.tokens[..., None]], 2)
        return parents

    def shrink(self, parents: Tensor) -> list[Sentence]:
        """A hypothesis that ends takes its place with it. Returns the sentences left with none."""
        eos, alive, rows = self.decoder.eos, self.scores > -math.inf, None
        ended = alive & (self.tokens == eos)
        live = (alive ^ ended).sum(1).tolist()
        if ended_rows := ended.nonzero()[:, 0].tolist():
            endings = self.prefixes[ended].tolist(), self.scores[ended].tolist()
            for row, tokens, logprob in zip(ended_rows, *endings, strict=True):
                sentence = self.sentences[row]
                sentence.finished.append(Finished(tokens[-sentence.length :], logprob))
            self.scores.masked_fill_(ended, -math.inf)
        if completed := [s for s, count in zip(self.sentences, live, strict=True) if not count]:
            kept = _fill_gaps(live)
            self.sentences, rows = [self.sentences[row] for row in kept], parents.new_tensor(kept)
            self.scores, self.prefixes = self.scores[rows], self.prefixes[rows]
            parents = parents[rows]
        if ended_rows or rows is not None:
            self.scores, order = self.scores.topk(max(1, *live))  # The live ones move to the front.
            self.prefixes = self.prefixes.take_along_dim(order[..., None], 1)
            parents = parents.gather(1, order)
        self.tokens = self.prefixes[..., -1].masked_fill(self.scores == -math.inf, eos)
        self.decoder.reorder(rows, parents)
        return completed


def _fill_gaps(live: Sequence[int]) -> list[int]:
    """The rows to keep. The last ones take the finished ones' places, so few caches move."""
    kept = [row for row, count in enumerate(live) if count]
    movers = (row for row in kept if row >= len(kept))
    return [row if live[row] else next(movers) for row in range(len(kept))]
