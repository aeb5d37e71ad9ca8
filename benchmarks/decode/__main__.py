"""Decode SOURCE with nmt, CTranslate2 and transformers, on the weights of MODEL, one at a time.

The peers get the best of their threadings and batch sizes, tried with beam 4 on the first lines.
nmt runs with its defaults. Every time includes the subwords.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import click

from benchmarks.decode.systems import Threading
from benchmarks.decode.worker import Worker
from nmt_cli.evaluation.metrics import bleu_metric
from nmt_cli.text.lines import read_aligned

CORES = len(os.sched_getaffinity(0))
TOGETHER, APART = Threading(1, CORES), Threading(CORES, 1)
THREADINGS = {
    "nmt": [TOGETHER],
    "ctranslate2": [APART, TOGETHER, APART._replace(mkl=True), TOGETHER._replace(mkl=True)],
    "transformers": [TOGETHER],
}
EXPORTS = {"ctranslate2": "ctranslate2", "transformers": "huggingface"}
HYPOTHESES = (64, 128, 256, 512, 1024, 2048)  # In a batch: its sentences times the beam.
TUNING_BEAM = 4
COLUMNS = (
    "Toolkit | Precision | Beam | Sentences/s | Tokens/s | One sentence, ms: median | 95th "
    "| Start-up, s | Peak GiB | Tokens a sentence | BLEU | Setting"
)
FILE = click.Path(exists=True, path_type=Path)

Start = Callable[[Threading], Worker]


def best_for_throughput(
    start: Start, threadings: list[Threading], lines: list[str]
) -> tuple[Threading, int]:
    """The threading at a middling batch size, then that threading's batch size."""

    def seconds(threading: Threading, hypotheses: int) -> float:
        with start(threading) as worker:
            worker.translate(lines[:2], TUNING_BEAM)
            return worker.translate(lines, TUNING_BEAM, hypotheses // TUNING_BEAM).seconds

    middling = HYPOTHESES[1]
    times = {(threading, middling): seconds(threading, middling) for threading in threadings}
    best, _ = min(times, key=times.__getitem__)
    for size in HYPOTHESES:
        if size != middling and size // TUNING_BEAM * best.streams <= len(lines):
            times[best, size] = seconds(best, size)
    return min(times, key=times.__getitem__)


def latencies(start: Start, threading: Threading, lines: list[str], beam: int) -> list[float]:
    with start(threading) as worker:
        worker.translate(lines[-1:], beam)
        return [1000 * worker.translate([line], beam).seconds for line in lines]


def measure(
    system: str, start: Start, pairs: list[tuple[str, ...]], beams: list[int], sizes: dict[str, int]
) -> Iterator[list[str]]:
    sources, references = map(list, zip(*pairs, strict=True))
    threading = alone = TOGETHER
    hypotheses, setting = 0, "Its defaults"
    if system != "nmt":
        threadings = THREADINGS[system]
        threading, hypotheses = best_for_throughput(start, threadings, sources[: sizes["tuning"]])
        alone = min(threadings, key=lambda t: sum(latencies(start, t, sources[:5], TUNING_BEAM)))
        setting = f"{threading}, {hypotheses} hypotheses a batch; one sentence: {alone}"
    for beam in beams:
        with start(threading) as worker:
            worker.translate(sources[:1], beam)
            start_up = time.perf_counter() - worker.started
            answer = worker.translate(sources, beam, hypotheses // beam)
        texts, lengths = zip(*answer.translations, strict=True)
        single = latencies(start, alone, sources[: sizes["latency"]], beam)
        yield [
            str(beam),
            f"{len(texts) / answer.seconds:,.1f}",
            f"{sum(lengths) / answer.seconds:,.0f}",
            f"{statistics.median(single):.0f}",
            f"{statistics.quantiles(single, n=20, method='inclusive')[-1]:.0f}",
            f"{start_up:.2f}",
            f"{answer.peak_bytes / 2**30:.2f}",
            f"{statistics.mean(lengths):.1f}",
            f"{bleu_metric(None).corpus_score(texts, [references]).score:.2f}",
            setting,
        ]


def seconds_to_import_torch() -> float:
    """To the end of the import, as start-up is: leaving takes time too."""
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", "import os, torch; os._exit(0)"], check=True)
    return time.perf_counter() - start


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("model", type=FILE)
@click.argument("source", type=FILE)
@click.argument("reference", type=FILE)
@click.option(
    "--systems",
    default="nmt:fp32,ctranslate2:fp32,nmt:int8,ctranslate2:int8,transformers:fp32",
    help="Toolkits and precisions. nmt:int8+shortlist needs a model that has one.",
)
@click.option("--beams", default="1,4,10")
@click.option("--lines", type=click.IntRange(2), help="Of SOURCE.  [default: all]")
@click.option("--tuning-lines", "tuning", type=click.IntRange(2), default=256)
@click.option("--latency-lines", "latency", type=click.IntRange(2), default=40)
def main(
    model: Path, source: Path, reference: Path, systems: str, beams: str, lines: int, **sizes: int
) -> None:
    pairs = list(read_aligned([source, reference]))[:lines]
    widths = [int(beam) for beam in beams.split(",")]
    click.echo(f"{len(pairs):,} sentences on {CORES} cores.")
    click.echo(f"import torch takes {min(seconds_to_import_torch() for _ in range(2)):.2f} s.\n")
    click.echo(f"| {COLUMNS} |\n{'|---' * (COLUMNS.count('|') + 1)}|")
    with tempfile.TemporaryDirectory() as work:
        for system, precision in (name.split(":") for name in systems.split(",")):
            folder = Path(work, system) if system in EXPORTS else model
            if not folder.exists():
                export = ["export", "--to", EXPORTS[system], "-m", model, "-o", folder]
                subprocess.run([sys.executable, "-m", "nmt_cli", *export], check=True)
            start = partial(Worker, system, precision, folder)
            for cells in measure(system, start, pairs, widths, sizes):
                click.echo(f"| {' | '.join([system, precision, *cells])} |")


if __name__ == "__main__":
    main()
