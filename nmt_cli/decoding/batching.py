"""Sentences of similar length, packed together."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import torch

from nmt_cli.errors import is_out_of_memory
from nmt_cli.model.layout import Packed

Result = TypeVar("Result")


def map_batches(
    work: Callable[[list[int]], list[Result]],
    lengths: Sequence[int],
    tokens: int,
    sentences: int | None = None,
    on_progress: Callable[[float], None] | None = None,
) -> list[Result]:
    """Call `work` on batches of indices, longest first, and return its results in index order.

    A batch has `sentences`, or else as many as fit in `tokens`. It halves if memory runs out.
    """
    order = sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True)
    results: dict[int, Result] = {}
    while (start := len(results)) < len(order):
        batch = order[start : start + (sentences or max(1, tokens // lengths[order[start]]))]
        try:
            results.update(zip(batch, work(batch), strict=True))
        except (RuntimeError, MemoryError) as error:
            if len(batch) == 1 or not is_out_of_memory(error):
                raise
            tokens, sentences = len(batch) // 2 * lengths[batch[0]], None
        if on_progress:
            on_progress(len(results) / len(order))
    return [results[index] for index in range(len(order))]


def pack(sentences: Sequence[Sequence[int]], device: torch.device) -> Packed:
    tokens = torch.tensor([token for sentence in sentences for token in sentence])
    return Packed.of(tokens, torch.tensor([len(sentence) for sentence in sentences])).to(device)
