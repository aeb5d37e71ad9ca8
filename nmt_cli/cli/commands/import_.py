import shlex
from pathlib import Path

import click

from nmt_cli.cli import options
from nmt_cli.cli.views.display import Display
from nmt_cli.cli.views.folder import describe_folder
from nmt_cli.store import writer
from nmt_cli.text.languages import Languages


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
    from nmt_cli.exchange.importing import import_model
    from nmt_cli.store import checkpoint

    model = import_model(source, langs)
    with writer.staged(output) as aside:
        checkpoint.save(aside, model, {})
    display = Display()
    display.say("\n".join(describe_folder(output)))
    display.say(f"Wrote {output}. Next: nmt translate --model {shlex.quote(str(output))}")
