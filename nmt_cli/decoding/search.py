"""Shrinking-beam search, batched across sentences. Width 1 is greedy decoding.

Shapes: B sentences still searched, W places in the widest of their beams, V vocabulary.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

_GROUP = 64


class Decoder(Protocol):
    """All that the search knows of a model."""

    eos: int

    def encode(self, sources: Sequence[Sequence[int]]) -> Tensor:
        """Start on these sentences. Returns the tokens [B, 1] that decoding starts from."""

    def step(self, tokens: Tensor) -> Tensor:
        """Extend the hypotheses by `tokens` [B, W]. Returns log-probabilities [B, W, V]."""

    def reorder(self, rows: Tensor | None, parents: Tensor) -> None:
        """Keep the sentences `rows` [B] (None for all); place w continues `parents[b, w]`."""


class Finished(NamedTuple):
    tokens: list[int]  # End-of-sentence included.
    logprob: float


def search(
    decoder: Decoder, sources: Sequence[Sequence[int]], caps: Sequence[int], beam: int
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
        logprobs = decoder.step(tokens)
        if length == 1:
            logprobs[..., eos] = -math.inf
        if capped := [row for row, sentence in enumerate(sentences) if caps[sentence] == length]:
            logprobs[capped, :, :eos] = logprobs[capped, :, eos + 1 :] = -math.inf

        scores, parents, tokens = _best_extensions(scores, logprobs, beam)
        scores.masked_fill_(torch.arange(scores.size(1), device=device) >= places, -math.inf)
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
    return finished


def _best_extensions(scores: Tensor, logprobs: Tensor, k: int) -> tuple[Tensor, Tensor, Tensor]:
    """The scores, parents and tokens, each [B, k], of every sentence's k best candidates."""
    best, tokens = top_k(logprobs, min(k, logprobs.size(2)))  # No parent can supply more than k.
    totals = (best + scores[..., None]).flatten(1)
    scores, chosen = totals.topk(min(k, totals.size(1)))
    return scores, chosen // best.size(2), tokens.flatten(1).gather(1, chosen)


def top_k(values: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`values.topk(k)` in two stages: the k best lie in the k groups with the best maxima."""
    size = values.size(-1)
    whole = size - size % _GROUP
    if whole < 4 * k * _GROUP:
        best, indices = values.topk(k)
        return best, indices
    _, groups = values[..., :whole].unflatten(-1, (-1, _GROUP)).amax(-1).topk(k, sorted=False)
    members = groups[..., None] * _GROUP + torch.arange(_GROUP, device=values.device)
    rest = torch.arange(whole, size, device=values.device).expand(*values.shape[:-1], -1)
    candidates = torch.cat([members.flatten(-2), rest], -1)
    best, chosen = values.gather(-1, candidates).topk(k)
    return best, candidates.gather(-1, chosen)


def _fill_gaps(live: Sequence[int]) -> list[int]:
    """The rows to keep. The last ones take the finished ones' places, so few caches move."""
    kept = [row for row, count in enumerate(live) if count]
    movers = (row for row in kept if row >= len(kept))
    return [row if live[row] else next(movers) for row in range(len(kept))]
