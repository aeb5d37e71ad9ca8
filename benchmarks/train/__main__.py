"""The command line."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from benchmarks.train import report, speed
from benchmarks.train.corpus import Corpus
from benchmarks.train.process import RunError
from benchmarks.train.quality import Contest
from benchmarks.train.results import Results
from benchmarks.train.systems.eole import CANDIDATES, Eole
from benchmarks.train.systems.marian import Marian
from benchmarks.train.systems.ours import Baseline, Ours
from benchmarks.train.systems.sockeye import Sockeye
from benchmarks.train.task import System, fresh
from nmt_cli.training.plan.presets import PRESETS

FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
POSITIVE = click.FloatRange(0, min_open=True)


def several(name: str, default: str, kind: click.ParamType, text: str) -> Any:
    """Make an option that takes a list with commas."""

    def split(context: click.Context, option: click.Parameter, value: str) -> list[Any]:
        return [kind.convert(item, option, context) for item in value.split(",")]

    return click.option(name, default=default, callback=split, metavar="A,B", help=text)


@click.command(context_settings={"show_default": True})
@click.argument("corpus_folder", metavar="CORPUS", type=FOLDER)
@several("--parts", "speed,quality", click.Choice(["speed", "quality"]), "What to measure.")
@several("--systems", "nmt,eole,marian,sockeye", click.STRING, "eole:fp32 is one setting of eole.")
@several("--shapes", "tiny,base", click.Choice(list(PRESETS)), "The presets, for speed.")
@click.option("--seconds", type=POSITIVE, default=60, help="Of each measurement of speed.")
@several("--minutes", "2,5,10", POSITIVE, "The budgets, for quality.")
@several("--candidates", ",".join(CANDIDATES), click.Choice(list(CANDIDATES)), "From eole.toml.")
@several("--seeds", "1", click.IntRange(1), "For quality. eole is tuned on the first.")
@click.option("--nmt-args", default="", help="More options for nmt train.")
@click.option("--baseline", type=FOLDER, help="A checkout of nmt, as the system named baseline.")
@click.option("--langs", default="en-de")
@click.option("--valid", default="val", help="The validation set's prefix in CORPUS.")
@click.option("--test", default="test2016", help="The test set's prefix in CORPUS.")
@click.option("--vocab-size", type=int, help="[default: that of nmt preprocess]")
@click.option("--work", type=click.Path(resolve_path=True, path_type=Path), default=".bench/train")
@click.option("--keep", is_flag=True, help="Keep the earlier results that are not measured again.")
@click.option("--peers", type=FOLDER, required=True, help="The peers' virtual environment.")
def main(corpus_folder: Path, work: Path, peers: Path, **given: Any) -> None:
    """Train beside the peers on CORPUS/train.*, one run at a time."""
    python = peers / "bin/python"
    ours, eole = Ours(shlex.split(given["nmt_args"])), Eole(python)
    baseline = [Baseline(given["baseline"])] if given["baseline"] else []
    systems = select([ours, *baseline, eole, Marian(python), Sockeye(python)], given["systems"])
    preprocess = {split: corpus_folder / given[split] for split in ("valid", "test")}
    preprocess |= {"langs": given["langs"]}
    preprocess |= {"vocab-size": given["vocab_size"]} if given["vocab_size"] else {}
    corpus = Corpus(fresh(work / "corpus"), corpus_folder / "train", preprocess)
    results = Results(work / "results.json", corpus, given["keep"])

    if "speed" in given["parts"]:
        for shape in given["shapes"]:
            speed.compare(systems, corpus, shape, given["seconds"], results)
    if "quality" in given["parts"]:
        contest = Contest(corpus, results, given["seeds"], given["seconds"])
        for minutes in given["minutes"]:
            for system in systems:
                if isinstance(system, Ours):
                    contest.enter_ours(system, minutes)
            if eole in systems:
                contest.enter_eole(eole, given["candidates"], minutes)

    click.echo(report.markdown(results))
    if results.runs:
        click.echo(f"\nResults: {results.path}", err=True)
    if results.rows("quality"):
        click.echo(f"Plot: {report.plot(results, python)}", err=True)
    if results.failures:
        raise click.ClickException("\n".join(["Some runs failed.", *results.failures]))


def select(systems: Sequence[System], names: Sequence[str]) -> list[System]:
    """Return the named systems, each with its named variants, or with all of them."""
    known = [s.name for s in systems] + [f"{s.name}:{v}" for s in systems for v in s.variants]
    if unknown := [name for name in names if name not in known]:
        message = f"{unknown[0]} is not one of {', '.join(known)}."
        raise click.BadParameter(message, param_hint="--systems")
    for system in systems:
        if system.name not in names:
            system.variants = [v for v in system.variants if f"{system.name}:{v}" in names]
    return [system for system in systems if system.variants]


if __name__ == "__main__":
    try:
        main(prog_name="bench-train")
    except RunError as error:
        raise SystemExit(f"Error: {error}") from error
