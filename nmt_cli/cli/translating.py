"""The options that the commands which translate share, and the translator's keywords from them."""

from collections.abc import Callable
from dataclasses import asdict, fields
from typing import TYPE_CHECKING, Any, TypeVar

import click

from nmt_cli.cli import options
from nmt_cli.errors import NmtError
from nmt_cli.search.options import MAX_BEAM, SearchOptions
from nmt_cli.text.languages import Languages
from nmt_cli.translation.glossary import Glossary
from nmt_cli.translation.options import compile_patterns

if TYPE_CHECKING:
    from nmt_cli.routing.router import Router
    from nmt_cli.translation.translator import Translator

Command = TypeVar("Command", bound=Callable[..., Any])


def _together(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


# These go to `options.load_translator`, with the model and the direction.
hardware = _together(options.device, options.precision, options.threads)

# `take_search` reads these.
search = _together(
    click.option(
        "--beam", type=int, default=5, metavar="K", help=f"The beam's width, up to {MAX_BEAM}."
    ),
    click.option("--greedy", is_flag=True, help="The same as --beam 1."),
    options.length_norm,
    options.alpha,
    click.option(
        "--end-penalty",
        type=float,
        metavar="X",
        help="Penalise end-of-sentence by X.  [default: the model's, or 0]",
    ),
    click.option(
        "--repetition-penalty",
        type=float,
        metavar="X",
        help="Penalise a repeated token by X.  [default: the model's, or 0]",
    ),
    click.option(
        "--max-length",
        type=int,
        metavar="N",
        help="Cap a translation's tokens.  [default: the source's + 50, or twice the source's]",
    ),
    click.option("--batch-size", type=int, metavar="SENTENCES", help="[default: by their length]"),
    click.option("--sample", is_flag=True, help="Draw each token from the model's distribution."),
    click.option(
        "--mbr", type=int, metavar="N", help="Of N samples, take the one most like the others."
    ),
    click.option(
        "--temperature",
        type=float,
        metavar="X",
        help="Below 1, samples are more probable and less varied.  [default: 1; 0.5 for --mbr]",
    ),
    click.option("--top-k", type=int, metavar="K", help="Sample from the K most probable tokens."),
    click.option(
        "--top-p", type=float, metavar="P", help="Sample from the top tokens that sum to P."
    ),
    options.seed,
)

memory = click.option(
    "--memory",
    type=options.MAYBE_PATH,
    multiple=True,
    metavar="CORPUS",
    help="Approved translations, such as a TMX file. Repeatable: the earlier one wins.",
)

# `take_text` reads these.
text = _together(
    click.option(
        "--glossary", type=options.MAYBE_PATH, metavar="FILE", help="Terms: a corpus or a TBX file."
    ),
    click.option("--columns", metavar="A,B", help="The two columns of the glossary to use."),
    click.option(
        "--protect", multiple=True, metavar="REGEX", help="Keep what matches. Repeatable."
    ),
    click.option(
        "--raw", is_flag=True, help="Give the model each line as it is: protect and copy nothing."
    ),
)


def take_search(given: dict[str, Any]) -> dict[str, Any]:
    """Move the search's options out of a command's parameters, and check them."""
    search = {f.name: given.pop(f.name) for f in fields(SearchOptions) if f.name in given}
    greedy, typed = given.pop("greedy"), options.typed
    # If two options conflict, the one on the command line wins over the one in nmt.toml.
    if typed("beam") and typed("greedy") and search["beam"] != 1:
        raise NmtError(f"--greedy is --beam 1, so it cannot go with --beam {search['beam']}.")
    if greedy and not typed("beam"):
        search["beam"] = 1
    if typed("beam") or typed("greedy"):
        if typed("sample") or typed("mbr"):
            raise NmtError("Sampling has no beam. Leave out --beam and --greedy.")
        sampling = ("mbr", "temperature", "top_k", "top_p")
        search |= {"sample": False} | {name: None for name in sampling if not typed(name)}
    elif typed("sample") or typed("mbr"):
        search |= {name: None for name in ("end_penalty", "repetition_penalty") if not typed(name)}
    return asdict(SearchOptions(**search))


def take_text(given: dict[str, Any]) -> "Callable[[Translator | Router, str], dict[str, Any]]":
    """Move the text's options out of `given`. Return a function that makes keywords of them."""
    glossary, columns, protect, raw = map(given.pop, ("glossary", "columns", "protect", "raw"))
    compile_patterns(protect)  # Refuse a bad pattern before the model is loaded.
    langs: Languages | None = given["langs"]  # It may choose a termbase's en-GB over en-US.

    def keywords(translator: "Translator | Router", encoding: str) -> dict[str, Any]:
        languages = langs or translator.direction().languages
        titles = columns.split(",") if columns else ()
        terms = Glossary.load(glossary, languages, encoding, titles) if glossary else None
        return {"glossary": terms, "protect": protect, "raw": raw}

    return keywords
