import shlex
from pathlib import Path

import click

from nmt_cli.cli import options
from nmt_cli.cli.views.display import Display
from nmt_cli.cli.views.folder import describe_model_info
from nmt_cli.store import writer
from nmt_cli.text.languages import Languages


@click.command("import")
@click.argument("source", type=options.MAYBE_PATH)
@options.new_folder
@click.option(
    "--langs",
    callback=options.parse_languages,
    metavar="SRC-TGT",
    help="The model's languages, such as en-de. If it has several directions, the default one.",
)
def import_(source: str, output: Path, langs: Languages | None) -> None:
    """Turn a Hugging Face model into a model folder: OPUS-MT, NLLB, M2M-100 or any T5.

    SOURCE is a folder, or a hub id such as google-t5/t5-small.
    """
    writer.check_new(output)
    from nmt_cli.exchange.importing import import_model
    from nmt_cli.training.run.model_info import ModelInfo

    with Display() as display:
        import_model(source, output, langs, display)
    for line in describe_model_info(ModelInfo(output, display)):
        display.say(line)
    display.say(f"Wrote {output}. Next: nmt translate --model {shlex.quote(str(output))}")
