import shlex
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any, TextIO

import click

from nmt_cli.cli import mining, options, streams
from nmt_cli.cli.views.display import Display, json_line
from nmt_cli.cores import available_cores
from nmt_cli.errors import NmtError
from nmt_cli.text.languages import UNNAMED, Languages
from nmt_cli.text.lines import STDIN


@click.command()
@click.argument("corpus", nargs=-1, required=True, type=options.MAYBE_PATH)
@mining.output
@mining.model
@options.langs
@options.columns
@click.option(
    "--min-score",
    type=options.Real(0, 1),
    default=0.5,
    metavar="X",
    help="Keep the pairs that score at least this.",
)
@options.shard
@options.output_format
@options.encoding
@options.device
@options.precision
@options.threads
def clean(
    corpus: tuple[str, ...],
    output: Path | None,
    model: Path | None,
    langs: Languages | None,
    columns: tuple[str, ...],
    min_score: float,
    shard: tuple[int, int],
    output_format: str,
    encoding: str,
    **hardware: Any,
) -> None:
    """Score each pair of a CORPUS from 0 to 1, and keep those that are translations.

    A CORPUS is as for nmt preprocess. With -o NAME.tsv, the other pairs and their reasons go to
    NAME.dropped.jsonl. --format jsonl prints each pair's score and reasons.
    """
    options.import_numpy()
    from nmt_cli.cli.views.mining import describe_cleaning
    from nmt_cli.corpus.locate import locate
    from nmt_cli.corpus.reading.base import ReadOptions
    from nmt_cli.corpus.reading.bilingual import read_pairs
    from nmt_cli.corpus.writing import Row, format_of
    from nmt_cli.mining.cleaning import Cleaning, judge
    from nmt_cli.mining.summary import Summary
    from nmt_cli.store import writer

    output = None if output == STDIN else output
    corpora = locate(corpus, (), (), ReadOptions(langs, UNNAMED, columns, encoding))
    (located, *others), summary = corpora.train, Summary()
    if others:
        raise NmtError(
            "nmt clean takes one corpus: two line-aligned files, or one with both sides."
        )
    languages = located.languages
    dropped_path = _dropped_path(output, format_of(output, languages))
    for path in output, dropped_path:
        streams.check_output(path, corpora.paths())
    settings = Cleaning(
        languages,
        mining.load_model(model, languages, **hardware),
        min_score,
        shard,
        workers=hardware["threads"] or available_cores(),
        scratch=dropped_path and dropped_path.parent,
    )
    pairs = read_pairs(located.corpus, encoding)

    def kept(dropped: TextIO | None) -> Iterator[Row]:
        for verdict in judge(pairs, settings, display):
            summary.add(verdict)
            if output_format == "jsonl":
                print(json_line(verdict._asdict()))
            if verdict.keep:
                yield Row(verdict.source, verdict.target)
            elif dropped:
                print(json_line(verdict._asdict()), file=dropped)
        if shard[0] == 1 and not any(summary.kept + summary.dropped):
            raise NmtError(f"There are no pairs in {' and '.join(corpus)}.")

    is_printing = output_format == "jsonl" or not output
    dropping = writer.text_file(dropped_path, Path.unlink) if dropped_path else nullcontext()
    with Display(bars=not (is_printing and sys.stdout.isatty())) as display, dropping as dropped:
        for warning in corpora.warnings:
            display.warn(warning)
        if output or output_format == "text":
            mining.write_pairs(kept(dropped), languages, output, display)
        else:
            deque(kept(None), maxlen=0)
    for line in describe_cleaning(summary, min_score, display.console.width):
        display.note(line)
    if dropped_path:
        named = [] if languages == UNNAMED else ["--langs", str(languages)]
        following = shlex.join(["nmt", "preprocess", str(output), *named])
        display.note(f"Wrote {output}, and the dropped pairs to {dropped_path}. Next: {following}")


def _dropped_path(output: Path | None, suffix: str) -> Path | None:
    """Return clean.dropped.jsonl.gz for clean.tsv.gz, and None for a pipe."""
    if not output or (at := output.name.lower().rfind(suffix)) < 0:
        return None
    return output.with_name(f"{output.name[:at]}.dropped.jsonl{output.name[at + len(suffix) :]}")
