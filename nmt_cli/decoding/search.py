"""Shrinking-beam search, batched across sentences. Width 1 is greedy decoding.

Shapes: B sentences still searched, W places in the widest of their beams, V vocabulary.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from nmt_cli.decoding.candidates import Candidates
from nmt_cli.decoding.candidates import top_k as top_k


class Decoder(Protocol):
    """All that the search knows of a model."""

    eos: int

    def encode(self, sources: Sequence[Sequence[int]]) -> Tensor:
        """Start on these sentences. Returns the tokens [B, 1] that decoding starts from."""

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


def search(
    decoder: Decoder,
    sources: Sequence[Sequence[int]],
    caps: Sequence[int],
    beam: int,
    observer: Observer | None = None,
) -> list[list[Finished]]:
    """Each source's `beam` hypotheses, unranked, none longer than its cap."""
    tokens = decoder.encode(sources)
    device, eos = tokens.device, decoder.eos
    finished: list[list[Finished]] = [[] for _ in sources]
    sentences = list(range(len(sources)))  # Which source each row belongs to.
    places = torch.full((len(sources), 1), beam, device=device)
    scores = torch.zeros(len(sources), 1, device=device)  # [B, W]; -inf marks an empty place.
    prefixes = tokens.new_empty(len(sources), 1, 0)  # [B, W, length]

    for length in range(1, max(caps) + 1):
        found = decoder.step(tokens)
        logprobs, options = (
            Candidates.among(found, eos, beam) if isinstance(found, Tensor) else found
        )
        if length == 1:
            logprobs[..., 0] = -math.inf
        if capped := [row for row, sentence in enumerate(sentences) if caps[sentence] == length]:
            logprobs[capped, :, 1:] = -math.inf

        totals = (logprobs + scores[..., None]).flatten(1)
        scores, chosen = totals.topk(min(beam, totals.size(1)))
        parents, tokens = chosen // options.size(2), options.flatten(1).gather(1, chosen)
        scores.masked_fill_(torch.arange(scores.size(1), device=device) >= places, -math.inf)
        if observer:
            observer(prefixes, options, totals, chosen[scores > -math.inf])
        prefixes = torch.cat([prefixes.take_along_dim(parents[..., None], 1), tokens[..., None]], 2)

        ended = (tokens == eos) & (scores > -math.inf)
        rows = None
        if ended_rows := ended.nonzero()[:, 0].tolist():
            endings = map(Finished, prefixes[ended].tolist(), scores[ended].tolist())
            for row, ending in zip(ended_rows, endings, strict=True):
                finished[sentences[row]].append(ending)
            places -= ended.sum(1, keepdim=True)
            scores.masked_fill_(ended, -math.inf)

            live = (scores > -math.inf).sum(1).tolist()
            if not any(live):
                break
            if not all(live):
                kept = _fill_gaps(live)
                sentences = [sentences[row] for row in kept]
                rows = torch.tensor(kept, device=device)
                places, scores, parents, prefixes = (
                    tensor[rows] for tensor in (places, scores, parents, prefixes)
                )
            beam = int(places.max())
            scores, order = scores.topk(max(live))  # The live ones move to the front.
            parents, prefixes = (
                parents.gather(1, order),
                prefixes.take_along_dim(order[..., None], 1),
            )
            tokens = prefixes[..., -1]
        decoder.reorder(rows, parents)
        tokens = tokens.masked_fill(scores == -math.inf, eos)
    return finished


def _fill_gaps(live: Sequence[int]) -> list[int]:
    """The rows to keep. The last ones take the finished ones' places, so few caches move."""
    kept = [row for row, count in enumerate(live) if count]
    movers = (row for row in kept if row >= len(kept))
    return [row if live[row] else next(movers) for row in range(len(kept))]
