"""nmt.toml: a table of defaults for each command."""

import difflib
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import click

from nmt_cli.errors import NmtError


def read_defaults(path: Path, commands: Mapping[str, click.Command]) -> dict[str, dict[str, Any]]:
    """The file as click's `default_map`. Every table is checked, whichever command runs."""
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise NmtError(f"{path} is not valid TOML in UTF-8: {error}.") from error
    defaults: dict[str, dict[str, Any]] = {}
    for name, table in tables.items():
        if not isinstance(table, dict):
            raise NmtError(f"{path}: put {name} under its command's table, such as [train].")
        if name not in commands:
            raise NmtError(
                f"{path}: unknown table [{name}]. Did you mean [{_nearest(name, commands)}]?"
            )
        parameters = {_key(parameter): parameter for parameter in commands[name].params}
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


def _key(parameter: click.Parameter) -> str:
    return max(parameter.opts, key=len).lstrip("-").replace("_", "-")


def _nearest(word: str, choices: Iterable[str]) -> str:
    return difflib.get_close_matches(word, list(choices), n=1, cutoff=0)[0]


def _as_typed(value: object, parameter: click.Parameter) -> str | list[str]:
    """The value as it would be typed, so that `beam = 2.5` is refused and not rounded."""
    several = parameter.multiple or parameter.nargs != 1
    words = [str(item) for item in (value if isinstance(value, list) else [value])]
    if isinstance(value, dict) or (isinstance(value, list) and not several):
        raise click.BadParameter("it takes one value.")
    for word in words:
        parameter.type.convert(word, parameter, None)
    return words if several else words[0]
