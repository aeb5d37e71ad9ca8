"""The Transformer as the search sees it: one step at a time, with a key-value cache.

Only live hypotheses go through the model, a row each, whatever their sentences and lengths.

Shapes: B sentences, W places in the beam, N rows, S source and T target tokens at most.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from nmt_cli.engines.pytorch.attention import UNLISTED, ListAttention, lay_out
from nmt_cli.engines.pytorch.cache import Pool
from nmt_cli.engines.pytorch.candidates import Candidates
from nmt_cli.engines.pytorch.kernels import rounded_rows
from nmt_cli.model.layout import Grid
from nmt_cli.model.transformer import Transformer, sinusoids
from nmt_cli.subwords import Subwords

_LOGITS = 1 << 21  # At a time, so that they stay in the processor's cache.


class ModelDecoder:
    """What a decoder needs, however it keeps its cache."""

    def __init__(
        self, model: Transformer, output: Callable[[Tensor], Tensor], subwords: Subwords, beam: int
    ) -> None:
        self.model, self.output, self.subwords, self.beam = model, output, subwords, beam
        self.eos, self.device = subwords.eos, model.embedding.device
        self.banned = torch.tensor(subwords.banned, dtype=torch.int64, device=self.device)

    def _start_tokens(self, sentences: int) -> Tensor:
        return torch.full((sentences, 1), self.subwords.bos, device=self.device)

    def _best(self, states: Tensor) -> Candidates:
        return Candidates.of(self.output(states), self.banned, self.eos, self.beam)


class CachedDecoder(ModelDecoder):
    def __init__(
        self, model: Transformer, output: Callable[[Tensor], Tensor], subwords: Subwords, beam: int
    ) -> None:
        super().__init__(model, output, subwords, beam)
        self.source_pool, self.target_pool = (Pool(model.shape, self.device) for _ in range(2))
        self.source_slots = self._no_slots(0, 0)  # [B, S]
        self.target_slots = self._no_slots(0, 1, 0)  # [B, W, T], the newest last
        self.positions, self.entries = torch.empty(0), len(model.embedding)

    def encode(self, sources: Sequence[Sequence[int]]) -> Tensor:
        (source,) = lay_out(sources, device=self.device)
        slots = self.source_pool.claim(len(source.tokens), self.source_slots)
        writers = self.source_pool.writers(slots)
        for store, memory in zip(writers, self.model.encode(source), strict=True):
            store(*(source.merge_heads(x).view(-1, x.size(1), 1, x.size(3)) for x in memory))
        lists = slots[source.token_at].masked_fill_(source.sentence_at < 0, UNLISTED)
        self.source_slots = stack_lists(self.source_slots, lists)
        unstarted = self._no_slots(len(sources), *self.target_slots.shape[1:])
        self.target_slots = torch.cat([self.target_slots, unstarted])
        return self._start_tokens(len(sources))

    def step(self, tokens: Tensor) -> Candidates:
        model, width = self.model, tokens.size(1)
        live = tokens != self.eos
        live[:, 0] = True  # Even if the model starts from end-of-sentence.
        place = live.flatten().nonzero()[:, 0]
        place = F.pad(place, (0, rounded_rows(len(place)) - len(place)))  # The first, repeated.
        row_at = live.flatten().cumsum(0) - 1  # [B * W]. An empty place has its neighbour's row.
        sentence = place // width

        earlier = self.target_slots.flatten(0, 1)[place]
        position = (earlier != UNLISTED).sum(1)
        length = int(position.max())
        slots = self.target_pool.claim(len(place), earlier)
        lists = torch.cat([earlier[:, earlier.size(1) - length :], slots[:, None]], 1)
        self.target_slots = lists[row_at].view(*tokens.shape, -1)
        if length >= len(self.positions):
            self.positions = sinusoids(torch.arange(length + 32, device=self.device), model.shape)

        states = model.decode(
            model.embed(model.embedding, tokens.flatten()[place], self.positions[position]),
            Grid(len(place)),
            self.source_pool.layers,
            ListAttention(self.source_slots[sentence]),
            ListAttention(lists),
            self.target_pool.writers(slots),
        )
        rows = rounded_rows(_LOGITS // self.entries + 1)
        chunks = map(self._candidates, states.split(rows), sentence.split(rows))
        found = map(torch.cat, zip(*chunks, strict=True))
        return Candidates(*(tensor[row_at].view(*tokens.shape, -1) for tensor in found))

    def reorder(self, rows: Tensor | None, parents: Tensor) -> None:
        if rows is not None:
            self.source_slots, self.target_slots = self.source_slots[rows], self.target_slots[rows]
        self.target_slots = self.target_slots.take_along_dim(parents[..., None], 1)

    def _candidates(self, states: Tensor, sentence: Tensor) -> Candidates:
        return self._best(states)

    def _no_slots(self, *shape: int) -> Tensor:
        return torch.full(shape, UNLISTED, device=self.device)


def stack_lists(*tables: Tensor) -> Tensor:
    """Tables whose rows end in -1s, one above the other, no wider than they must be."""
    width = max(int((table >= 0).any(0).sum()) for table in tables)
    return torch.cat([F.pad(table, (0, width - table.size(1)), value=-1) for table in tables])
