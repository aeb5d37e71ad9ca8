"""Runs a function on a stream of items in several processes, in bounded memory."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from typing import Any, TypeVar

from nmt_cli.errors import NmtError, option

Item = TypeVar("Item")
Result = TypeVar("Result")

_function: Callable[[Any], Any]  # A worker keeps its function, and so its caches, between items.


def map_in_workers(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Iterator[Result]:
    """Yield the results in order. Unlike `Executor.map`, it reads only a few items ahead."""
    if workers == 1:
        yield from map(function, items)
        return
    context = multiprocessing.get_context("spawn")
    running: deque[Future[Result]] = deque()
    try:
        with ProcessPoolExecutor(workers, context, _start_worker, (function,)) as pool:
            for item in items:
                running.append(pool.submit(_call_in_worker, item))
                if len(running) > 2 * workers:
                    yield running.popleft().result()
            yield from (future.result() for future in running)
    except BrokenExecutor as error:
        raise NmtError(
            f"A worker was killed, perhaps for its memory. Lower {option('threads')}."
        ) from error


def _start_worker(function: Callable[[Any], Any]) -> None:
    global _function
    _function = function
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():  # A pool's workers outlive a killed one.
        parent.join()
        os._exit(1)


def _call_in_worker(item: Any) -> Any:
    return _function(item)
