"""Attention in which each query lists the keys that it sees, so that nothing is padded.

On a CPU a query's attention is then the same in any batch. int8 needs that: it would round a
difference in the last bit up to a whole step.

Shapes: N queries, T keys in the longest list, H heads of size E.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from nmt_cli.engines.pytorch.batching import LONG, pack
from nmt_cli.engines.pytorch.kernels import sparse_pattern, sparse_products
from nmt_cli.model.functional import Attention
from nmt_cli.model.layout import Grid, Packed

UNLISTED = -1  # Fills a list.
_LINKS = 1 << 21  # At a time: each takes about 36 bytes.


class _Links(NamedTuple):
    """A run is one head of one query, and a link joins it to one key."""

    starts: Tensor  # Of each run's links.
    key: Tensor  # Of each link.
    run: Tensor  # Of each link.
    pattern: Tensor  # The same, as a sparse matrix.


class ListAttention:
    """Of queries [N, H, 1, E], over the rows of keys and values that `lists` [N, T] names."""

    def __init__(self, lists: Tensor) -> None:
        self.lists = lists
        self.links: _Links | None = None  # All layers share them.

    def __call__(self, query: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        if torch.is_autocast_enabled(query.device.type):
            with torch.autocast(query.device.type, enabled=False):
                return self(query.float(), keys.float(), values.float())
        rows = max(1, _LINKS // (query.size(1) * self.lists.size(1)))
        if query.size(0) > rows:
            chunks = zip(self.lists.split(rows), query.split(rows), strict=True)
            return torch.cat([ListAttention(lists)(q, keys, values) for lists, q in chunks])
        return self.sparse(query, keys, values) if query.is_cpu else self.plain(query, keys, values)

    def plain(self, query: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        key, value = (x[:, :, 0][self.lists].transpose(1, 2) for x in (keys, values))
        mask = torch.where(self.lists == UNLISTED, -math.inf, 0.0)[:, None, None]
        return F.scaled_dot_product_attention(query, key, value, mask)

    def sparse(self, query: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        _, heads, _, size = query.shape
        queries = query.transpose(0, 1).reshape(-1, size)
        keys, values = keys.reshape(-1, size), values.reshape(-1, size)
        starts, key, run, pattern = self.links = self.links or self._link(keys, heads)
        scores = sparse_products(queries, keys, pattern, size**-0.5)
        highest = torch.segment_reduce(scores, "max", offsets=starts, unsafe=True)
        weights = scores.sub_(highest.index_select(0, run)).exp_()
        totals = torch.segment_reduce(weights, "sum", offsets=starts, unsafe=True)
        mixed = F.embedding_bag(
            key, values, starts, mode="sum", per_sample_weights=weights, include_last_offset=True
        )
        return mixed.div_(totals.unsqueeze(1)).view(heads, -1, 1, size).transpose(0, 1)

    def _link(self, keys: Tensor, heads: int) -> _Links:
        listed = self.lists != UNLISTED
        lengths = torch.cat([listed.sum(1)] * heads)
        key = torch.arange(heads)[:, None].add(self.lists.masked_select(listed), alpha=heads)
        starts, key = F.pad(lengths.cumsum(0), (1, 0)), key.flatten()
        pattern = sparse_pattern(starts, key, torch.zeros(key.size(0)), keys)
        return _Links(starts, key, torch.repeat_interleave(lengths), pattern)


class Listed(Packed):
    """Whole sentences, for the encoder and for scoring: each token lists those that it sees."""

    def split_heads(self, x: Tensor, parts: int, heads: int) -> tuple[Tensor, ...]:
        return Grid(x.size(0)).split_heads(x, parts, heads)

    def merge_heads(self, x: Tensor) -> Tensor:
        return x.flatten(1)

    def mask(self, queries: Packed) -> Attention:  # type: ignore[override]
        lists = self.token_at.masked_fill(self.sentence_at < 0, UNLISTED)
        return ListAttention(lists[queries.row])

    def causal_mask(self) -> Attention:  # type: ignore[override]
        later = torch.arange(self.token_at.size(1)) > self.column[:, None]
        return ListAttention(self.token_at[self.row].masked_fill_(later, UNLISTED))


def lay_out(*sides: Sequence[Sequence[int]], device: torch.device) -> list[Packed]:
    """A batch's sides, all `Listed` if they are on a CPU. Lists grow with the length squared."""
    packed = [pack(side, device) for side in sides]
    if device.type != "cpu" or max(side.token_at.size(1) for side in packed) > LONG:
        return packed
    return [Listed(*side) for side in packed]
