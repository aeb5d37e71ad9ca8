import math
import sys
from collections.abc import Iterator
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any

import click

from nmt_cli.cli import options, streams
from nmt_cli.cli.views.display import Display, json_line
from nmt_cli.cli.views.score import LEGEND, TokenView
from nmt_cli.corpus.reading.monolingual import count_lines, read_pairs
from nmt_cli.errors import LineError, NmtError
from nmt_cli.text.lines import name_of
from nmt_cli.translation.results import Score

_PAIRS_AT_A_TIME = 2000


@click.command()
@click.argument("source", type=options.PATH)
@click.argument("target", type=options.PATH)
@options.models
@options.direction
@options.length_norm
@options.alpha
@click.option("--per-token", is_flag=True, help="Add each token and its log-probability.")
@click.option("--summary", is_flag=True, help="Print only the cross-entropy and perplexity.")
@options.output_format
@options.encoding
@options.device
@options.precision
@options.threads
def score(
    source: Path,
    target: Path,
    length_norm: str,
    alpha: float | None,
    per_token: bool,
    summary: bool,
    output_format: str,
    encoding: str,
    **model: Any,
) -> None:
    """Print the model's log-probability of each line of TARGET, given that line of SOURCE.

    The columns are the log-probability, the length in tokens and the length-normalised score.
    """
    if per_token and summary:
        if options.typed("per_token") == options.typed("summary"):
            raise NmtError("--summary prints no pairs, so it cannot go with --per-token.")
        summary = options.typed("summary")
    streams.check_output(None, [source, target])
    pairs = read_pairs(source, target, encoding)
    translator = options.load_translator(**model)

    def scores(display: Display) -> Iterator[Score]:
        total, done = count_lines(source), 0
        while block := list(islice(pairs, _PAIRS_AT_A_TIME)):
            display.progress("Scoring", done, total, "pairs")
            lines, sources, targets = zip(*block, strict=True)
            try:
                yield from translator.score(sources, targets, length_norm=length_norm, alpha=alpha)
            except LineError as error:
                where = f"{name_of(source)} and {name_of(target)}, line {lines[error.index]}"
                raise NmtError(f"{where}: {error.cause}") from error
            done += len(block)

    with Display(bars=summary or not sys.stdout.isatty()) as display:
        streams.warn_of_unused_input(display, source=source, target=target)
        if not summary:
            tokens = TokenView() if per_token else None
            if tokens and tokens.coloured and output_format == "text":
                click.echo(LEGEND, err=True)
            for result in scores(display):
                click.echo(_render(result, tokens, output_format), color=True)
            return
        figures = _summarize(scores(display))
    if output_format == "jsonl":
        click.echo(json_line(figures))
    else:
        click.echo(
            "{pairs:,} pairs, {length:,} tokens: cross-entropy {cross_entropy:.4f} nats a token, "
            "perplexity {perplexity:.2f}".format(**figures)
        )


def _render(result: Score, tokens: TokenView | None, output_format: str) -> str:
    if output_format == "jsonl":
        totals = {"logprob": result.logprob, "length": result.length, "score": result.score}
        return json_line(asdict(result) if tokens else totals)
    line = f"{result.logprob:.4f}\t{result.length}\t{result.score:.4f}"
    return f"{line}\t{tokens.render(result)}" if tokens else line


def _summarize(scores: Iterator[Score]) -> dict[str, float]:
    pairs, length, logprob = 0, 0, 0.0
    for result in scores:
        pairs, length, logprob = pairs + 1, length + result.length, logprob + result.logprob
    if not pairs:
        raise NmtError("There are no pairs to summarise: both files are empty.")
    return {
        "pairs": pairs,
        "length": length,
        "logprob": logprob,
        "cross_entropy": -logprob / length,
        "perplexity": math.exp(min(-logprob / length, 700)),  # A larger power overflows.
    }
