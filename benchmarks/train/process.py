"""Running a system's commands, with their output in a log. Linux only."""

import os
import shlex
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.measure import process_tree


class RunError(Exception):
    def __init__(self, cause: str, log: Path) -> None:
        super().__init__(f"{cause}. See {log}.")


@dataclass(frozen=True)
class Command:
    words: Sequence[object]
    log: Path
    environment: Mapping[str, object] = field(default_factory=dict)

    @contextmanager
    def started(self) -> Iterator[subprocess.Popen[bytes]]:
        """Whatever still runs on leaving is killed, so that it cannot slow the next system."""
        words = [str(word) for word in self.words]
        self.log.write_text(shlex.join(words) + "\n")
        # No run inherits the compiled kernels of another.
        environment = {"TORCHINDUCTOR_CACHE_DIR": self.log.parent / "kernels", **self.environment}
        with self.log.open("a") as log:
            process = subprocess.Popen(
                words,
                cwd=self.log.parent,  # No nmt.toml is there.
                env=os.environ | {name: str(value) for name, value in environment.items()},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        try:
            yield process
        finally:
            if process.poll() is None:
                for member in process_tree(process.pid):
                    with suppress(ProcessLookupError):
                        os.kill(member, signal.SIGKILL)
                process.wait()

    def run(self) -> float:
        """Run to the end, and return the wall time in seconds."""
        start = time.monotonic()
        with self.started() as process:
            if status := process.wait():
                raise RunError(f"A command ended with status {status}", self.log)
        return time.monotonic() - start


def options(values: Mapping[str, object]) -> list[object]:
    """Turn options into words. A list gives several values, and an empty one a bare flag."""
    words: list[object] = []
    for name, value in values.items():
        words += [f"--{name}", *(value if isinstance(value, list) else [value])]
    return words
