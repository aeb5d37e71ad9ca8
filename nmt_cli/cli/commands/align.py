from pathlib import Path
from typing import Any

import click

from nmt_cli.cli import mining, options, streams
from nmt_cli.cli.views.display import Display, json_line
from nmt_cli.text.languages import Languages

_NAMED_FILES = 5  # A warning names this many of the files that have no partner.


@click.command()
@click.argument("source", type=options.PATH)
@click.argument("target", type=options.PATH)
@mining.output
@mining.model
@options.langs
@click.option("--lines", is_flag=True, help="Take each line of a text file as one sentence.")
@click.option(
    "--column", "columns", multiple=True, metavar="NAME", help="A table's column of text."
)
@click.option(
    "--min-score",
    type=options.Real(0, 1),
    default=0,
    metavar="X",
    help="Write only the pairs that score at least this.",
)
@options.output_format
@options.encoding
@options.device
@options.precision
@options.threads
def align(
    source: Path,
    target: Path,
    output: Path | None,
    model: Path | None,
    langs: Languages | None,
    lines: bool,
    columns: tuple[str, ...],
    min_score: float,
    output_format: str,
    encoding: str,
    **hardware: Any,
) -> None:
    """Pair the sentences of a document and of its translation, or those of two folders.

    They may be in any format that nmt document reads. Each pair gets a score from 0 to 1.
    --format jsonl also prints the sentences that have no partner.
    """
    options.import_numpy()
    from nmt_cli.cli.views.mining import describe_alignment
    from nmt_cli.corpus.writing import Row, format_of
    from nmt_cli.documents.aligning import Reading, align_files
    from nmt_cli.documents.counterparts import find_counterparts, languages_of

    languages = langs or languages_of(source, target)
    format_of(output, languages)  # A name that will not do is refused before any work.
    reading = Reading(languages, encoding, lines, columns)
    found = find_counterparts(source, target, languages, reading.takes)
    streams.check_output(output, [*found.alone, *(path for pair in found.pairs for path in pair)])
    loaded = mining.load_model(model, languages, **hardware)
    with Display() as display:
        if found.alone:
            names = ", ".join(map(str, found.alone[:_NAMED_FILES]))
            more = len(found.alone) - _NAMED_FILES
            names += f" and {more:,} more" if more > 0 else ""
            display.warn(f"The other folder has no file of the same name for {names}.")
        groups = align_files(found.pairs, reading, loaded, display)
        rows = [
            Row(g.source, g.target, g.score) for g in groups if g.is_pair and g.score >= min_score
        ]
    if output or output_format == "text":
        mining.write_pairs(rows, languages, output, display)
    if output_format == "jsonl":
        hidden = () if lines else ("source_lines", "target_lines")
        for group in groups:
            print(json_line({k: v for k, v in group._asdict().items() if k not in hidden}))
    for line in describe_alignment(groups):
        display.note(line)
    if output:
        display.note(f"Wrote {len(rows):,} pairs to {output}.")
