import shlex
from pathlib import Path

import click

from nmt_cli import storage
from nmt_cli.cli import options
from nmt_cli.cli.display import Display
from nmt_cli.cli.folder_view import describe_folder
from nmt_cli.corpus.languages import Languages


@click.command("import")
@click.argument("source", type=options.MAYBE_PATH)
@options.new_folder
@click.option(
    "--langs",
    callback=options.parse_languages,
    metavar="SRC-TGT",
    help="Such as en-de.  [default: from the model's tokenizer]",
)
def import_(source: str, output: Path, langs: Languages | None) -> None:
    """Turn a Hugging Face Marian model, such as an OPUS-MT one, into a model folder.

    SOURCE is a folder, or a hub id such as Helsinki-NLP/opus-mt-en-de.
    """
    options.check_new(output)
    from nmt_cli import checkpoint
    from nmt_cli.exchange.importing import import_model

    model = import_model(source, langs)
    with storage.staged(output) as aside:
        checkpoint.save(aside, model, {})
    display = Display()
    display.say("\n".join(describe_folder(output)))
    display.say(f"Wrote {output}. Next: nmt translate --model {shlex.quote(str(output))}")
