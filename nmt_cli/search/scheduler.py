"""One queue of requests, which any number of threads may feed, and the streams that search them.

A stream is a thread with a batch of its own. It fills the places of finished sentences from the
queue, and ends when both are empty.
"""

from collections import deque
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from threading import Condition, Lock, Thread, current_thread

from nmt_cli.engines.interface import Engine
from nmt_cli.errors import is_out_of_memory
from nmt_cli.search.beam import Frontier
from nmt_cli.search.request import Request

_PROGRESS_SECONDS = 0.2


@dataclass
class _Call:
    remaining: int
    error: BaseException | None = None  # Once it has one, its other requests are dropped.


class Scheduler:
    def __init__(self, engine: Engine, shortlist: bool = False) -> None:
        self._engine, self._shortlist = engine, shortlist
        self._lock = Condition()  # It guards all that follows, and tells callers of the end.
        self._capacity = engine.capacity()
        self._queue: deque[Request] = deque()
        self._calls: dict[Request, _Call] = {}  # Of every request that waits or is being searched.
        self._abandoned: set[Request] = set()  # In a batch, but no longer wanted.
        self._streams: set[Thread] = set()
        self._alone = Lock()  # Held by a caller that searches on its own thread.

    def run(
        self, requests: Sequence[Request], on_progress: Callable[[float], None] | None = None
    ) -> None:
        """Return once each request has its results. `on_progress` gets the share that has."""
        if len(requests) == 1 and not self._calls and self._alone.acquire(blocking=False):
            try:
                self._search_alone(requests)
            finally:
                self._alone.release()
            return on_progress(1.0) if on_progress else None
        call = _Call(len(requests))
        try:
            with self._lock:
                self._calls |= dict.fromkeys(requests, call)
                self._queue += sorted(requests, key=_length, reverse=True)
                self._start_streams()
            remaining = len(requests)
            while remaining:
                with self._lock:
                    self._lock.wait_for(lambda: not call.remaining, _PROGRESS_SECONDS)
                    remaining = call.remaining
                if on_progress and not call.error:
                    on_progress(1 - remaining / len(requests))
        except BaseException as error:  # Such as Ctrl-C. The streams stop after their step.
            with self._lock:
                self._fail(requests, error)
                self._lock.wait_for(lambda: not call.remaining)
            raise
        if call.error:
            raise call.error

    def _search_alone(self, requests: Sequence[Request]) -> None:
        """Starting a thread takes as long as a small model needs for a quarter of a sentence."""
        with self._engine.decoder(self._shortlist) as decoder:
            frontier = Frontier(decoder, self._engine)
            frontier.admit(requests)
            while not frontier.step():
                continue

    def _start_streams(self) -> None:
        """As many as each get half a batch. On less, it is faster to share one."""
        self._streams = set(filter(Thread.is_alive, self._streams))  # A fork leaves them behind.
        if not self._streams:
            self._capacity = self._engine.capacity()  # Undoes any halving.
        if self._queue:
            halves = 2 * len(self._queue) // self._batch_size(self._queue[0])
            wanted = max(1, min(self._capacity.streams, len(self._queue), halves))
            while len(self._streams) < wanted:
                self._streams.add(stream := Thread(target=self._stream, name="nmt-stream"))
                stream.start()

    def _stream(self) -> None:
        batch: set[Request] = set()
        while True:
            try:
                completed = self._search(batch)
            except BaseException as error:
                with self._lock:
                    self._recover(batch, error)
                completed = []
            with self._lock:
                self._complete(completed)
                if not self._queue:
                    self._streams.discard(current_thread())
                    return

    def _search(self, batch: set[Request]) -> list[Request]:
        """Until nothing is left. Returns the last requests, to be completed as the stream ends."""
        with self._lock:
            new = self._take(batch)
        with self._engine.decoder(self._shortlist) as decoder:
            frontier = Frontier(decoder, self._engine)
            while batch:
                if new:
                    frontier.admit(new)
                completed = frontier.step()
                with self._lock:
                    if abandoned := self._abandoned & batch:
                        completed += frontier.drop(abandoned)
                    batch.difference_update(completed)
                    new = self._take(batch)
                    if not batch:
                        return completed
                    self._complete(completed)
        return []

    def _take(self, batch: set[Request]) -> list[Request]:
        """Fill `batch` from the queue, once a quarter of it is free: encoding likes many."""
        if not self._queue or 4 * len(batch) > 3 * (size := self._batch_size(self._queue[0])):
            return []
        # No more than its share, so that the streams end together.
        share = max(size // 4, -(-len(self._queue) // (len(self._streams) or 1)))
        longest, new = _length(self._queue[0]), list[Request]()
        while self._queue and len(new) < min(size - len(batch), share):
            if _length(self._queue[0]) > longest:  # Another call's. `size` was not meant for it.
                break
            new.append(self._queue.popleft())
        batch.update(new)
        return new

    def _batch_size(self, request: Request) -> int:
        _, rows, tokens = self._capacity
        fitting = min(rows, tokens // _length(request)) // request.beam
        return request.batch_size or max(1, fitting)

    def _recover(self, batch: set[Request], error: BaseException) -> None:
        """If memory ran out, the batch waits again, and later ones are half its size."""
        if len(batch) > 1 and is_out_of_memory(error):
            tokens = sum(_length(request) * request.beam for request in batch)
            self._capacity = self._capacity._replace(tokens=min(self._capacity.tokens, tokens) // 2)
            self._queue.extendleft(sorted(batch - self._abandoned, key=_length))
            for request in self._queue:
                request.batch_size = None
            self._complete(batch & self._abandoned)
        else:
            self._fail(batch, error)
            self._complete(batch)
        batch.clear()

    def _fail(self, requests: Collection[Request], error: BaseException) -> None:
        """Give up every call that one of `requests` belongs to."""
        for call in filter(None, map(self._calls.get, requests)):
            call.error = call.error or error
        self._abandoned = {request for request, call in self._calls.items() if call.error}
        waiting = [request for request in self._queue if request in self._abandoned]
        self._queue = deque(request for request in self._queue if request not in self._abandoned)
        self._complete(waiting)

    def _complete(self, requests: Collection[Request]) -> None:
        for request in requests:
            self._abandoned.discard(request)
            call = self._calls.pop(request)
            call.remaining -= 1
            if not call.remaining:
                self._lock.notify_all()


def _length(request: Request) -> int:
    return max(len(request.source), len(request.prefix))
