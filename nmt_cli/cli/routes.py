"""Loads what `-m` and `--langs` ask for: one model, an ensemble, or a router for several."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nmt_cli.cli import options
from nmt_cli.errors import NmtError
from nmt_cli.reporting import Reporter
from nmt_cli.store.identity import is_auto
from nmt_cli.text.languages import AUTO, Languages

if TYPE_CHECKING:
    from nmt_cli.routing.base import Route
    from nmt_cli.routing.router import Router
    from nmt_cli.translation.translator import Translator


def detects(langs: Languages | None) -> bool:
    return langs is not None and langs.source == AUTO


def check_for_model(models: Sequence[Path]) -> None:
    """Tell a user who has no model at all how to get one."""
    if list(models) == [options.DEFAULT_MODEL] and not options.DEFAULT_MODEL.exists():
        raise NmtError(
            f"{options.DEFAULT_MODEL} is not a model folder. Download a published model with "
            "-m auto --langs en-de, name a folder with --model, or run nmt train first."
        )


def load(
    model: Sequence[Path], directions: Sequence[Languages], reporter: Reporter, **hardware: Any
) -> "Translator | Router":
    """Return a plain `Translator` if one has all `directions`, whose first is the default."""
    check_for_model(model)
    langs = directions[0] if directions else None
    if len(model) > 1 or is_auto(model[0]) or detects(langs):
        options.import_numpy()
        from nmt_cli.routing.router import MAX_BYTES, Router

        # The legs of a known direction take turns, and reloading them each time would be slow.
        max_bytes = MAX_BYTES if detects(langs) else None
        router = Router(model, langs=langs, max_bytes=max_bytes, reporter=reporter, **hardware)
        if router.default or router.has_auto:  # Otherwise the models can only be an ensemble.
            routes = [router.route(each) for each in directions] or [router.route()]
            if not (folders := _common_folders(routes)):
                for route in routes:
                    route.load()
                return router
            model = folders
    translator = options.load_translator(model, langs=langs, **hardware)
    for direction in directions:
        translator.direction(direction)  # An unknown one is refused before any work.
    return translator


def single(translator: "Translator | Router", option: str) -> "Translator":
    """Refuse a router, for an option that needs one model or ensemble."""
    from nmt_cli.translation.translator import Translator

    if not isinstance(translator, Translator):
        raise NmtError(f"{option} needs one model and a known source language, and not a route.")
    return translator


def describe(translator: "Translator | Router") -> str:
    """Say how the lines were translated, as in "in int8" or "through en"."""
    from nmt_cli.translation.translator import Translator

    if isinstance(translator, Translator):
        return f"in {translator.precision}"
    from nmt_cli.routing.chain import Chain

    if isinstance(route := translator.route(), Chain):
        return f"through {' and '.join(leg.languages.source for leg in route.legs[1:])}"
    return "each from its own language"


def take_by_direction(given: dict[str, Any], encoding: str, reporter: Reporter) -> dict[str, Any]:
    """With a detected source, move the glossary and the memories out of a command's parameters.

    Return keywords that read them for each language as it turns up.
    """
    if not detects(given["langs"]):
        return {}
    from nmt_cli.routing.wording import glossary_by_direction, memory_by_direction

    keywords: dict[str, Any] = {}
    if name := given["glossary"]:
        columns = given["columns"].split(",") if given["columns"] else ()
        keywords["glossary"] = glossary_by_direction(name, encoding, columns, reporter)
    if names := given.get("memory"):
        keywords["memory"] = memory_by_direction(names, encoding, reporter)
    given |= dict.fromkeys(keywords, ())
    return keywords


def _common_folders(routes: "Sequence[Route]") -> Sequence[Path]:
    """Return the folders of the one model or ensemble that serves every route, if there is one."""
    from nmt_cli.routing.chain import Chain

    chains = [route for route in routes if isinstance(route, Chain) and len(route.legs) == 1]
    folders = {chain.legs[0].folders for chain in chains}
    return folders.pop() if len(chains) == len(routes) and len(folders) == 1 else ()
