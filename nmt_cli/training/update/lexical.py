"""Initial weights with which a model nearly translates word for word.

Each training pair gets a random vector, and a token starts as the sum of those of its pairs
(random indexing, Kanerva et al. 2000). A word and its translation share most of their pairs, and
so start close. Cross-attention starts near a copy, which then turns one into the other.
The output bias takes the words' frequencies, so that the embedding need not learn them.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from nmt_cli.model.transformer import CrossAttention, Transformer
from nmt_cli.training.update.batches import Batches
from nmt_cli.training.update.frequencies import log_prior
from nmt_cli.training.update.mixture import Rows

_MOST_PAIRS = 500_000
_PAIRS_AT_ONCE = 4096  # This many pairs' vectors fit the CPU's cache.
# An embedding gets this norm, plus this share of its random start.
_NORM, _RANDOM_SHARE = 0.8, 0.16
_COPY, _MATCH = 0.7, 0.4  # The identity is added to values and output, and to queries and keys.
_LAST_NORM = 1.5  # With this gain in the last norm, a rare token can outweigh its bias.


@torch.no_grad()
def initialize_lexically(model: Transformer, batches: Batches, logit_adjustment: float) -> None:
    """The model must be on the CPU, and have an output bias."""
    tables = dict.fromkeys([model.source_weight, model.embedding])
    sums = {table: torch.zeros(len(table), table.size(1) + 1) for table in tables}
    pairs = len(batches.longest)
    rows = np.arange(0, pairs, -(-pairs // _MOST_PAIRS))
    for part in np.array_split(rows, -(-len(rows) // _PAIRS_AT_ONCE)):
        vectors = _vectors(batches, part, model.shape.width)
        for side, table in (batches.source, model.source_weight), (batches.target, model.embedding):
            sums[table] += _sum_by_token(*side.take(part), vectors, len(table))
    for table in tables:
        summed, counts = sums[table][:, :-1], sums[table][:, -1:]
        # Subtract what chance would give, or all frequent tokens would be alike.
        summed -= counts / counts.sum() * summed.sum(0)
        table.mul_(_RANDOM_SHARE).add_(F.normalize(summed), alpha=_NORM)
    identity = torch.eye(model.shape.width)
    for attention in (m for m in model.modules() if isinstance(m, CrossAttention)):
        attention.query.weight += _MATCH * identity
        attention.key_value.weight += torch.cat([_MATCH * identity, _COPY * identity])
        attention.output.weight += _COPY * identity
    last_norm = f"decoder.{len(model.decoder) - 1}.feed_forward_norm.weight"
    model.get_parameter(last_norm).mul_(_LAST_NORM)
    prior = log_prior(batches.target, len(model.embedding))
    model.get_parameter("output_bias").add_(prior, alpha=1 - logit_adjustment)


def _vectors(batches: Batches, rows: Rows, width: int) -> Tensor:
    """Draw a vector for each pair, longer for a short pair, and append a 1 for counting."""
    weights = torch.from_numpy(batches.longest[rows].astype(np.float32)).rsqrt()
    return F.pad(torch.randn(len(rows), width) * weights[:, None], (0, 1), value=1)


def _sum_by_token(tokens: Rows, lengths: Rows, vectors: Tensor, size: int) -> Tensor:
    # On 16-bit integers, numpy's stable sort is a radix sort, which is much faster.
    order = tokens.astype(np.min_scalar_type(size)).argsort(kind="stable")
    pairs, counts = np.arange(len(lengths)).repeat(lengths), np.bincount(tokens, minlength=size)
    starts = torch.from_numpy(counts.cumsum() - counts)
    return F.embedding_bag(torch.from_numpy(pairs[order]), vectors, starts, mode="sum")
