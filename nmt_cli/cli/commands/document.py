import time
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nmt_cli.cli import options, routes, translating
from nmt_cli.cli.views.display import Display
from nmt_cli.cli.views.documents import describe_check, describe_report
from nmt_cli.text.languages import parse_directions
from nmt_cli.translation.options import compile_patterns

if TYPE_CHECKING:
    from nmt_cli.routing.router import Router
    from nmt_cli.translation.translator import Translator


@click.command()
@click.argument("file", nargs=-1, required=True, type=options.PATH)
@click.option(
    "-o",
    "--output",
    type=options.MAYBE_PATH,
    required=True,
    metavar="FILE_OR_FOLDER",
    help="A name with no suffix is a folder. {lang} stands for the target language.",
)
@options.routed_models
@click.option(
    "--langs",
    multiple=True,
    metavar="SRC-TGT",
    help="Such as en-de, auto-de to detect the source, or en-de,en-fr.  [default: the model's]",
)
@translating.memory
@click.option(
    "--review",
    type=options.MAYBE_PATH,
    metavar="FILE",
    help="List the segments to check in a .html file, or in a .csv file that takes corrections.",
)
@click.option(
    "--column",
    multiple=True,
    metavar="NAME",
    help="Translate this column of a table or workbook, by title or number. Repeatable.",
)
@click.option("--check", is_flag=True, help="Write nothing. List what is stale, and then exit 1.")
@click.option(
    "--force", is_flag=True, help="Translate afresh, and replace files that nmt did not write."
)
@translating.text
@translating.search
@options.encoding
@translating.hardware
def document(
    file: tuple[Path, ...],
    output: str,
    langs: Sequence[str],
    memory: Sequence[str],
    review: str | None,
    column: Sequence[str],
    check: bool,
    force: bool,
    glossary: str | None,
    columns: str | None,
    protect: Sequence[str],
    raw: bool,
    encoding: str,
    **given: Any,
) -> None:
    """Translate each FILE, or each document in a folder, and keep its format.

    A later run translates only what has changed, and keeps what people have corrected.

    \b
    Text:        Markdown, MDX, HTML, EPUB, plain text
    Office:      .docx, .pptx, .xlsx, .odt, .odp, .ods
    Tables:      CSV, TSV
    Subtitles:   SRT, WebVTT
    Catalogues:  PO, XLIFF, JSON, ARB, YAML, .properties, .resx, Qt .ts,
                 Android strings.xml, .strings, .stringsdict, .xcstrings
    """
    from nmt_cli.documents.job import update
    from nmt_cli.documents.settings import Model, Settings
    from nmt_cli.store.identity import identify

    @cache
    def load() -> "Translator | Router":
        return routes.load(directions=directions, reporter=display, **given)

    directions = list(dict.fromkeys(each for text in langs for each in parse_directions(text)))
    compile_patterns(protect)
    settings = Settings(
        sources=file,
        output=output,
        memories=memory,
        glossary=glossary,
        columns=columns.split(",") if columns else (),
        table_columns=tuple(column),
        review=review,
        encoding=encoding,
        force=force,
        check=check,
        keywords=translating.take_search(given) | {"protect": protect, "raw": raw},
    )
    start = time.monotonic()
    with Display() as display:
        report = update(settings, directions, Model(load, identify(given["model"])), display)
    if check:
        for line in describe_check(report):
            click.echo(line)
    for line, style in describe_report(report, check, time.monotonic() - start):
        display.say(line, style)
    if report.failed or report.stale:
        raise click.exceptions.Exit(1)
