from dataclasses import asdict
from pathlib import Path

import click

from nmt_cli.cli import options
from nmt_cli.cli.views.display import Display, json_line, printable
from nmt_cli.cli.views.folder import describe_data, describe_dropped, describe_model_info
from nmt_cli.errors import NmtError


@click.command()
@click.argument("dir", type=options.PATH, required=False)
@options.model
@options.data
@options.output_format
def info(dir: Path | None, model: Path, data: Path, output_format: str) -> None:
    """Describe a model or data folder. With no DIR: the model, or else the data."""
    from nmt_cli.exchange.hub import locate
    from nmt_cli.store.data_folder import MANIFEST, DataFolder
    from nmt_cli.training.run.model_info import ModelInfo

    with Display() as display:
        if not dir and (options.typed("model") or not options.typed("data")):
            model = locate(model, display)
        trained = (model / "model.safetensors").exists() and not options.typed("data")
        default = model if trained or options.typed("model") else data
        path = locate(dir, display) if dir else default
    if (path / MANIFEST).exists():
        folder = DataFolder(path)
        folder.check()
        fields = asdict(folder.info)
        lines = [*describe_data(folder.info), describe_dropped(folder.info)]
    elif (path / "config.json").exists():
        about = ModelInfo(path, display)
        fields, lines = about.to_dict(), list(describe_model_info(about))
    else:
        raise NmtError(f"{path} is neither a model folder nor a data folder. Name one.")
    click.echo(json_line(fields) if output_format == "jsonl" else printable("\n".join(lines)))
