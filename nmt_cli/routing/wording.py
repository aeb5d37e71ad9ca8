"""Reads a glossary and memories for each source language as it is detected.

A file that does not serve a direction is left out for that one, with a warning.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from nmt_cli.errors import NmtError
from nmt_cli.reporting import Reporter
from nmt_cli.text.languages import Languages
from nmt_cli.translation.glossary import Glossary

if TYPE_CHECKING:
    from nmt_cli.memory.matches import Memory

Wording = TypeVar("Wording")


def glossary_by_direction(
    name: str, encoding: str, columns: Sequence[str], reporter: Reporter
) -> Callable[[Languages], Glossary | None]:
    _check_file(name)
    read = partial(Glossary.load, encoding=encoding, columns=columns)
    return cache(lambda langs: _try(read, name, langs, reporter))


def memory_by_direction(
    names: Sequence[str], encoding: str, reporter: Reporter
) -> "Callable[[Languages], Memory | None]":
    from nmt_cli.memory.matches import Memory  # It imports every reader of corpora.

    for name in names:
        _check_file(name)
    read = partial(Memory.load, encoding=encoding)

    @cache
    def memory(langs: Languages) -> Memory | None:
        usable = [name for name in names if _try(read, name, langs, reporter)]
        return read(usable, langs) if usable else None

    return memory


def _check_file(name: str) -> None:
    if not Path(name).is_file():
        raise NmtError(
            f"{name} is not a file. With a detected source, a glossary or a memory must be one "
            "file that holds both sides."
        )


def _try(
    read: Callable[[str, Languages], Wording], name: str, langs: Languages, reporter: Reporter
) -> Wording | None:
    try:
        return read(name, langs)
    except NmtError as error:
        reporter.warn(f"{name} is not used for {langs}. {error}")
        return None
