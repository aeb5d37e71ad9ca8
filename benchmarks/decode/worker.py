"""A toolkit in a process of its own, so that its memory is its alone. Linux only."""

import gc
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple, Self

from benchmarks.decode.limits import count_loads


class Answer(NamedTuple):
    seconds: float
    translations: list[str]
    peak_bytes: int  # Since the process began.
    load: list[float]  # For nmt, these are the fields of `Load`.


class Worker:
    def __init__(self, system: str, environment: dict[str, str], **settings: Any) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-m", __name__, system, json.dumps(settings, default=str)],
            env=os.environ | environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.communicate()

    def translate(self, calls: list[list[str]], beam: int, **options: Any) -> Answer:
        """Each list of lines is one call."""
        print(json.dumps([calls, beam, options]), file=self.process.stdin, flush=True)
        if not (answer := self.process.stdout.readline()):
            raise SystemExit(f"This ended early: {self.process.args}")
        return Answer(*json.loads(answer))


def serve(system: str, settings: dict[str, Any]) -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Neither toolkit uses numpy's threads.
    folder = Path(settings.pop("folder"))
    loads = []
    if system == "nmt":
        loads = count_loads()
        from nmt_cli import Translator

        translator = Translator.load(folder, device="cpu", **settings)

        def translate(lines: list[str], beam: int) -> list[str]:
            return [result.text for result in translator.translate(lines, beam)]
    else:
        from benchmarks.decode import peer

        translate = peer.load(folder, **settings)
    gc.freeze()  # nmt translate does these two, so both toolkits get them.
    gc.set_threshold(20_000)
    for calls, beam, options in map(json.loads, sys.stdin):
        loads.clear()
        start = time.perf_counter()
        translations = [text for lines in calls for text in translate(lines, beam, **options)]
        seconds = time.perf_counter() - start
        # Not getrusage, whose peak starts from the parent's.
        peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
        load = list(map(sum, zip(*loads, strict=True)))
        print(json.dumps([seconds, translations, int(peak) * 1024, load]), flush=True)


if __name__ == "__main__":
    serve(sys.argv[1], json.loads(sys.argv[2]))
