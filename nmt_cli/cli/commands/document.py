import time
from pathlib import Path
from typing import Any

import click

from nmt_cli.cli import options, translating
from nmt_cli.cli.views.display import Display
from nmt_cli.cli.views.documents import describe_report


@click.command()
@click.argument("file", nargs=-1, required=True, type=options.PATH)
@click.option(
    "-o",
    "--output",
    type=options.MAYBE_PATH,
    required=True,
    metavar="FILE_OR_FOLDER",
    help="A name with no suffix is a folder.",
)
@options.models
@options.direction
@click.option(
    "--memory",
    type=options.MAYBE_PATH,
    metavar="FILE",
    help="Any corpus, such as a TMX file. Its exact matches are used as they are.",
)
@click.option(
    "--review",
    type=options.MAYBE_PATH,
    metavar="FILE",
    help="List the segments to check, worst first, in a .csv or .html file.",
)
@translating.text
@translating.search
@options.encoding
@translating.hardware
def document(
    file: tuple[Path, ...],
    output: str,
    memory: str | None,
    review: str | None,
    encoding: str,
    **given: Any,
) -> None:
    """Translate each FILE, or each document in a folder, and keep its format.

    A document is PO or POT, XLIFF, JSON, SRT or WebVTT, Markdown, HTML, Word or plain text.
    """
    from nmt_cli.documents import files
    from nmt_cli.documents.job import translate_document

    files.plan(file, output, review, [given["glossary"], memory])  # Before the model is loaded.
    keywords, text_keywords = translating.take_search(given), translating.take_text(given)
    with Display() as display:
        translator = options.load_translator(**given)
        keywords |= text_keywords(translator, encoding) | {"langs": given["langs"]}
        start = time.monotonic()
        report = translate_document(
            translator,
            file,
            output,
            memory=memory,
            review=review,
            encoding=encoding,
            reporter=display,
            **keywords,
        )
    for line, style in describe_report(report, review, time.monotonic() - start):
        display.say(line, style)
    if report.failed:
        raise click.exceptions.Exit(1)
