"""Decode SOURCE with nmt and with CTranslate2, on the weights of MODEL, one at a time.

CTranslate2 gets the best of its threadings, libraries and batch sizes, and nmt has its defaults.
Every time includes the subwords, and is the best of several runs. nmt's come first and last.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import click

from benchmarks.decode.limits import Load, machine_rates
from benchmarks.decode.worker import Answer, Worker
from nmt_cli.corpus.reading.monolingual import read_blocks
from nmt_cli.evaluation.metrics import bleu_metric
from nmt_cli.store import checkpoint

COLUMNS = [
    *("Case", "nmt", "CTranslate2", "Ratio", "BLEU", "Peak MiB"),
    *("Share of the arithmetic, and of the memory's rate", "CTranslate2's setting"),
]
CORES = len(os.sched_getaffinity(0))
NMT = [sys.executable, "-m", "nmt_cli"]
FILE = click.Path(exists=True, path_type=Path)
AVX2 = {
    "NMT_ENGINE": "avx2",
    "CT2_FORCE_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
}


class Case(NamedTuple):
    beam: int = 4
    precision: str = "int8"
    alone: bool = False  # One sentence at a time.
    avx2: bool = False


CASES = {
    "greedy": Case(1),
    "beam-4": Case(),
    "beam-10": Case(10),
    "one-greedy": Case(1, alone=True),
    "one-beam-4": Case(alone=True),
    "avx2": Case(avx2=True),
    "fp32": Case(precision="fp32"),
}


class Setting(NamedTuple):
    """CTranslate2's."""

    streams: int = CORES
    mkl: bool = False  # It uses MKL only on Intel's CPUs, unless it is told to.
    hypotheses: int = 32  # In a batch: its sentences times the beam.

    def environment(self) -> dict[str, str]:
        return {"CT2_USE_MKL": "1", "CT2_PACKED_GEMM": "1"} if self.mkl else {}

    def __str__(self) -> str:
        threads = f"{self.streams} x {CORES // self.streams} threads"
        return f"{threads}, {'MKL, ' * self.mkl}{self.hypotheses} hypotheses"


