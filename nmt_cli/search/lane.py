"""A queue of calls, which take turns, and the streams that work on their requests.

A stream is a thread with a batch of its own. It refills the batch from the queue as requests
complete, and ends when both are empty.
"""

import math
import time
from collections import deque
from collections.abc import Callable, Collection, Iterable, Sequence, Sized
from dataclasses import dataclass, field
from operator import attrgetter
from threading import Event, Lock, Thread, current_thread
from typing import Generic, Protocol, TypeVar

from nmt_cli.engines.interface import Decoder, Engine
from nmt_cli.errors import is_out_of_memory
from nmt_cli.search.request import ForceRequest, Request, check_wanted

_POLL_SECONDS = 0.2  # How often a caller reports progress, and sees whether it is cancelled.
_LOAD = attrgetter("load")

Work = TypeVar("Work", Request, ForceRequest)


class Worker(Protocol[Work]):
    """A worker holds a batch. `step` and `drop` return the requests that have left it."""

    @property
    def requests(self) -> Sized: ...
    def admit(self, requests: Sequence[Work]) -> None: ...
    def step(self) -> list[Work]: ...
    def drop(self, requests: Collection[Work]) -> list[Work]: ...


@dataclass(eq=False)
class _Call(Generic[Work]):
    waiting: deque[Work]  # The longest comes first.
    remaining: int  # How many of its requests wait or are in a batch.
    done: Event = field(default_factory=Event)
    error: BaseException | None = None  # Once it has one, its other requests are dropped.


