"""Defines the options that mean the same in every command."""

import gc
import io
import math
import os
import re
import stat
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource
from click.shell_completion import CompletionItem

from nmt_cli.cli.views.display import Display
from nmt_cli.errors import NmtError
from nmt_cli.search.options import DEFAULT_ALPHA, MAX_ALPHA
from nmt_cli.text.languages import Languages

if TYPE_CHECKING:
    from nmt_cli.translation.translator import Translator

DEFAULT_MODEL = Path("nmt-model")
POSITIVE = click.IntRange(min=1)
PRECISIONS = ("auto", "fp32", "bf16", "fp16", "int8")


class _Path(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        text = os.fspath(value)
        if not text:  # pathlib would read it as the current folder.
            self.fail("the path is empty. Is a shell variable unset?", param, ctx)
        if "\0" in text:
            self.fail("a path cannot hold a NUL character.", param, ctx)
        # No shell expands ~ in nmt.toml, in --data=~/x, or after the comma in SOURCE,TARGET.
        parts = [text] if self.type is Path else text.split(",")
        return super().convert(",".join(map(os.path.expanduser, parts)), param, ctx)


class _Folder(_Path):
    """A shell offers only folders. `file_okay=False` would also preempt the commands' messages."""

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        return [CompletionItem(incomplete, type="dir")]


PATH = _Path(path_type=Path)
MAYBE_PATH = _Path(readable=False)  # Stays a string, but a shell offers paths for it.
FOLDER = _Folder(path_type=Path)


class Real(click.FloatRange):
    """This range refuses nan and inf, which click's own lets through."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


def _text_encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError:
        advice = "Try utf-8, utf-16 or cp1252."
        raise click.BadParameter(f"{name} is not a text encoding. {advice}") from None
    return name


def _only_one(ctx: click.Context, _option: click.Parameter, values: tuple[Path, ...]) -> Path:
    """Refuse a repeated option, of which click would silently take the last."""
    if len(values) != 1:
        raise NmtError(f"nmt {ctx.info_name} takes one --model, not {len(values)}.")
    return values[0]


def parse_languages(_ctx: click.Context, _option: click.Parameter, value: str) -> Languages | None:
    return Languages.parse(value) if value else None


def _parse_columns(_ctx: click.Context, _option: click.Parameter, value: str) -> tuple[str, ...]:
    names = tuple(name.strip() for name in value.split(",")) if value else ()
    if names and not (all(names) and len(names) == len(set(names)) == 2):
        raise NmtError(f"--columns takes two columns, such as 1,3 or Front,Back, not {value!r}.")
    return names


def _parse_shard(_ctx: click.Context, _option: click.Parameter, value: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", value)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise NmtError(f"--shard takes I/N with I from 1 to N, such as 3/16, not {value!r}.")
    return int(match[1]), int(match[2])


columns = click.option(
    "--columns",
    callback=_parse_columns,
    metavar="SRC,TGT",
    help="A table's columns, by title or number, or JSON keys.  [default: by language]",
)
shard = click.option(
    "--shard",
    callback=_parse_shard,
    default="1/1",
    metavar="I/N",
    help="Take every Nth line from line I on, as one of N jobs.",
)
data = click.option(
    "--data", type=FOLDER, default="nmt-data", metavar="DIR", help="The data folder."
)
model_option = partial(
    click.option,
    "-m",
    "--model",
    type=FOLDER,
    multiple=True,
    default=[DEFAULT_MODEL],
    metavar="DIR",
)
model = model_option(callback=_only_one, help="The model folder.")
models = model_option(help="The model folder. Several form an ensemble.")
routed_models = model_option(
    help="A model folder, hf:ID, or auto for a published one. Several form an ensemble or a route."
)
new_folder = click.option(
    "-o", "--output", type=FOLDER, required=True, metavar="DIR", help="A new folder."
)
device = click.option(
    "--device", default="auto", help="cpu, cuda, cuda:N or mps. auto is CUDA if present."
)
precision = click.option(
    "--precision",
    type=click.Choice(PRECISIONS),
    default="auto",
    help="auto follows the hardware. int8 is for decoding on a CPU.",
)
threads = click.option(
    "--threads", type=click.IntRange(1, 1024), metavar="N", help="CPU cores to use.  [default: all]"
)
seed_option = partial(click.option, "--seed", type=click.IntRange(0, 2**32 - 1), metavar="N")
seed = seed_option(default=1, help="The random seed.")
encoding = click.option(
    "--encoding",
    type=_text_encoding,
    default="utf-8",
    metavar="NAME",
    help="The input's encoding. Output is UTF-8, but a document keeps its encoding.",
)
output_format = click.option(
    "--format", "output_format", type=click.Choice(["text", "jsonl"]), default="text"
)
langs_option = partial(click.option, "--langs", callback=parse_languages, metavar="SRC-TGT")
direction = langs_option(help="Such as en-de. Needed if the model has several, and no default.")
routed_direction = langs_option(
    help="Such as en-de, or auto-de to detect each line's language.  [default: the model's]"
)
langs = langs_option(help="Such as en-de.  [default: from the file names]")
length_norm = click.option(
    "--length-norm",
    type=click.Choice(list(DEFAULT_ALPHA)),
    default="average",
    help="Divide the log-probability by length^alpha, by ((5 + length) / 6)^alpha, or not at all.",
)
alpha = click.option(
    "--alpha",
    type=Real(0, MAX_ALPHA),
    metavar="X",
    help="The exponent.  [default: 1 for average, or the model's own; 0.6 for wu]",
)


def typed(name: str) -> bool:
    """Return whether a parameter is on the command line, where it wins over nmt.toml."""
    return click.get_current_context().get_parameter_source(name) == ParameterSource.COMMANDLINE


def stdin_is_given() -> bool:
    """A terminal is no input, and nor is /dev/null, which batch jobs get."""
    try:
        return not stat.S_ISCHR(os.fstat(0).st_mode)
    except OSError:
        return False


def locate_model(model: Path) -> Path:
    """Return the model's folder. A model named hf:ID is imported first if need be."""
    from nmt_cli.exchange.hub import locate

    with Display() as display:
        return locate(model, display)


def import_numpy() -> None:
    """Import numpy without its threads, which would only spin.

    Call this before anything else imports numpy. The limit on threads is read only then, and the
    import takes 20 ms longer when it is nested deep in others.
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    import_module("numpy")


def load_translator(
    model: Sequence[Path],
    device: str,
    precision: str,
    threads: int | None,
    langs: Languages | None = None,
) -> "Translator":
    import_numpy()
    from nmt_cli.translation.translator import Translator

    translator = Translator.load(
        list(map(locate_model, model)),
        device=device,
        precision=precision,
        threads=threads,
        langs=langs,
    )
    translator.direction()  # So that a missing --langs is refused before any input is read.
    gc.freeze()  # The collector need not go through the modules and the vocabulary again.
    return translator
