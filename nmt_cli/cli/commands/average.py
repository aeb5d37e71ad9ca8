from pathlib import Path

import click

from nmt_cli.cli import options
from nmt_cli.cli.views.display import Display
from nmt_cli.errors import NmtError
from nmt_cli.store import writer


@click.command()
@click.argument("checkpoint", nargs=-1, type=options.PATH)
@click.option(
    "--last", type=options.POSITIVE, metavar="N", help="The model's N newest checkpoints."
)
@options.new_folder
@options.model
def average(checkpoint: tuple[Path, ...], last: int | None, output: Path, model: Path) -> None:
    """Average the weights of CHECKPOINT folders into a new model."""
    if options.typed("last") != options.typed("checkpoint"):
        checkpoint, last = ((), last) if options.typed("last") else (checkpoint, None)
    if bool(checkpoint) == bool(last):
        raise NmtError("Name the checkpoints to average, or give --last N, but not both.")
    options.check_new(output)
    from nmt_cli.store import checkpoint as checkpoints
    from nmt_cli.store.run_folder import RunFolder

    paths = list(checkpoint)
    if last:
        paths = list(RunFolder(model).checkpoints().values())[-last:]
        if len(paths) < last:
            raise NmtError(
                f"{model} has {len(paths)} checkpoints, fewer than --last {last}. "
                "nmt train --average N keeps N of them."
            )
    averaged = checkpoints.average(paths)
    step = max(checkpoints.load_facts(path / checkpoints.WEIGHTS).get("step", 0) for path in paths)
    with writer.staged(output) as aside:
        checkpoints.save(aside, averaged, {"step": step, "averaged": [p.name for p in paths]})
    Display().say(f"Wrote {output}, the average of {', '.join(map(str, paths))}.")
