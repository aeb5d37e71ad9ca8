"""Keeps torch's threads from spinning while other programs need the cores.

Between two operations, an OpenMP thread spins for milliseconds before it sleeps. That is fastest on
an idle machine. On a busy one, it holds the core that the thread it waits for needs, and training
runs at a tenth of its speed. Fewer threads would cure that, but would change the order of sums and
so the weights. A short `GOMP_SPINCOUNT` is fixed at start-up, and slows an idle machine.

GNU OpenMP, which torch uses on Linux, spins only briefly while it has more threads than there are
CPUs. So extra threads that sleep are a switch for spinning, and they change no result.
"""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Event, Thread

import torch

_STAT = Path("/proc/stat")  # Only Linux has it.
_INTERVAL_SECONDS = 0.25
_TOLERANCE = 0.2  # A smaller load, in cores, is within the error of the kernel's figures.


@contextmanager
def sharing_cores(device: torch.device) -> Iterator[None]:
    """Inside, torch's threads spin only while there is a core for each of them."""
    threads = torch.get_num_threads()
    if device.type != "cpu" or threads == 1 or not os.access(_STAT, os.R_OK):
        yield
        return
    done = Event()
    watcher = Thread(target=_watch, args=(threads, done), daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


def _watch(threads: int, done: Event) -> None:
    cpus = os.sched_getaffinity(0)
    loads = _load_of_others(cpus, done)
    spare = max(0, len(cpus) - threads) + _TOLERANCE
    for load in loads:
        if load > spare:
            with _short_spins(threads, len(cpus)):
                while next(loads, 0) > spare:
                    pass


def _load_of_others(cpus: set[int], done: Event) -> Iterator[float]:
    """For each interval until `done`, yield how many of `cpus` other processes kept busy."""
    names = {f"cpu{cpu}" for cpu in cpus}

    def sample() -> tuple[float, float]:
        rows = map(str.split, _STAT.read_text().splitlines())
        # The three columns are user, nice and system time.
        ticks = sum(int(n) for row in rows if row[0] in names for n in row[1:4])
        return ticks / os.sysconf("SC_CLK_TCK") - time.process_time(), time.monotonic()

    used, now = sample()
    while not done.wait(_INTERVAL_SECONDS):
        (used_before, before), (used, now) = (used, now), sample()
        yield (used - used_before) / (now - before)


@contextmanager
def _short_spins(threads: int, cpus: int) -> Iterator[None]:
    """Keep more OpenMP threads than CPUs alive, so that none spins for long."""
    release = Event()

    def hold_a_pool() -> None:
        torch.ones(1 << 17)  # A parallel operation gives this thread `threads - 1` of OpenMP's.
        release.wait()

    with ExitStack() as stack:
        for _ in range(cpus // (threads - 1)):
            holder = Thread(target=hold_a_pool, daemon=True)
            holder.start()
            stack.callback(holder.join)
            stack.callback(release.set)
        yield
