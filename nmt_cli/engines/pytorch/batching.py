"""Sentences of similar length, packed together."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from threading import Lock
from typing import TypeVar

import torch

from nmt_cli.engines.pytorch import streams as streaming
from nmt_cli.errors import is_out_of_memory
from nmt_cli.model.layout import Packed

Result = TypeVar("Result")
Progress = Callable[[float], None]

LONG = 512  # A sentence with more tokens is encoded alone, by another kind of attention.


class Waiting:
    """The indices of sentences, longest first, for any number of streams to take."""

    def __init__(
        self, lengths: Sequence[int], tokens: int, sentences: int | None, streams: int
    ) -> None:
        """A batch has `sentences`, or else as many as fit in `tokens`."""
        self.lengths, self.tokens, self.sentences = lengths, tokens, sentences
        # As many streams as each get half a batch. On less, it is faster to share one.
        total, batch = (len(lengths), sentences) if sentences else (sum(lengths), tokens)
        self.streams = max(1, min(streams, len(lengths), 2 * total // batch))
        self.lock = Lock()
        self._line_up(range(len(lengths)))

    def collect(
        self, work: Callable[[dict[int, Result]], Iterator[None]], on_progress: Progress | None
    ) -> list[Result]:
        """Run `work` on each stream, and return in order the results that it files by index."""
        results: dict[int, Result] = {}
        count = len(self.lengths)
        streaming.run(
            lambda: work(results),
            self.streams,
            lambda: on_progress and on_progress(len(results) / count),
        )
        return [results[index] for index in range(count)]

    def take(self, busy: int = 0) -> list[int]:
        """Enough to fill a batch that still has `busy` sentences, once a quarter of it is free."""
        with self.lock:
            if not self.order:
                return []
            size = self.sentences or max(1, self.tokens // self.lengths[self.order[0]])
            if 4 * busy > 3 * size:
                return []
            if self.lengths[self.order[0]] > LONG:
                return [self.order.popleft()]
            # So that streams end together.
            fair = max(size // 4, -(-len(self.order) // self.streams))
            return [self.order.popleft() for _ in range(min(size - busy, fair, len(self.order)))]

    @contextmanager
    def halving(self, batch: Collection[int]) -> Iterator[None]:
        """If memory runs out, `batch` waits again, and later batches are half its size."""
        try:
            yield
        except (RuntimeError, MemoryError) as error:
            if len(batch) <= 1 or not is_out_of_memory(error):
                raise
            with self.lock:
                held = sum(self.lengths[index] for index in batch)
                self.tokens, self.sentences = max(1, min(self.tokens, held) // 2), None
                self._line_up([*batch, *self.order])

    def _line_up(self, indices: Iterable[int]) -> None:
        self.order = deque(sorted(indices, key=self.lengths.__getitem__, reverse=True))


def map_batches(
    work: Callable[[list[int]], list[Result]],
    lengths: Sequence[int],
    tokens: int,
    sentences: int | None = None,
    on_progress: Progress | None = None,
    streams: int = 1,
) -> list[Result]:
    """Call `work` on batches of indices, and return its results in index order.

    Batches halve if memory runs out. Up to `streams` of them run at once.
    """
    waiting = Waiting(lengths, tokens, sentences, streams)

    def batches(results: dict[int, Result]) -> Iterator[None]:
        while batch := waiting.take():
            with waiting.halving(batch):
                results.update(zip(batch, work(batch), strict=True))
            yield

    return waiting.collect(batches, on_progress)


def pack(sentences: Sequence[Sequence[int]], device: torch.device) -> Packed:
    tokens = torch.tensor([token for sentence in sentences for token in sentence])
    return Packed.of(tokens, torch.tensor([len(sentence) for sentence in sentences])).to(device)
