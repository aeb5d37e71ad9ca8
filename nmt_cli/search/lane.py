"""A queue of calls, which take turns, and the streams that search their requests.

A stream is a thread with a batch of its own. It fills the places of finished sentences from the
queue, and ends when both are empty.
"""

import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from threading import Event, Lock, Thread, current_thread

from nmt_cli.engines.interface import Decoder, Engine
from nmt_cli.errors import is_out_of_memory
from nmt_cli.search.beam import Frontier
from nmt_cli.search.request import Request, check_wanted

_POLL_SECONDS = 0.2  # How often a caller reports progress, and sees whether it is cancelled.


@dataclass(eq=False)
class _Call:
    waiting: deque[Request]  # Longest first.
    remaining: int  # Those that wait or are in a batch.
    done: Event = field(default_factory=Event)
    error: BaseException | None = None  # Once it has one, its other requests are dropped.


_Batch = dict[Request, _Call]


class Lane:
    def __init__(
        self,
        engine: Engine,
        shortlist: bool,
        after_step: Callable[[Decoder, float], None] | None = None,
    ) -> None:
        """A stream calls `after_step` with its decoder, and the seconds that the step took."""
        self._engine, self._shortlist, self._after_step = engine, shortlist, after_step
        self._lock = Lock()  # It guards all that follows, and the calls.
        self._capacity = engine.capacity()
        self._queue: deque[_Call] = deque()  # Those with waiting requests, the next in turn first.
        self._streams: set[Thread] = set()
        self.pending = 0  # Requests that wait or are in a batch.

    def run(
        self,
        requests: Sequence[Request],
        on_progress: Callable[[float], None] | None,
        cancel: Event | None,
    ) -> None:
        if not requests:
            return
        call = _Call(deque(sorted(requests, key=_length, reverse=True)), len(requests))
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
        except BaseException as error:  # Such as Ctrl-C. The streams drop it after their step.
            with self._lock:
                self._fail(call, error)
            if not call.waiting:  # Or it has not even reached the queue.
                call.done.wait()
            raise
        if call.error:
            raise call.error

    def search_here(self, requests: Sequence[Request], cancel: Event | None = None) -> None:
        """As one batch, on this thread."""
        with self._engine.decoder(self._shortlist) as decoder:
            frontier = Frontier(decoder, self._engine)
            frontier.admit(requests)
            while frontier.requests:
                if cancel and cancel.is_set():
                    frontier.drop(requests)  # Raising here would cost the decoder its buffers.
                else:
                    frontier.step()
        check_wanted(cancel)

    def _start_streams(self) -> None:
        """As many as each get half a batch. On less, it is faster to share one."""
        self._streams = set(filter(Thread.is_alive, self._streams))  # A fork leaves them behind.
        if not self._streams:
            self._capacity = self._engine.capacity()  # Undoes any halving.
        halves = 2 * self.pending // self._next_size()
        while len(self._streams) < max(1, min(self._capacity.streams, self.pending, halves)):
            self._streams.add(stream := Thread(target=self._stream, name="nmt-stream"))
            stream.start()

    def _stream(self) -> None:
        batch: _Batch = {}
        while True:
            try:
                completed = self._search(batch)
            except BaseException as error:
                completed = self._recover(batch, error)
                batch.clear()
            with self._lock:
                self._complete(completed)
                if not self._queue:
                    self._streams.discard(current_thread())
                    return

    def _search(self, batch: _Batch) -> list[_Call]:
        """Until nothing is left. Returns the last requests' calls, for `_stream` to complete."""
        with self._lock:
            new = self._take(batch)
        with self._engine.decoder(self._shortlist) as decoder:
            frontier = Frontier(decoder, self._engine)
            while batch:
                start = time.perf_counter()
                if new:
                    frontier.admit(new)
                ended = frontier.step()
                if abandoned := {request for request, call in batch.items() if call.error}:
                    ended += frontier.drop(abandoned)
                completed = [batch.pop(request) for request in ended]
                with self._lock:
                    new = self._take(batch)
                    if not batch:
                        return completed
                    self._complete(completed)
                if self._after_step:
                    self._after_step(decoder, time.perf_counter() - start)
        return []

    def _take(self, batch: _Batch) -> list[Request]:
        """Fill `batch` with a request from each call in turn."""
        if not self._queue:
            return []
        size, waiting = self._next_size(), sum(len(call.waiting) for call in self._queue)
        # Encoding likes many at once. So if they cannot all join, they wait for a quarter's room.
        if len(batch) > max(size - waiting, 3 * size // 4):
            return []
        # No more than its share, so that the streams end together.
        share, new = max(1, size // 4, -(-waiting // (len(self._streams) or 1))), list[Request]()
        while self._queue and len(new) < share and len(batch) < min(size, self._next_size()):
            call = self._queue.popleft()
            new.append(call.waiting.popleft())
            batch[new[-1]] = call
            if call.waiting:
                self._queue.append(call)
        return new

    def _next_size(self) -> int:
        """The most sentences in a batch that the next request joins."""
        request, (_, rows, tokens) = self._queue[0].waiting[0], self._capacity
        return request.batch_size or max(1, min(rows, tokens // _length(request)) // request.beam)

    def _recover(self, batch: _Batch, error: BaseException) -> list[_Call]:
        """Returns the call of each request that is not to be searched again."""
        if len(batch) > 1 and is_out_of_memory(error):
            return self._halve(batch)
        calls = set(batch.values())
        for call in calls:
            try:
                if len(calls) == 1:
                    raise error
                # Any of them may be at fault, so each is tried without the others.
                self.search_here([request for request in batch if batch[request] is call])
            except BaseException as own:
                with self._lock:
                    self._fail(call, own)
        return list(batch.values())

    def _halve(self, batch: _Batch) -> list[_Call]:
        """Memory ran out. The batch waits again, and later ones are half its size."""
        tokens = sum(_length(request) * request.beam for request in batch)
        with self._lock:
            self._capacity = self._capacity._replace(tokens=min(self._capacity.tokens, tokens) // 2)
            for request in sorted((r for r in batch if not batch[r].error), key=_length):
                if not batch[request].waiting:
                    self._queue.appendleft(batch[request])
                batch[request].waiting.appendleft(request)
            for call in self._queue:
                for request in call.waiting:
                    request.batch_size = None
            return [call for call in batch.values() if call.error]

    def _fail(self, call: _Call, error: BaseException) -> None:
        call.error = call.error or error
        if call in self._queue:
            self._queue.remove(call)
            self._complete([call] * len(call.waiting))
            call.waiting.clear()

    def _complete(self, calls: Iterable[_Call]) -> None:
        """One request of each has ended."""
        for call in calls:
            self.pending -= 1
            call.remaining -= 1
            if not call.remaining:
                call.done.set()


def _length(request: Request) -> int:
    return max(len(request.source), len(request.prefix))
