"""What the caller of a run has asked for. Nothing is loaded until a file needs it."""

import glob
import os
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from nmt_cli.documents.formats import holds_all_languages
from nmt_cli.documents.pairing import LANG, with_language
from nmt_cli.documents.translating import Translations
from nmt_cli.documents.units import digest
from nmt_cli.errors import NmtError, option
from nmt_cli.text.languages import AUTO, Languages
from nmt_cli.translation.glossary import Glossary

if TYPE_CHECKING:
    from nmt_cli.routing.router import Router
    from nmt_cli.translation.translator import Translator


class Model(NamedTuple):
    load: "Callable[[], Translator | Router]"
    identity: str | None  # It is None if the model is not there, as may be so in a check.


@dataclass(frozen=True)
class Settings:
    sources: Sequence[Path]
    output: str
    langs: Languages | None = None
    memory: str | None = None
    glossary: str | None = None  # This is a file. Terms that are given as such are in `keywords`.
    columns: Sequence[str] = ()  # These are the glossary's.
    table_columns: Sequence[str] = ()  # These columns of a table are translated.
    review: str | None = None
    encoding: str = "utf-8"
    force: bool = False
    check: bool = False
    keywords: dict[str, Any] = field(default_factory=dict)  # These go to the translator.

    def for_each(self, directions: Sequence[Languages], model: Model) -> list[Self]:
        """Return the settings of each direction, with its target language in place of {lang}."""
        paths = {key: getattr(self, key) for key in ("output", "memory", "glossary", "review")}
        templates = {key: path for key, path in paths.items() if LANG in (path or "")}
        is_shared = all(map(holds_all_languages, self.sources))
        if len(directions) > 1 and "output" not in templates and not is_shared:
            example = option("output", os.path.join(self.output, LANG))  # noqa: PTH118
            raise NmtError(f"Each direction needs its own output. Name it as in {example}.")
        if any(each.source == AUTO for each in directions) and (self.memory or self.glossary):
            raise NmtError(
                "A document's memory and glossary are for one source language. "
                f"Name it in {option('langs')}, in place of {AUTO}."
            )
        if templates and not directions:
            directions = [model.load().direction().languages]
        settings = []
        for langs in directions:
            paths = {key: with_language(path, langs.target) for key, path in templates.items()}
            settings.append(replace(self, langs=langs, **paths))
        return settings or [self]

    @cached_property
    def inputs(self) -> list[Path]:
        """The files that the memory and the glossary may be. A corpus can be a pair or a prefix."""
        corpora = filter(None, [self.memory, self.glossary])
        names = [name for corpus in corpora for name in (corpus, *corpus.split(","))]
        paths = [Path(name) for name in names if Path(name).exists()]
        prefixes = (Path(name) for name in names if not Path(name).exists())
        return paths + sorted(
            p for each in prefixes for p in each.parent.glob(f"{glob.escape(each.name)}.*")
        )

    @cached_property
    def digest(self) -> str:
        """It changes if anything but the model changes that bears on a translation."""
        if self.keywords.get("glossary") or not all(path.is_file() for path in self.inputs):
            return secrets.token_hex()  # Terms or a pipe cannot be recognised again.
        statuses = [(path, path.stat().st_size, path.stat().st_ctime_ns) for path in self.inputs]
        text_options = self.keywords.get("protect"), self.keywords.get("raw"), self.table_columns
        return digest(
            repr([statuses, self.memory, self.glossary, self.columns, self.encoding, text_options])
        )

    def translations(self, model: Model, languages: Languages) -> Translations:
        keywords, memory = self.keywords | {"langs": self.langs}, None
        if self.glossary:
            keywords["glossary"] = Glossary.load(
                self.glossary, languages, self.encoding, self.columns
            )
        if self.memory:
            from nmt_cli.documents.memory import Memory  # It imports every reader of corpora.

            memory = Memory(self.memory, languages, self.encoding)
        return Translations(model.load, languages, keywords, memory, finds_close=bool(self.review))
