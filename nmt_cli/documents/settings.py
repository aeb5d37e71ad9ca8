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
from nmt_cli.documents.segments import Lesson
from nmt_cli.documents.translating import Translations
from nmt_cli.documents.units import digest
from nmt_cli.errors import NmtError, option
from nmt_cli.text.languages import AUTO, Languages
from nmt_cli.translation.glossary import Glossary

if TYPE_CHECKING:
    from nmt_cli.memory import Memory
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
    memories: Sequence[str] = ()  # These are files. The earlier one wins.
    memory: "Memory | None" = None  # The caller has loaded it.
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
        paths = {key: getattr(self, key) for key in ("output", "glossary", "review")}
        templates = {key: path for key, path in paths.items() if LANG in (path or "")}
        is_shared = all(map(holds_all_languages, self.sources))
        if len(directions) > 1 and "output" not in templates and not is_shared:
            example = option("output", os.path.join(self.output, LANG))  # noqa: PTH118
            raise NmtError(f"Each direction needs its own output. Name it as in {example}.")
        has_wording = self.memories or self.memory or self.glossary
        if has_wording and any(each.source == AUTO for each in directions):
            raise NmtError(
                "A document's memory and glossary are for one source language. "
                f"Name it in {option('langs')}, in place of {AUTO}."
            )
        if not directions and (templates or any(LANG in path for path in self.memories)):
            directions = [model.load().direction().languages]
        settings = []
        for langs in directions:
            paths = {key: with_language(path, langs.target) for key, path in templates.items()}
            memories = [with_language(path, langs.target) for path in self.memories]
            settings.append(replace(self, langs=langs, memories=memories, **paths))
        return settings or [self]

    @cached_property
    def inputs(self) -> list[Path]:
        """The files that the memory and the glossary may be. A corpus can be a pair or a prefix."""
        corpora = filter(None, [*self.memories, self.glossary])
        names = [name for corpus in corpora for name in (corpus, *corpus.split(","))]
        paths = [Path(name) for name in names if Path(name).exists()]
        prefixes = (Path(name) for name in names if not Path(name).exists())
        paths += self.memory.paths if self.memory else []
        return paths + sorted(
            p for each in prefixes for p in each.parent.glob(f"{glob.escape(each.name)}.*")
        )

    @cached_property
    def digest(self) -> str:
        """It changes if anything but the model changes that bears on a translation."""
        has_objects = self.keywords.get("glossary") or self.memory
        if has_objects or not all(path.is_file() for path in self.inputs):
            return secrets.token_hex()  # Terms, added pairs or a pipe cannot be recognised again.
        statuses = [(path, path.stat().st_size, path.stat().st_ctime_ns) for path in self.inputs]
        text_options = self.keywords.get("protect"), self.keywords.get("raw"), self.table_columns
        return digest(
            repr(
                [statuses, self.memories, self.glossary, self.columns, self.encoding, text_options]
            )
        )

    def translations(
        self, model: Model, languages: Languages, lessons: Sequence[Lesson]
    ) -> Translations:
        keywords = self.keywords | {"langs": self.langs}
        if self.glossary:
            keywords["glossary"] = Glossary.load(
                self.glossary, languages, self.encoding, self.columns
            )
        memory, corrections = self.memory, None
        if self.memories:
            from nmt_cli.memory import Memory  # It imports every reader of corpora.

            memory = Memory.load(self.memories, languages, self.encoding)
        if lessons:
            from nmt_cli.documents.learning import Corrections

            corrections = Corrections(lessons, languages)
        return Translations(model.load, languages, keywords, memory, bool(self.review), corrections)
