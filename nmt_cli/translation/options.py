"""The keywords of `translate`. Those that are not the search's say how text is treated."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, TypedDict

import regex

from nmt_cli.errors import NmtError, option
from nmt_cli.search.options import SearchOptions
from nmt_cli.text.languages import Languages
from nmt_cli.text.markup import MARKUPS
from nmt_cli.translation.glossary import Entries, Glossary

if TYPE_CHECKING:
    from nmt_cli.memory import Memory

_SEARCH_FIELDS = {field.name for field in fields(SearchOptions)}

GlossarySource = Glossary | str | os.PathLike[str] | Entries | None
_Name = str | os.PathLike[str]
Patterns = str | re.Pattern[str] | Sequence[str | re.Pattern[str]]


class Keywords(TypedDict, total=False):
    nbest: int
    length_norm: str
    alpha: float | None
    max_length: int | None
    batch_size: int | None
    sample: bool
    mbr: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    seed: int
    end_penalty: float | None
    repetition_penalty: float | None
    split_sentences: bool
    raw: bool
    protect: Patterns
    markup: str
    glossary: GlossarySource
    memory: "Memory | _Name | Sequence[_Name] | None"
    alignment: bool


@dataclass(frozen=True)
class TextOptions:
    split_sentences: bool = False
    raw: bool = False
    protect: "tuple[regex.Pattern[str] | re.Pattern[str], ...]" = ()
    markup: str = "none"
    glossary: Glossary | None = None
    memory: "Memory | None" = None
    alignment: bool = False

    def __post_init__(self) -> None:
        if self.markup not in MARKUPS:
            kinds = ", ".join(MARKUPS)
            raise NmtError(f"{option('markup')} is one of {kinds}, not {self.markup!r}.")


def make_options(
    beam: int, keywords: Keywords, languages: Languages
) -> tuple[SearchOptions, TextOptions]:
    for name in keywords.keys() - Keywords.__optional_keys__:
        from difflib import get_close_matches

        known = [*Keywords.__optional_keys__, "beam", "langs", "prefixes"]
        (nearest,) = get_close_matches(name, known, 1, 0)
        raise NmtError(f"There is no keyword {name} in this call. Did you mean {nearest}?")
    text = {name: value for name, value in keywords.items() if name not in _SEARCH_FIELDS}
    search = {name: value for name, value in keywords.items() if name in _SEARCH_FIELDS}
    if "protect" in text:
        text["protect"] = compile_patterns(keywords["protect"])
    if "glossary" in text:
        text["glossary"] = load_glossary(keywords["glossary"], languages)
    if "memory" in text:
        text["memory"] = load_memory(keywords["memory"], languages)
    return SearchOptions(beam, **search), TextOptions(**text)  # type: ignore[arg-type]


def load_glossary(source: GlossarySource, languages: Languages) -> Glossary | None:
    if source is None or isinstance(source, Glossary):
        return source
    if isinstance(source, str | os.PathLike):
        return Glossary.load(source, languages)
    return Glossary(source)


def load_memory(
    source: "Memory | _Name | Sequence[_Name] | None", languages: Languages, encoding: str = "utf-8"
) -> "Memory | None":
    if source is None or (isinstance(source, list | tuple) and not source):
        return None
    from nmt_cli.memory import Memory  # It imports every reader of corpora.

    return source if isinstance(source, Memory) else Memory.load(source, languages, encoding)


def compile_patterns(patterns: Patterns) -> "tuple[regex.Pattern[str] | re.Pattern[str], ...]":
    is_one = isinstance(patterns, str | re.Pattern | regex.Pattern)
    several: Any = [patterns] if is_one else patterns or ()
    try:
        return tuple(
            each if isinstance(each, re.Pattern) else regex.compile(each) for each in several
        )
    except (regex.error, TypeError) as error:
        raise NmtError(f"{option('protect')} takes regular expressions: {error}.") from None
