"""The `nmt` command."""

import gc
import io
import shlex
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from nmt_cli.cli.views.display import one_line
from nmt_cli.errors import NmtError, is_out_of_memory, option_spelling

INTERRUPTED = 130
_OBJECTS_A_COLLECTION = 20_000  # Python's 700 would cost a small model a twentieth of its time.

# The help lists them in this order. Each is imported from cli/commands/ only when it is needed.
COMMANDS = {
    "align": "Pair the sentences of documents and their translations.",
    "clean": "Score a corpus's pairs, and keep those that are translations.",
    "preprocess": "Learn subwords from parallel text and write a data folder.",
    "train": "Train a model on a data folder, or resume its training.",
    "translate": "Translate text, one line out for each line in.",
    "document": "Translate whole files: PO, XLIFF, Word, Markdown and more.",
    "detect": "Print the language of each line.",
    "serve": "Serve models over LibreTranslate's and DeepL's APIs.",
    "corrections": "Export a server's stored corrections as a corpus.",
    "backtranslate": "Turn target-language text into synthetic pairs.",
    "score": "Print the model's log-probability of given translations.",
    "bleu": "Print BLEU and chrF against references.",
    "average": "Average checkpoints into a new model.",
    "info": "Describe a model or data folder.",
    "import": "Turn a Hugging Face model into a model folder.",
    "export": "Write a model for transformers or CTranslate2.",
}


class _Context(click.Context):
    def get_help(self) -> str:
        """The help shows the defaults from nmt.toml, which may be any file's name."""
        return "\n".join(map(one_line, super().get_help().split("\n")))


def load_command(name: str) -> click.Command:
    name = "import_" if name == "import" else name
    command: click.Command = getattr(import_module(f"nmt_cli.cli.commands.{name}"), name)
    command.context_class = _Context
    return command


def _as_flag(name: str, value: object) -> str:
    flag = f"--{'no-' if value is False else ''}{name.replace('_', '-')}"
    return flag if value is None or isinstance(value, bool) else f"{flag} {shlex.quote(str(value))}"


@contextmanager
def _one_message() -> Iterator[None]:
    """Turn whatever the user can put right into click's error, with no terminal escapes in it."""
    try:
        yield
    except BrokenPipeError:  # click ends quietly on this, as `| head` needs.
        raise
    except (click.MissingParameter, click.exceptions.NoArgsIsHelpError):
        raise  # These have several lines, and none of the user's text.
    except (NmtError, OSError) as error:
        raise click.ClickException(one_line(str(error))) from error
    except click.UsageError as error:
        raise click.UsageError(one_line(error.format_message()), error.ctx) from error
    except KeyboardInterrupt:
        raise click.exceptions.Exit(INTERRUPTED) from None
    except (RuntimeError, MemoryError) as error:
        if is_out_of_memory(error):
            remedy = "Use a smaller model or beam, or a device with more."
            raise click.ClickException(f"Out of memory. {remedy}") from error
        raise


class _Commands(click.Group):
    """`commands` holds only names and summaries, for the help and for spelling suggestions."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, _, rest = super().resolve_command(ctx, args)
        return name, load_command(name) if name else None, rest

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _one_message():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        spelling = option_spelling.set(_as_flag)
        ctx.call_on_close(lambda: option_spelling.reset(spelling))
        with _one_message():
            return super().invoke(ctx)


@click.group(
    cls=_Commands,
    commands=[click.Command(name, short_help=summary) for name, summary in COMMANDS.items()],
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
        from nmt_cli.cli.config import read_defaults

        ctx.default_map = read_defaults(path, COMMANDS, load_command)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):  # Output is UTF-8 in every locale.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Clean up as after Ctrl-C.
    nmt(prog_name="nmt")
