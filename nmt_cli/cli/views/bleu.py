"""Shows one system's scores, a table that compares several, or each line's scores."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from statistics import fmean

import click
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from nmt_cli.cli.views.display import json_line, one_line
from nmt_cli.evaluation.metrics import Evaluation, Statistics, metric_titles
from nmt_cli.evaluation.significance import RESAMPLES, SIGNIFICANT, Comparison, Estimate

PAPER_NOTE = "Tokenised BLEU as Vaswani et al. counted it: not comparable with sacreBLEU."


def show(
    names: Sequence[str], result: Evaluation | Comparison, output_format: str, paper: bool
) -> None:
    if output_format == "jsonl":
        for name, fields in zip(names, _json_objects(result), strict=True):
            _print_json({"system": name, **fields}, paper)
        return
    if isinstance(result, Comparison):
        _print_comparison(names, result)
    else:
        for metric, title in metric_titles(result.signatures).items():
            click.echo(f"{title} {getattr(result, metric):.2f}  {result.signatures[metric]}")
        click.echo(result.details)
    if paper:
        click.echo(PAPER_NOTE)


def show_directions(
    name: str, results: Mapping[str, Evaluation], output_format: str, paper: bool
) -> None:
    """Show a table of one system's scores in several directions."""
    first, *_ = results.values()
    if output_format == "jsonl":
        for direction, result in results.items():
            fields = next(_json_objects(result)) | {"length_ratio": result.length_ratio}
            _print_json({"system": name, "langs": direction, **fields}, paper)
        return
    titles = metric_titles(first.signatures)
    rows = {key: (r.bleu, r.chrf, r.length_ratio) for key, r in results.items()}
    bleu, chrf, ratio = map(fmean, zip(*rows.values(), strict=True))
    width = max(map(len, [*rows, "Direction"]))
    click.echo(f"{'Direction':<{width}}{'BLEU':>8}{titles['chrf']:>8}  Length ratio")
    for direction, row in (rows | {"Mean": (bleu, chrf, ratio)}).items():
        click.echo(f"{direction:<{width}}" + "{:8.2f}{:8.2f}{:14.2f}".format(*row))
    for metric, title in titles.items():
        for signature in dict.fromkeys(result.signatures[metric] for result in results.values()):
            click.echo(f"{title}  {signature}")
    if paper:
        click.echo(PAPER_NOTE)


def show_lines(
    names: Sequence[str], statistics: Statistics, output_format: str, paper: bool
) -> None:
    """Print a row for each line and system."""
    bleu = [statistics.line_scores("bleu", system) for system in range(len(names))]
    chrf = [statistics.line_scores("chrf", system) for system in range(len(names))]
    for line in range(len(bleu[0])):
        for system, name in enumerate(names):
            scores = {"bleu": bleu[system][line], "chrf": chrf[system][line]}
            if output_format == "jsonl":
                _print_json({"line": line + 1, "system": name, **scores}, paper)
            else:
                figures = (f"{score:.4f}" for score in scores.values())
                click.echo("\t".join([str(line + 1), one_line(name), *figures]))


def _json_objects(result: Evaluation | Comparison) -> Iterator[dict[str, object]]:
    if isinstance(result, Evaluation):
        yield {"bleu": result.bleu, "chrf": result.chrf, "signatures": result.signatures}
        return
    for system in result.systems:
        estimates = {metric: asdict(estimate) for metric, estimate in system.items()}
        scores = {metric: figures.pop("score") for metric, figures in estimates.items()}
        test = {"resamples": RESAMPLES, "seed": result.seed, **estimates}
        yield {**scores, "signatures": result.signatures, "bootstrap": test}


def _print_json(fields: dict[str, object], paper: bool) -> None:
    click.echo(json_line(fields | {"note": PAPER_NOTE} if paper else fields))


def _print_comparison(names: Sequence[str], result: Comparison) -> None:
    titles = metric_titles(result.signatures)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column("System", overflow="fold")
    for title in titles.values():
        table.add_column(f"{title} ± 95% CI", justify="right", no_wrap=True)
        table.add_column("p", justify="right", no_wrap=True)
    baseline = result.systems[0]
    for name, system in zip(names, result.systems, strict=True):
        cells = (cell for metric in titles for cell in _cells(system[metric], baseline[metric]))
        table.add_row(Text(one_line(name)), *cells)
    # In a file, a system stays on one line however long its name is.
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)
    click.echo(f"\n* differs from the baseline at p < {SIGNIFICANT}")
    click.echo(f"Test  paired bootstrap, {RESAMPLES:,} resamples, seed {result.seed}")
    for metric, title in titles.items():
        click.echo(f"{title}  {result.signatures[metric]}")


def _cells(estimate: Estimate, baseline: Estimate) -> tuple[Text, Text]:
    score = f"{estimate.score:.2f} ± {estimate.ci:.2f}"
    if estimate.p_value is None:
        return Text(score), Text("baseline", "dim")
    if estimate.p_value >= SIGNIFICANT:
        return Text(score), Text(f"{estimate.p_value:.4f}")
    style = "green" if estimate.score > baseline.score else "red"
    return Text(score, style), Text(f"* {estimate.p_value:.4f}", style)
