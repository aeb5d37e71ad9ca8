import sys
from contextlib import closing, nullcontext
from pathlib import Path

import click

from nmt_cli.cli import options
from nmt_cli.cli.commands.serve import read_keys
from nmt_cli.cli.views.display import Display
from nmt_cli.errors import NmtError, option
from nmt_cli.text.languages import Languages, likeness


@click.command()
@click.option("--store", type=options.FOLDER, required=True, metavar="DIR", help="As for serve.")
@options.langs_option(help="The direction.  [default: the store's only one]")
@click.option(
    "--api-key-file",
    type=options.PATH,
    metavar="FILE",
    help="Export only the corrections of the keys in this file.  [default: everyone's]",
)
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    metavar="CORPUS",
    help="A .tsv, .jsonl or .tmx file.  [default: TSV on standard output]",
)
def corrections(
    store: Path, langs: Languages | None, api_key_file: Path | None, output: Path | None
) -> None:
    """Export the corrections in a server's store as a corpus, oldest first.

    The server may be running. nmt preprocess and --memory take the corpus.
    """
    from nmt_cli.corpus.writing import Row, format_of, lines_of
    from nmt_cli.server.service.store import FILE, Store, digest
    from nmt_cli.store import writer

    if not (store / FILE).is_file():
        raise NmtError(f"{store} has no {FILE}. Name the folder that nmt serve has as --store.")
    owners: list[str | None] = [*map(digest, read_keys(api_key_file))] if api_key_file else [None]
    with closing(Store(store)) as stored:
        direction = _choose(stored.corrected_directions(), langs)
        found = {each for owner in owners for each in stored.corrections(owner, direction)}
    suffix = format_of(output, direction)
    pairs = [Row(each.source, each.target) for each in sorted(found)]
    header = [Row(*direction)] if suffix == ".tsv" else []
    with writer.text_file(output, Path.unlink) if output else nullcontext(sys.stdout) as file:
        file.writelines(lines_of(header + pairs, direction, suffix))
    Display(bars=False).note(f"Corrections for {direction}: {len(pairs):,}")


def _choose(directions: list[Languages], wanted: Languages | None) -> Languages:
    if wanted in directions:
        return wanted
    fitting = [each for each in directions if not wanted or all(map(likeness, each, wanted))]
    if len(fitting) == 1:
        return fitting[0]
    if not directions:
        raise NmtError("The store has no corrections yet.")
    listed = ", ".join(map(str, directions))
    raise NmtError(f"The store has corrections for {listed}. Name one with {option('langs')}.")
