"""Time `nmt serve` with MODEL on the lines of SOURCE. The callers share its cores.

\b
callers   32 callers, a line each, against `nmt translate` on those lines
peer      the same, against the best setting of a plain server on CTranslate2
alone     one caller, against the same call within a process
document  one caller beside a document of 2,000 lines, against an idle server
memory    the server's memory over 100,000 short requests: give it a small model
"""

import os
import random
import select
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory

import click

from benchmarks.measure import resident_bytes
from benchmarks.serve.calling import Server, started
from nmt_cli import Translator
from nmt_cli.corpus.reading.monolingual import read_blocks

CALLERS = 32
CORES = len(os.sched_getaffinity(0))
MKL = {"CT2_USE_MKL": "1", "CT2_PACKED_GEMM": "1"}  # Otherwise it uses MKL only on Intel's CPUs.
CASES = "callers", "peer", "alone", "document", "memory"


@dataclass
class Cases:
    model: str
    translator: Translator
    server: Server
    beam: int
    source: list[str]
    count: int

    def callers(self) -> Iterator[str]:
        lines = self._sample(self.count)
        file, served = len(lines) / self._own_seconds(lines), self._served
        yield f"{served:,.1f} lines/s, and {file:,.1f} on a file: {served / file:.2f} of its speed"

    def peer(self) -> Iterator[str]:
        """The peer shares no batches, so some of the lines, scaled by length, give its speed."""

        def speed(streams: int, mkl: bool, lines: list[str]) -> float:
            arguments = folder, prefix, self.beam, streams, CORES // streams
            module, languages = "benchmarks.serve.peer", self.server.languages
            with started(module, arguments, languages, **(MKL if mkl else {})) as server:
                server.speed(["Yes."] * streams, streams)
                return server.speed(lines, CALLERS)

        lines, ours = self._sample(self.count), self._served
        part = sorted(lines[::5], key=len, reverse=True)  # Its threads then end together.
        scale = mean(map(len, part)) / mean(map(len, lines))
        prefix, best = " ".join(self.translator.direction().source_prefix), 0.0
        with TemporaryDirectory() as work:
            folder = Path(work, "peer")
            export = "export", "--to", "ctranslate2", "--precision", "int8", "-m", self.model
            command = [sys.executable, "-m", "nmt_cli", *export, "-o", folder]
            subprocess.run(command, check=True, stderr=subprocess.DEVNULL)
            mkl = max(False, True, key=lambda mkl: speed(CORES, mkl, part[-2:]))
            for streams in dict.fromkeys([CORES, 1]):
                best = max(best, theirs := scale * speed(streams, mkl, part))
                setting = f"{streams} x {CORES // streams} threads{', MKL' * mkl}"
                yield f"{theirs:,.1f} lines/s from CTranslate2 with {setting}"
        yield f"{ours:,.1f} lines/s from nmt: {ours / best:.2f} times the best of those"

    def alone(self) -> Iterator[str]:
        with self.server.connection() as connection:
            pairs = [
                (self._own_seconds([line]), self.server.seconds(connection, line))
                for line in self._sample(40) * 3
            ]
        own, added = median(own for own, _ in pairs), median(b - a for a, b in pairs)
        yield f"{1e3 * added:.2f} ms are added to {1e3 * own:.1f} ms (medians)"

    def document(self) -> Iterator[str]:
        lines, server, rng = self._sample(30), self.server, random.Random(0)
        with server.connection() as connection, server.connection() as long:
            idle = [median(server.seconds(connection, line) for _ in range(3)) for line in lines]
            server.send(long, "\n".join(islice(cycle(self.source), 2000)))
            ratios = []
            for line, seconds in zip(lines, idle, strict=True):
                time.sleep(rng.uniform(2, 4) * median(idle))  # The document gets going again.
                ratios.append(server.seconds(connection, line) / seconds)
            if select.select([long.sock], [], [], 0)[0]:
                raise SystemExit("The document ended too soon.")
        yield f"{median(ratios):.2f} times idle (median), and {max(ratios):.2f} at worst"

    def memory(self) -> Iterator[str]:
        """Hardly two texts are the same, so that a cache with no limit would show."""
        words, rng = " ".join(self.source).split(), random.Random(0)
        for done in range(10_000, 100_001, 10_000):
            texts = [" ".join(rng.choices(words, k=3)) for _ in range(10_000)]
            self.server.speed(texts, CALLERS, beam=1)
            yield f"{resident_bytes(self.server.process) / 2**20:.1f} MiB after {done:,} requests"

    @cached_property
    def _served(self) -> float:
        return self.server.speed(self._sample(self.count), CALLERS)

    def _sample(self, count: int) -> list[str]:
        return self.source[:: max(1, len(self.source) // count)][:count]

    def _own_seconds(self, lines: list[str]) -> float:
        """Time the call that `nmt translate --split-sentences` makes."""
        start = time.perf_counter()
        self.translator.translate(lines, self.beam, split_sentences=True)
        return time.perf_counter() - start


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("model")
@click.argument("source", type=click.Path(exists=True, path_type=Path))
@click.option("--case", "names", type=click.Choice(CASES), multiple=True, default=CASES[:-1])
@click.option("--langs", help="If the model has several directions.")
@click.option("--beam", type=click.IntRange(1), default=5)
@click.option("--lines", type=click.IntRange(CALLERS), default=320, help="For callers and peer.")
def main(model: str, source: Path, names: list[str], langs: str, beam: int, lines: int) -> None:
    translator = Translator.load(model, langs=langs)
    texts = [line for block in read_blocks(source, "utf-8") for line in block if line]
    arguments = "serve", "-m", model, "--port", 0, "--beam", beam
    with started("nmt_cli", arguments, translator.direction().languages) as server:
        server.speed(texts[:CALLERS], CALLERS)  # Both warm up.
        translator.translate(texts[:CALLERS], beam, split_sentences=True)
        cases = Cases(model, translator, server, beam, texts, lines)
        for name in names:
            case: Callable[[], Iterator[str]] = getattr(cases, name)
            for figure in case():
                click.echo(f"{name}: {figure}")


if __name__ == "__main__":
    main()
