from pathlib import Path

import click

from nmt_cli.cli import options
from nmt_cli.cli.views.display import Display
from nmt_cli.store import writer

_LEAST_POSITIONS = 1024


@click.command()
@click.option("--to", type=click.Choice(["huggingface", "ctranslate2"]), required=True)
@options.new_folder
@options.model
@click.option(
    "--precision",
    type=click.Choice(options.PRECISIONS),
    default="auto",
    help="Of the stored weights. auto is fp32, and int8 is for CTranslate2.",
)
def export(to: str, output: Path, model: Path, precision: str) -> None:
    """Write a model for transformers or CTranslate2, with its tokenizer."""
    writer.check_new(output)
    from nmt_cli.exchange import ct2, hub, huggingface
    from nmt_cli.store import checkpoint

    with Display() as display:
        loaded = checkpoint.load(hub.locate(model, display))
    write = huggingface.export if to == "huggingface" else ct2.export
    # Both toolkits keep sinusoids in a table, which must reach past the longest translation.
    positions = max(_LEAST_POSITIONS, 4 * (loaded.config.max_source_length + 1))
    with writer.new_folder(output) as aside:
        aside.mkdir()
        write(loaded, aside, "fp32" if precision == "auto" else precision, positions)
    display.say(f"Wrote {output}, for {to}.")
