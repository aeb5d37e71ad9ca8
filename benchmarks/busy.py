"""Measure training and translating on an idle machine, and beside other busy processes.

The busy processes are loops in Python, one for every two cores unless --busy says otherwise.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from statistics import harmonic_mean, median

import click

from nmt_cli.cores import available_cores

NMT = [sys.executable, "-m", "nmt_cli"]


@contextmanager
def running(command: list[str], count: int = 1) -> Iterator[list[subprocess.Popen[bytes]]]:
    with ExitStack() as stack:
        processes = []
        for _ in range(count):
            processes.append(stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE)))
            stack.callback(processes[-1].kill)
        yield processes


def training_speed(data: Path, preset: str, reports: int) -> float:
    """Target tokens a second, over `reports` of the run's own after the first, which warms up."""
    with tempfile.TemporaryDirectory() as temporary:
        model = Path(temporary, "model")
        options = ["--data", data, "--model", model, "--preset", preset, "--device", "cpu"]
        log, speeds = model / "metrics.jsonl", []
        with running([*NMT, "train", *map(str, options), "--max-steps", "100000"]) as (process,):
            while len(speeds) <= reports:
                if process.poll() is not None:
                    raise click.ClickException(process.communicate()[1].decode())
                time.sleep(0.5)
                rows = map(json.loads, log.read_bytes().split(b"\n")[:-1] if log.exists() else [])
                speeds = [row["tokens_per_second"] for row in rows if "tokens_per_second" in row]
    return harmonic_mean(speeds[1:])


def translating_speed(model: Path, text: Path) -> float:
    """Lines a second, over the whole command."""
    start = time.perf_counter()
    command = [*NMT, "translate", str(text), "--model", str(model), "--device", "cpu"]
    result = subprocess.run(command, capture_output=True)
    if result.returncode:
        raise click.ClickException(result.stderr.decode())
    return result.stdout.count(b"\n") / (time.perf_counter() - start)


def compare(task: str, unit: str, speed: Callable[[], float], busy: int, repeats: int) -> None:
    idle, loaded = [], []
    for _ in range(repeats):
        idle.append(speed())
        with running([sys.executable, "-c", "while True: pass"], busy):
            loaded.append(speed())
    click.echo(
        f"{task}: {median(idle):,.0f} {unit} idle, {median(loaded):,.0f} beside {busy} busy, "
        f"ratio {median(loaded) / median(idle):.2f}"
    )


@click.command(help=__doc__)
@click.option("--data", type=Path, help="A data folder to train on.")
@click.option("--preset", default="tiny")
@click.option("--reports", default=3, help="Progress reports, five seconds each, in a run.")
@click.option("--translate", type=(Path, Path), metavar="MODEL TEXT")
@click.option("--busy", default=max(1, available_cores() // 2))
@click.option("--repeats", default=3, help="The median is reported.")
def main(
    data: Path | None,
    preset: str,
    reports: int,
    translate: tuple[Path, Path] | None,
    busy: int,
    repeats: int,
) -> None:
    if not (data or translate):
        raise click.UsageError("Give --data, --translate or both.")
    if data:
        compare("train", "tokens/s", partial(training_speed, data, preset, reports), busy, repeats)
    if translate:
        compare("translate", "lines/s", partial(translating_speed, *translate), busy, repeats)


if __name__ == "__main__":
    main()
