"""Watching a run until it has shown its steady speed."""

import time
from dataclasses import dataclass

from benchmarks.measure import resident_bytes
from benchmarks.train.process import Command, RunError
from benchmarks.train.task import Mark, System, Task

WARM_UP_STEPS = 3  # Tracing, compiling and the first allocations happen in these.
WARM_UP_SHARE = 0.2  # After those steps, the warm-up lasts this share of the measured time.
STALL_SECONDS = 1200  # Compiling a large model on a small machine takes many minutes.


@dataclass(frozen=True)
class Pace:
    tokens_per_second: float
    tokens_per_update: float
    updates: int  # The measured window had this many.
    start_seconds: float  # A run takes this long beyond its updates at the steady speed.
    peak_bytes: int

    def steps_in(self, seconds: float) -> int:
        return int((seconds - self.start_seconds) * self.tokens_per_second / self.tokens_per_update)


def measure(system: System, task: Task, command: Command, seconds: float) -> Pace:
    started, peak = time.monotonic(), 0
    marks: list[Mark] = []
    marked_at = started
    with command.started() as process:
        while not (window := _window(marks, seconds)):
            for _ in range(5):  # Reading the log more often would take time from the run.
                time.sleep(0.1)
                peak = max(peak, resident_bytes(process.pid))
            if (status := process.poll()) is not None:
                raise RunError(f"{system.name} ended early, with status {status}", command.log)
            if len(latest := system.marks(task)) > len(marks):
                marks, marked_at = latest, time.monotonic()
            elif time.monotonic() - marked_at > STALL_SECONDS:
                raise RunError(f"{system.name} has stopped making updates", command.log)
    first, last = window
    elapsed, updates, tokens = (end - start for start, end in zip(first, last, strict=True))
    start_seconds = marked_at - started - last.step * elapsed / updates
    return Pace(tokens / elapsed, tokens / updates, updates, start_seconds, peak)


def _window(marks: list[Mark], seconds: float) -> tuple[Mark, Mark] | None:
    """Return the marks that bound the measurement, once `seconds` have passed after warm-up."""
    warm = [mark for mark in marks if mark.step >= WARM_UP_STEPS]
    steady = [mark for mark in warm if mark.seconds >= warm[0].seconds + WARM_UP_SHARE * seconds]
    if steady and steady[-1].seconds - steady[0].seconds >= seconds:
        return steady[0], steady[-1]
    return None
