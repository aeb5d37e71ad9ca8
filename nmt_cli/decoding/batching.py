"""Sentences of similar length, packed together, with a batch on each core."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Barrier, Lock
from typing import Any, TypeVar

import torch

from nmt_cli.errors import is_out_of_memory
from nmt_cli.model.layout import Packed

Result = TypeVar("Result")

_SHARING = Lock()  # Held while torch's default count of threads is a stream's share.


def map_batches(
    work: Callable[[list[int]], list[Result]],
    lengths: Sequence[int],
    tokens: int,
    sentences: int | None = None,
    on_progress: Callable[[float], None] | None = None,
    streams: int = 1,
) -> list[Result]:
    """Call `work` on batches of indices, longest first, and return its results in index order.

    A batch has `sentences`, or else as many as fit in `tokens`. It halves if memory runs out.
    Up to `streams` batches run at once.
    """

    def halving(batch: list[int]) -> list[Result]:
        try:
            return work(batch)
        except (RuntimeError, MemoryError) as error:
            if len(batch) == 1 or not is_out_of_memory(error):
                raise
        return halving(batch[: len(batch) // 2]) + halving(batch[len(batch) // 2 :])

    batches = list(_cut(lengths, tokens, sentences, streams))
    results: dict[int, Result] = {}
    with _mapping(min(streams, len(batches))) as map_:
        for batch, found in zip(batches, map_(halving, batches), strict=True):
            results.update(zip(batch, found, strict=True))
            if on_progress:
                on_progress(len(results) / len(lengths))
    return [results[index] for index in range(len(lengths))]


def _cut(
    lengths: Sequence[int], tokens: int, sentences: int | None, streams: int
) -> Iterator[list[int]]:
    """With several streams the last batches shrink, so that all end at about the same time."""
    order = sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True)
    start = 0
    while left := len(order) - start:
        fitting = max(1, tokens // lengths[order[start]])
        size = sentences or min(fitting, max(fitting // 4, -(-left // streams)))
        yield order[start : start + size]
        start += min(size, left)


def threads() -> int:
    with _SHARING:
        return torch.get_num_threads()


@contextmanager
def _mapping(streams: int) -> Iterator[Callable[..., Iterator[Any]]]:
    """A `map` on threads that share out torch's. Unlike those, they never wait for one another."""
    if streams <= 1:
        yield map
        return
    cores, everyone = threads(), Barrier(streams)

    def take_share(stream: int) -> None:
        torch.get_num_threads()  # A thread's first call takes the default, so it must come first.
        torch.set_num_threads(max(1, (cores + stream) // streams))
        everyone.wait()

    pool = ThreadPoolExecutor(streams)
    try:
        with _SHARING:
            list(pool.map(take_share, range(streams)))
            torch.set_num_threads(cores)  # Each call above also set the default for new threads.
        yield pool.map
    finally:
        everyone.abort()
        pool.shutdown(wait=False, cancel_futures=True)


def pack(sentences: Sequence[Sequence[int]], device: torch.device) -> Packed:
    tokens = torch.tensor([token for sentence in sentences for token in sentence])
    return Packed.of(tokens, torch.tensor([len(sentence) for sentence in sentences])).to(device)
