"""Threads that share out torch's cores. Unlike torch's own, they never wait for one another."""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from threading import Barrier, Event, Lock

import torch

MOST = 4  # They share Python's lock, and each holds a batch in memory.
_SHARING = Lock()  # Held while torch's default count of threads is a stream's share.


def available(device: torch.device) -> int:
    with _SHARING:
        return min(MOST, torch.get_num_threads()) if device.type == "cpu" else 1


def run(work: Callable[[], Iterator[object]], streams: int, report: Callable[[], object]) -> None:
    """Exhaust a `work()` on each stream. An error or Ctrl-C stops them at their next yield.

    `report` is called now and then, and at the end, on the caller's thread.
    """
    if streams <= 1:
        for _ in work():
            report()
        return
    over = Event()

    def exhaust() -> None:
        for _ in work():
            if over.is_set():
                return

    with ThreadPoolExecutor(streams) as pool:
        try:
            _share_cores(pool, streams)
            running = {pool.submit(exhaust) for _ in range(streams)}
            while running:
                done, running = wait(running, 0.2, FIRST_EXCEPTION)
                for future in done:
                    future.result()
                report()
        finally:
            over.set()


def _share_cores(pool: ThreadPoolExecutor, streams: int) -> None:
    everyone = Barrier(streams)  # So that each thread takes one share.

    def take_share(stream: int) -> None:
        torch.get_num_threads()  # A thread's first call takes the default, so it must come first.
        torch.set_num_threads(max(1, (cores + stream) // streams))
        everyone.wait()

    with _SHARING:
        cores = torch.get_num_threads()
        try:
            list(pool.map(take_share, range(streams)))
        finally:
            everyone.abort()
            torch.set_num_threads(cores)  # Each call above also set the default for new threads.
