"""Reads nmt.toml, which has a table of defaults for each command."""

import difflib
import re
import tomllib
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from nmt_cli.errors import NmtError

# tomllib takes memory quadratic in the number of a key's parts.
_DEEP_KEY = re.compile(r"""^[\[ \t]*+([\w"' \t-]++\.){32}""", re.MULTILINE)


def read_defaults(
    path: Path, commands: Collection[str], load: Callable[[str], click.Command]
) -> dict[str, dict[str, Any]]:
    """Return the file as click's `default_map`. Every table is checked, whichever command runs."""
    defaults: dict[str, dict[str, Any]] = {}
    for name, table in _tables(path).items():
        if not isinstance(table, dict):
            raise NmtError(f"{path}: put {name} under its command's table, such as [train].")
        if name not in commands:
            raise NmtError(
                f"{path}: unknown table [{name}]. Did you mean [{_nearest(name, commands)}]?"
            )
        parameters = {_key(parameter): parameter for parameter in load(name).params}
        defaults[name] = {}
        for key, value in table.items():
            if key not in parameters:
                nearest = _nearest(key, parameters)
                raise NmtError(f"{path}: unknown key {key} in [{name}]. Did you mean {nearest}?")
            try:
                defaults[name][str(parameters[key].name)] = _as_typed(value, parameters[key])
            except click.BadParameter as error:
                raise NmtError(f"{path}: {key} in [{name}]: {error.message}") from error
    return defaults


def _tables(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        with suppress(RecursionError):
            if not _DEEP_KEY.search(text):
                return tomllib.loads(text)
    except ValueError as error:
        raise NmtError(f"{path} is not valid TOML in UTF-8: {error}.") from error
    raise NmtError(f"{path} is nested too deeply. It takes a table of options for each command.")


def _key(parameter: click.Parameter) -> str:
    return max(parameter.opts, key=len).lstrip("-").replace("_", "-")


def _nearest(word: str, choices: Iterable[str]) -> str:
    return difflib.get_close_matches(word, list(choices), n=1, cutoff=0)[0]


def _as_typed(value: object, parameter: click.Parameter) -> str | list[str]:
    """Return the value as it would be typed, so that `beam = 2.5` is refused and not rounded."""
    several = parameter.multiple or parameter.nargs != 1
    items = value if isinstance(value, list) and several else [value]
    if any(isinstance(item, dict | list) for item in items):
        raise click.BadParameter(f"it takes {'a list of values' if several else 'one value'}.")
    words = [str(item) for item in items]
    for word in words:
        parameter.type.convert(word, parameter, None)
    return words if several else words[0]
