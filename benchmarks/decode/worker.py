"""A toolkit in a process of its own, so that its start-up and memory are its alone. Linux only."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple, Self

from benchmarks.decode.systems import SYSTEMS, Threading


class Answer(NamedTuple):
    seconds: float
    translations: list[tuple[str, int]]
    peak_bytes: int  # Since the process began.


class Worker:
    def __init__(self, system: str, precision: str, folder: Path, threading: Threading) -> None:
        self.started = time.perf_counter()
        settings = json.dumps([system, precision, str(folder), threading])
        self.process = subprocess.Popen(
            [sys.executable, "-m", __name__, settings],
            env=os.environ | threading.environment() | {"HF_HUB_DISABLE_PROGRESS_BARS": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.communicate()

    def translate(self, lines: list[str], beam: int, batch: int = 1) -> Answer:
        print(json.dumps([lines, beam, batch]), file=self.process.stdin, flush=True)
        if not (answer := self.process.stdout.readline()):
            raise SystemExit(f"This ended early: {self.process.args}")
        return Answer(*json.loads(answer))


def serve(system: str, precision: str, folder: str, threading: list[int]) -> None:
    translate = SYSTEMS[system](Path(folder), precision, Threading(*threading))
    for request in sys.stdin:
        start = time.perf_counter()
        translations = translate(*json.loads(request))
        seconds = time.perf_counter() - start
        # Not getrusage, whose peak starts from the parent's.
        peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
        print(json.dumps([seconds, translations, int(peak) * 1024]), flush=True)


if __name__ == "__main__":
    serve(*json.loads(sys.argv[1]))
