from pathlib import Path

import click

from nmt_cli.cli import options
from nmt_cli.cli.views.display import Display
from nmt_cli.errors import NmtError


@click.command()
@click.argument("checkpoint", nargs=-1, type=options.PATH)
@click.option(
    "--last", type=options.POSITIVE, metavar="N", help="The model's N newest checkpoints."
)
@options.new_folder
@options.model
def average(checkpoint: tuple[Path, ...], last: int | None, output: Path, model: Path) -> None:
    """Average the weights of CHECKPOINT folders, or hf:IDs, into a new model."""
    if options.typed("last") != options.typed("checkpoint"):
        checkpoint, last = ((), last) if options.typed("last") else (checkpoint, None)
    if bool(checkpoint) == bool(last):
        raise NmtError("Name the checkpoints to average, or give --last N, but not both.")
    from nmt_cli.training.run.averaging import write_average, write_average_of_last

    display, paths = Display(), list(checkpoint)
    if last:
        paths = write_average_of_last(model, last, output, display)
    else:
        write_average(list(map(options.locate_model, paths)), output, display)
    display.say(f"Wrote {output}, the average of {', '.join(map(str, paths))}.")