class Lane(Generic[Work]):
    def __init__(
        self,
        engine: Engine,
        make_worker: Callable[[Decoder], Worker[Work]],
        after_step: Callable[[Decoder, float], None] | None = None,
    ) -> None:
        """A stream calls `after_step` with its decoder, and the seconds that the step took."""
        self._engine, self._after_step = engine, after_step
        self._make_worker: Callable[[Decoder], Worker[Work]] = make_worker
        self._lock = Lock()  # It guards all that follows, and the calls.
        self._capacity = engine.capacity()
        self._queue: deque[_Call[Work]] = deque()  # The calls that have waiting requests.
        self._streams: set[Thread] = set()
        self.pending = 0  # How many requests wait or are in a batch.

    def run(
        self,
        requests: Sequence[Work],
        on_progress: Callable[[float], None] | None,
        cancel: Event | None,
    ) -> None:
        if not requests:
            return
        call = _Call(deque(sorted(requests, key=_LOAD, reverse=True)), len(requests))
        try:
            with self._lock:
                self._queue.append(call)
                self.pending += len(requests)
                self._start_streams()
            done = False
            while not done:
                done = call.done.wait(_POLL_SECONDS)
                check_wanted(cancel)
                if on_progress and not call.error:
                    on_progress(1 - call.remaining / len(requests))
        except BaseException as error:  # On Ctrl-C too, the streams must drop the call.
            with self._lock:
                self._fail(call, error)
            if not call.waiting:  # If some still wait, the call never reached the queue.
                call.done.wait()
            raise
        if call.error:
            raise call.error

    def run_here(self, requests: Sequence[Work], cancel: Event | None = None) -> None:
        """Work on the requests as one batch, on the caller's thread."""
        check_wanted(cancel)
        with self._engine.decoder() as decoder:
            worker = self._make_worker(decoder)
            worker.admit(requests)
            while worker.requests:
                worker.step()
                if cancel and cancel.is_set():
                    worker.drop(requests)  # The engine would discard a decoder that raised.
        check_wanted(cancel)

    def _start_streams(self) -> None:
        """Start a stream for each half batch that is pending. Smaller batches are slower."""
        self._streams = set(filter(Thread.is_alive, self._streams))  # None survives a fork.
        if not self._streams:
            self._capacity = self._engine.capacity()  # This undoes any halving.
        halves = 2 * self.pending // self._next_size()
        while len(self._streams) < max(1, min(self._capacity.streams, self.pending, halves)):
            self._streams.add(stream := Thread(target=self._stream, name="nmt-stream"))
            stream.start()

    def _stream(self) -> None:
        batch: dict[Work, _Call[Work]] = {}
        while True:
            try:
                completed = self._work(batch)
            except BaseException as error:
                completed = self._recover(batch, error)
                batch.clear()
            with self._lock:
                self._complete(completed)
                if not self._queue:
                    self._streams.discard(current_thread())
                    return

    def _work(self, batch: dict[Work, _Call[Work]]) -> list[_Call[Work]]:
        """Step until the batch is empty. Return the calls of the last requests to end.

        Those are completed later, so that a caller who wakes finds the decoder free again.
        """
        with self._lock:
            new = self._take(batch)
        with self._engine.decoder() as decoder:
            worker = self._make_worker(decoder)
            while batch:
                start = time.perf_counter()
                if new:
                    worker.admit(new)
                ended = worker.step()
                if abandoned := {request for request, call in batch.items() if call.error}:
                    ended += worker.drop(abandoned)
                completed = [batch.pop(request) for request in ended]
                with self._lock:
                    new = self._take(batch)
                    if not batch:
                        return completed
                    self._complete(completed)
                if self._after_step:
                    self._after_step(decoder, time.perf_counter() - start)
        return []

    def _take(self, batch: dict[Work, _Call[Work]]) -> list[Work]:
        """Fill `batch` with a request from each call in turn."""
        if not self._queue:
            return []
        size, waiting = self._next_size(), sum(len(call.waiting) for call in self._queue)
        # Encoding is faster in bulk, so wait until all can join or a quarter of the batch is free.
        if len(batch) > max(size - waiting, 3 * size // 4):
            return []
        # A stream takes no more than its share, so that the streams end together.
        share = max(1, size // 4, math.ceil(waiting / (len(self._streams) or 1)))
        new: list[Work] = []
        while self._queue and len(new) < share and len(batch) < min(size, self._next_size()):
            call = self._queue.popleft()
            new.append(call.waiting.popleft())
            batch[new[-1]] = call
            if call.waiting:
                self._queue.append(call)
        return new

    def _next_size(self) -> int:
        """Return how many requests a batch may have if the next one joins it."""
        request = self._queue[0].waiting[0]
        _, rows, tokens = self._capacity
        return request.batch_size or max(1, min(rows // request.beam, tokens // request.load))

    def _recover(self, batch: dict[Work, _Call[Work]], error: BaseException) -> list[_Call[Work]]:
        """Handle a batch that raised. Return the call of each request that is not queued again."""
        if len(batch) > 1 and is_out_of_memory(error):
            return self._halve(batch)
        calls = set(batch.values())
        for call in calls:
            try:
                if len(calls) == 1:
                    raise error
                # Any of them may be at fault, so each is tried without the others.
                self.run_here([request for request in batch if batch[request] is call])
            except BaseException as own:
                with self._lock:
                    self._fail(call, own)
        return list(batch.values())

    def _halve(self, batch: dict[Work, _Call[Work]]) -> list[_Call[Work]]:
        """Put a batch that ran out of memory back in the queue, and halve later ones."""
        tokens = sum(map(_LOAD, batch))
        with self._lock:
            self._capacity = self._capacity._replace(tokens=min(self._capacity.tokens, tokens) // 2)
            for request in sorted((r for r in batch if not batch[r].error), key=_LOAD):
                if not batch[request].waiting:
                    self._queue.appendleft(batch[request])
                batch[request].waiting.appendleft(request)
            for call in self._queue:
                for request in call.waiting:
                    request.batch_size = None
            return [call for call in batch.values() if call.error]

    def _fail(self, call: _Call[Work], error: BaseException) -> None:
        call.error = call.error or error
        if call in self._queue:
            self._queue.remove(call)
            self._complete([call] * len(call.waiting))
            call.waiting.clear()

    def _complete(self, calls: Iterable[_Call[Work]]) -> None:
        """Count one request of each of these calls as ended."""
        for call in calls:
            self.pending -= 1
            call.remaining -= 1
            if not call.remaining:
                call.done.set()
