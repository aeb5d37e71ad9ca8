"""The `nmt` command."""

import io
import shlex
import signal
import sys
from pathlib import Path
from typing import Any

import click

from nmt_cli.cli import config
from nmt_cli.cli.commands import (
    average,
    bleu,
    export,
    import_,
    info,
    preprocess,
    score,
    shortlist,
    train,
    translate,
)
from nmt_cli.cli.views.display import printable
from nmt_cli.errors import NmtError, is_out_of_memory, option_spelling

INTERRUPTED = 130


def _as_flag(name: str, value: object) -> str:
    flag = f"--{'no-' if value is False else ''}{name.replace('_', '-')}"
    return flag if value is None or isinstance(value, bool) else f"{flag} {shlex.quote(str(value))}"


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # In the order of use.

    def invoke(self, ctx: click.Context) -> Any:
        spelling = option_spelling.set(_as_flag)
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # `| head`: click ends quietly.
            raise
        except (NmtError, OSError) as error:
            raise click.ClickException(printable(str(error))) from error
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)
        except (RuntimeError, MemoryError) as error:
            if is_out_of_memory(error):
                raise click.ClickException(
                    "Out of memory. Use a smaller model or beam, or a device with more."
                ) from error
            raise
        finally:
            option_spelling.reset(spelling)


@click.group(
    cls=_Commands,
    commands=[
        preprocess.preprocess,
        train.train,
        translate.translate,
        score.score,
        bleu.bleu,
        average.average,
        shortlist.shortlist,
        info.info,
        import_.import_,
        export.export,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.option(
    "--config",
    "config_file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A TOML file of defaults, with a table for each command.  [default: nmt.toml]",
)
@click.version_option(package_name="nmt-cli")
@click.pass_context
def nmt(ctx: click.Context, config_file: Path | None) -> None:
    """Train a Transformer on parallel text, and translate with it.

    \b
      nmt preprocess train.en train.de
      nmt train --max-minutes 10
      nmt translate < test.en > test.hyp
      nmt bleu test.de < test.hyp
    """
    path = config_file or Path("nmt.toml")
    if path.exists():
        ctx.default_map = config.read_defaults(path, nmt.commands)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):  # Whatever the locale says.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So half-written files are removed.
    nmt(prog_name="nmt")
