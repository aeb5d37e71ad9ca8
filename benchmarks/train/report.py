"""The results as Markdown tables and a plot."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import mean
from typing import Any

from benchmarks.train.process import Command
from benchmarks.train.quality import BEAM, best_runs
from benchmarks.train.results import Results, Row
from benchmarks.train.systems.ours import Baseline, Ours
from benchmarks.train.task import SCRIPTS

TOLERANCE = 0.05  # A run whose wall time misses its budget by more is pointed out.


def markdown(results: Results) -> str:
    machine, corpus = results.machine, results.corpus
    sections = [
        f"{machine['cpu']}, {machine['cores']} cores, {machine['gflops']:.0f} GFLOP/s in "
        f"{machine['precision']} matrix products. {corpus['pairs']['train']:,} pairs of "
        f"{corpus['languages']}, {corpus['vocabulary']:,} vocabulary tokens."
    ]
    if rows := results.rows("speed"):
        sections.append(_table(_speed(rows)))
    if rows := results.rows("quality"):
        sections.append(_table(_quality(rows)))
    return "\n\n".join(sections)


def plot(results: Results, python: Path) -> Path:
    """Plot each system's best candidate, at the wall time that it really took."""
    curves = defaultdict(list)
    for (_, system), rows in sorted(_grouped(results.rows("quality"), "minutes", "system").items()):
        best = best_runs(rows)
        curves[system].append((_mean(best, "seconds") / 60, [row["test_bleu"] for row in best]))
    path = results.path.with_name("quality.svg")
    label = f"Test BLEU (cased, beam {BEAM})"
    words = [python, SCRIPTS / "plot.py", json.dumps(curves), label, path]
    Command(words, path.with_name("plot.log")).run()
    return path


def _speed(rows: Sequence[Row]) -> Iterable[dict[str, str]]:
    for (shape,), runs in _grouped(rows, "shape").items():
        runs.sort(key=lambda row: -row["tokens_per_second"])
        peers = (row for row in runs if row["system"] not in (Ours.name, Baseline.name))
        peer = next(peers, None)
        before = {row["variant"]: row for row in runs if row["system"] == Baseline.name}
        for row in runs:
            yield {
                "Shape": shape,
                "System": row["system"],
                "Setting": row["variant"],
                "Target tokens a second": f"{row['tokens_per_second']:,.0f}",
                "Against the fastest peer": _ratio(row, peer),
                "Against the baseline": _ratio(row, before.get(row["variant"])),
                "Share of the product rate": f"{row['share']:.0%}" if "share" in row else "",
                "Tokens an update": f"{row['tokens_per_update']:,.0f}",
                "Peak GiB": f"{row['peak_bytes'] / 2**30:.2f}",
            }


def _ratio(row: Row, other: Row | None) -> str:
    return f"{row['tokens_per_second'] / other['tokens_per_second']:.2f}" if other else ""


def _quality(rows: Sequence[Row]) -> Iterable[dict[str, str]]:
    for (minutes, system), tried in sorted(_grouped(rows, "minutes", "system").items()):
        best = best_runs(tried)
        for (candidate,), runs in _grouped(tried, "candidate").items():
            taken, scores = _mean(runs, "seconds") / 60, [row["test_bleu"] for row in runs]
            missed = " (off budget)" if abs(taken / minutes - 1) > TOLERANCE else ""
            spread = f" ({min(scores):.1f} to {max(scores):.1f})" if len(runs) > 1 else ""
            yield {
                "Minutes": f"{minutes:g}",
                "System": system,
                "Setting": candidate,
                "Minutes taken": f"{taken:.2f}{missed}",
                "Updates": f"{_mean(runs, 'updates'):,.0f}",
                "Tokens an update": f"{_mean(runs, 'tokens') / _mean(runs, 'updates'):,.0f}",
                "Validation BLEU": f"{_mean(runs, 'valid_bleu'):.1f}",
                # The test set has no say in the choice, so the others' scores are not shown.
                "Test BLEU": f"**{mean(scores):.1f}**{spread}" if runs == best else "",
            }


def _table(rows: Iterable[dict[str, str]]) -> str:
    rows = list(rows)
    lines = [rows[0].keys(), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _grouped(rows: Iterable[Row], *keys: str) -> dict[tuple[Any, ...], list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[key] for key in keys)].append(row)
    return groups


def _mean(rows: Iterable[Row], key: str) -> float:
    return mean(row[key] for row in rows)
