"""Defines the options for reading a corpus, and the opened corpus."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from nmt_cli.corpus.formats import Remarks
from nmt_cli.errors import NmtError
from nmt_cli.text.languages import UNNAMED, Languages
from nmt_cli.text.lines import name_of

NumberedPair = tuple[int, str, str]  # The line that a pair starts on, and its normalised sides.

SAMPLE = 200  # This many rows or units at the start show how a file is laid out.


@dataclass(frozen=True)
class ReadOptions:
    languages: Languages | None = None
    default_languages: Languages = UNNAMED  # These apply if `languages` and the file name none.
    columns: tuple[str, ...] = ()
    encoding: str = "utf-8"
    for_memory: bool = False  # Keep inline codes, as tags, and every plural form.


class WrittenPair(NamedTuple):
    """A pair as its file has it, before it is normalised."""

    line: int
    source: str
    target: str
    context: str = ""  # It tells equal sources apart, as a message's key does.
    counts: bytes = b""  # A plural form is for these counts, of those below 200.


class FilePair(NamedTuple):
    source: Path
    target: Path


@dataclass(frozen=True)
class BilingualFile:
    """An open file that holds both sides. It is read once, as it may be a pipe."""

    path: Path
    languages: Languages
    pairs: Iterator[WrittenPair]
    layout: str  # How it was understood, for the user to check.
    took_columns: bool = False
    named_languages: Languages | None = None  # What its titles or its file name say.
    remarks: Remarks = field(default_factory=Remarks)  # These grow as the pairs are read.
    others: Sequence[Path] = ()  # A catalogue's translation lies in a file of its own.


Corpus = FilePair | BilingualFile


def paths_of(corpus: Corpus) -> list[Path]:
    return [corpus.path, *corpus.others] if isinstance(corpus, BilingualFile) else list(corpus)


def no_pairs(path: Path, remarks: Remarks | None = None) -> NmtError:
    why = "".join(f" ({what}: {count:,})" for what, count in (remarks or {}).items())
    return NmtError(f"{name_of(path)} has no pair with text on both sides{why}.")