class Contest:
    def __init__(self, model: Path, work: Path) -> None:
        self.model, self.config = model, checkpoint.load_config(model)
        self.subwords = checkpoint.subwords_of(model, self.config)
        self.prefix = " ".join(self.subwords.direction(None, self.config.languages).source_prefix)
        self.work, self.exported = work, cache(self._export)
        self.settings: dict[tuple[str, bool], Setting] = {}

    def ours(self, case: Case, lines: list[str]) -> Answer:
        settings = {"folder": self.model, "precision": case.precision}
        with Worker("nmt", AVX2 if case.avx2 else {}, **settings) as worker:
            return _run(worker, case, lines)

    def theirs(self, case: Case, lines: list[str], setting: Setting) -> Answer:
        threading = {"streams": setting.streams, "threads": CORES // setting.streams}
        environment = setting.environment() | (AVX2 if case.avx2 else {})
        folder = self.exported(case.precision)
        with Worker("peer", environment, folder=folder, prefix=self.prefix, **threading) as worker:
            batch = max(1, setting.hypotheses // case.beam)
            return _run(worker, case, lines, batch=batch)

    def race(self, case: Case, lines: list[str], repeats: int) -> tuple[Answer, Answer, Setting]:
        """From the last case's best setting, change one thing at a time while that is faster."""
        ours = [self.ours(case, lines) for _ in range(repeats)]
        theirs = cache(lambda s: min(self.theirs(case, lines, s) for _ in range(repeats)))
        is_new = (kind := (case.precision, case.alone)) not in self.settings

        def neighbours(setting: Setting) -> Iterator[Setting]:
            for size in () if case.alone else (setting.hypotheses // 2, setting.hypotheses * 2):
                if case.beam <= size <= case.beam * len(lines):
                    yield setting._replace(hypotheses=size)
            if is_new:
                yield setting._replace(mkl=not setting.mkl)
                yield setting._replace(streams=CORES // setting.streams)

        best = self.settings.get(kind, Setting())
        while better := next((s for s in neighbours(best) if theirs(s) < theirs(best)), None):
            best = better
        self.settings[kind] = best
        ours += [self.ours(case, lines) for _ in range(repeats)]
        return min(ours), theirs(best), best

    def first_lines(self, line: str) -> list[float]:
        """The seconds from each one's command to its first line: ours, then its best."""
        ours = [*NMT, "translate", "-m", self.model, "--beam", "4"]
        script = Path(__file__).with_name("peer.py")
        theirs = [sys.executable, script, self.exported("int8"), self.prefix]
        runs = [(ours, {}), (theirs, {}), (theirs, Setting(mkl=True).environment())]
        times = [[_first_line(*run, line) for run in runs] for _ in range(7)]
        best = [min(column) for column in zip(*times, strict=True)]
        return [best[0], min(best[1:])]

    def _export(self, precision: str) -> Path:
        folder = self.work / precision
        options = ["--to", "ctranslate2", "--precision", precision, "-m", self.model, "-o", folder]
        subprocess.run([*NMT, "export", *options], check=True, stderr=subprocess.DEVNULL)
        return folder


def _run(worker: Worker, case: Case, lines: list[str], **options: object) -> Answer:
    worker.translate([lines[:2]], case.beam, **options)  # It loads, and warms up.
    calls = [[line] for line in lines] if case.alone else [lines]
    return worker.translate(calls, case.beam, **options)


def _first_line(command: list[object], environment: dict[str, str], line: str) -> float:
    start, pipes = time.perf_counter(), dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    # Neither toolkit uses numpy's threads.
    environment = os.environ | environment | {"PYTHONUNBUFFERED": "1", "OPENBLAS_NUM_THREADS": "1"}
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL, **pipes) as process:
        with process.stdin:
            process.stdin.write(f"{line}\n".encode())
        if not process.stdout.readline():
            raise SystemExit(f"This printed nothing: {command}")
        return time.perf_counter() - start


def _shares(answer: Answer, rates: Load) -> str:
    shares = (used / answer.seconds / rate for used, rate in zip(answer.load, rates, strict=True))
    return ", ".join(f"{share:.0%}" for share in shares)


def _sample(path: Path, count: int | None) -> list[str]:
    """Spread evenly over the file."""
    lines = [line for block in read_blocks(path, "utf-8") for line in block]
    return lines[:: max(1, len(lines) // (count or len(lines)))][:count]


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("model", type=FILE)
@click.argument("source", type=FILE)
@click.argument("reference", type=FILE)
@click.option("--cases", default=",".join([*CASES, "start-up"]))
@click.option("--lines", type=click.IntRange(2), help="Of SOURCE.  [default: all]")
@click.option("--latency-lines", type=click.IntRange(2), default=40)
@click.option("--repeats", type=click.IntRange(1), default=2)
def main(model: Path, source: Path, reference: Path, cases: str, **counts: int) -> None:
    rates = machine_rates()
    click.echo(
        f"{CORES} cores: {rates.operations / 1e9:,.0f} GOP/s in 8-bit products, and "
        f"{rates.weight_bytes / 1e9:.0f} GB/s from memory. The shares of those are nmt's.\n"
    )
    click.echo(f"| {' | '.join(COLUMNS)} |")
    click.echo("|---" * len(COLUMNS) + "|")
    with tempfile.TemporaryDirectory() as work:
        contest = Contest(model, Path(work))
        for name in cases.split(","):
            if name == "start-up":
                ours, theirs = contest.first_lines(_sample(source, 1)[0])
                click.echo(
                    f"| {name} | {ours:.2f} s | {theirs:.2f} s | {ours / theirs:.2f} | | | | |"
                )
                continue
            case = CASES[name]
            count = counts["latency_lines" if case.alone else "lines"]
            lines, references = _sample(source, count), _sample(reference, count)
            *both, setting = contest.race(case, lines, counts["repeats"])
            scores = (bleu_metric(None).corpus_score(a.translations, [references]) for a in both)
            cells = [
                *(f"{len(lines) / answer.seconds:,.1f}/s" for answer in both),
                f"{both[1].seconds / both[0].seconds:.2f}",
                ", ".join(f"{score.score:.2f}" for score in scores),
                ", ".join(f"{answer.peak_bytes >> 20}" for answer in both),
                _shares(both[0], rates) if case.precision == "int8" else "",
            ]
            click.echo(f"| {name} | {' | '.join(cells)} | {setting} |")


if __name__ == "__main__":
    main()
