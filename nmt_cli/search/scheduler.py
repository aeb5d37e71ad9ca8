"""The scheduler passes all work to an engine, for any number of calling threads.

A step of a full batch takes twenty times as long as a lone sentence's. So short calls do not join
the batches of long ones. They have a lane of their own, and the long calls' lane gives way to it.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from threading import Condition, Event, Lock
from typing import Generic

from nmt_cli.engines.interface import Decoder, Engine, Forced, Pair
from nmt_cli.search.beam import Frontier
from nmt_cli.search.forcing import Forcer
from nmt_cli.search.lane import Lane, Work, Worker
from nmt_cli.search.request import ForceRequest, Request

# A short call is at most 16 sentences of 32 tokens at beam 5, or as much work in fewer sentences.
_SHORT_REQUESTS = 16
_SHORT_LOAD = _SHORT_REQUESTS * 32 * 5
_SHORT_LENGTH = 128  # A longer sentence would hold up the others in its batch.
_LONGEST_PAUSE = 3  # A pause lasts at most this many steps, so that long calls never starve.

OnProgress = Callable[[float], None]


class _RightOfWay:
    """Short calls hold it while they run, and the long calls' streams give way to them."""

    def __init__(self) -> None:
        self._changed, self._holders = Condition(), 0

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._changed:
            self._holders += 1
        try:
            yield
        finally:
            with self._changed:
                self._holders -= 1
                if not self._holders:
                    self._changed.notify_all()

    def give(self, decoder: Decoder, step_seconds: float) -> None:
        if self._holders:
            decoder.pause()
            with self._changed:
                self._changed.wait_for(lambda: not self._holders, _LONGEST_PAUSE * step_seconds)


_right_of_way = _RightOfWay()  # All models share it, as they share the cores.


class _Lanes(Generic[Work]):
    def __init__(self, engine: Engine, make_worker: Callable[[Decoder], Worker[Work]]) -> None:
        self._short: Lane[Work] = Lane(engine, make_worker)
        self._long: Lane[Work] = Lane(engine, make_worker, _right_of_way.give)
        self._alone = Lock()  # A caller holds it while it works on its own thread.

    def run(
        self, requests: Sequence[Work], on_progress: OnProgress | None, cancel: Event | None
    ) -> None:
        if not _is_short(requests):
            return self._long.run(requests, on_progress, cancel)
        with _right_of_way.held():
            if len(requests) != 1 or self._short.pending or not self._alone.acquire(blocking=False):
                return self._short.run(requests, on_progress, cancel)
            try:  # Starting a thread takes as long as a quarter of a small model's sentence.
                self._short.run_here(requests, cancel)
            finally:
                self._alone.release()
        if on_progress:
            on_progress(1.0)


def _is_short(requests: Sequence[Work]) -> bool:
    return (
        len(requests) <= _SHORT_REQUESTS
        and sum(request.load for request in requests) <= _SHORT_LOAD
        and all(request.length <= _SHORT_LENGTH for request in requests)
    )


class Scheduler:
    """Its methods call `on_progress` with the share that is done, and stop if `cancel` is set."""

    def __init__(self, engine: Engine) -> None:
        self._searching = _Lanes(engine, partial(Frontier, engine=engine))
        self._forcing = _Lanes(engine, Forcer)

    def run(
        self,
        requests: Sequence[Request],
        on_progress: OnProgress | None = None,
        cancel: Event | None = None,
    ) -> None:
        """Search each request, and leave the results in it."""
        self._searching.run(requests, on_progress, cancel)

    def force(
        self,
        pairs: Sequence[Pair],
        on_progress: OnProgress | None = None,
        cancel: Event | None = None,
        attention: bool = False,
    ) -> list[Forced]:
        """Run the model on each known pair."""
        requests = [ForceRequest(pair, attention) for pair in pairs]
        self._forcing.run(requests, on_progress, cancel)
        return [request.forced for request in requests]
