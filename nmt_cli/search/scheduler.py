"""The one way to an engine, for any number of threads.

A step of a full batch takes twenty times as long as a lone sentence's. So short calls do not join
the batches of long ones. They have a lane of their own, and the long calls' lane gives way to it.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from threading import Condition, Event, Lock

from nmt_cli.engines.interface import Decoder, Engine
from nmt_cli.search.lane import Lane
from nmt_cli.search.request import Request

SHORT_CALL = 16  # Requests.
_LONGEST_PAUSE = 3  # Times the step before it, so a long call keeps a quarter of the time.


class _RightOfWay:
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


_right_of_way = _RightOfWay()  # One for all models, as they share the cores.


class Scheduler:
    def __init__(self, engine: Engine, shortlist: bool = False) -> None:
        self._short = Lane(engine, shortlist)
        self._long = Lane(engine, shortlist, after_step=_right_of_way.give)
        self._alone = Lock()  # Held by a caller that searches on its own thread.

    def run(
        self,
        requests: Sequence[Request],
        on_progress: Callable[[float], None] | None = None,
        cancel: Event | None = None,
    ) -> None:
        """Return once each request has its results. `on_progress` gets the share that has."""
        if len(requests) > SHORT_CALL:
            return self._long.run(requests, on_progress, cancel)
        with _right_of_way.held():
            if len(requests) != 1 or self._short.pending or not self._alone.acquire(blocking=False):
                return self._short.run(requests, on_progress, cancel)
            try:  # Starting a thread takes as long as a quarter of a small model's sentence.
                self._short.search_here(requests, cancel)
            finally:
                self._alone.release()
        if on_progress:
            on_progress(1.0)
