"""Sentences of similar length, padded into one tensor."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor


def by_length(
    lengths: Sequence[int], tokens: int, sentences: int | None = None
) -> Iterator[list[int]]:
    """Batches of indices, longest first, within both a padded-token and a sentence limit."""
    order = sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True)
    start = 0
    while start < len(order):
        size = max(1, min(tokens // lengths[order[start]], sentences or len(order)))
        yield order[start : start + size]
        start += size


def pad(sentences: Sequence[Sequence[int]], value: int, device: torch.device) -> Tensor:
    longest = max(map(len, sentences))
    rows = [[*tokens, *[value] * (longest - len(tokens))] for tokens in sentences]
    return torch.tensor(rows, device=device)
