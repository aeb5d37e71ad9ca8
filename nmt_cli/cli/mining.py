"""Holds what `clean` and `align` share: their optional model, and their output."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nmt_cli.cli import options, streams
from nmt_cli.cli.views.display import Display
from nmt_cli.text.languages import UNNAMED, Languages

if TYPE_CHECKING:
    from nmt_cli.corpus.writing import Row
    from nmt_cli.mining.model import Model

model = click.option(
    "-m",
    "--model",
    type=options.FOLDER,
    metavar="DIR",
    help="A model folder or hf:ID, of either direction. It is slower, and finds more.",
)
output = click.option(
    "-o",
    "--output",
    type=options.PATH,
    metavar="FILE",
    help="A .tsv, .jsonl or .tmx file for the pairs.  [default: TSV on standard output]",
)


def load_model(folder: Path | None, languages: Languages, **hardware: Any) -> "Model | None":
    from nmt_cli.mining.model import Model
    from nmt_cli.subwords.directions import NoDirectionError

    if folder is None:
        return None
    wanted = None if languages == UNNAMED else languages
    try:
        return Model(options.load_translator([folder], langs=wanted, **hardware))
    except NoDirectionError as error:
        try:
            backwards = options.load_translator([folder], langs=languages.reverse(), **hardware)
        except NoDirectionError:
            raise error from None
    return Model(backwards, is_backwards=True)


def write_pairs(
    rows: "Iterable[Row]", languages: Languages, output: Path | None, display: Display
) -> None:
    from nmt_cli.corpus import writing

    with streams.open_output(output, display) as file:
        file.writelines(writing.lines_of(rows, languages, writing.format_of(output, languages)))
