"""Each format has a parser here, which yields these types. `reading` finds the direction."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from nmt_cli.errors import NmtError
from nmt_cli.text.lines import name_of


class Row(NamedTuple):
    """A row of a table, with the line that it starts on."""

    line: int
    cells: list[str]  # Normalised, without the empty ones at the end.
    width: int  # The number of cells, including those empty ones.
    raw: list[str]  # The cells as they are written.


class LabelledTexts(NamedTuple):
    """A JSON object, a Parquet row or a TMX unit: unnormalised values by key or by language."""

    line: int
    texts: Mapping[str, object]
    context: str = ""


class Unit(NamedTuple):
    """An unnormalised pair that has its own direction. A language is empty if it is not stated."""

    line: int
    source: str
    target: str
    source_language: str
    target_language: str
    context: str = ""  # It tells equal sources apart, as a message's key does.
    counts: bytes = b""  # A plural form is for these counts, of those below 200.


Remarks = Counter[str]  # What a parser left out or changed, and how often, for the user to see.


@contextmanager
def library_errors(path: Path, kind: str, remedy: str) -> Iterator[None]:
    """Name the file when a library fails on it. A damaged one can make it raise nearly anything."""
    try:
        yield
    except Exception as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise NmtError(f"Cannot read {name_of(path)} as {kind} ({cause}). {remedy}") from error
