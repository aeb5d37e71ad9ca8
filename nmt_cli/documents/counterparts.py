"""Finds which file of one folder is the translation of which file of another."""

import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from nmt_cli.corpus.prefixes import language_of
from nmt_cli.documents.formats.catalogues.naming import is_locale, language_in
from nmt_cli.documents.pairing import walk
from nmt_cli.errors import NmtError, option
from nmt_cli.text.languages import UNNAMED, Languages, are_reversed, is_code, spellings


class Counterparts(NamedTuple):
    pairs: list[tuple[Path, Path]]
    alone: list[Path]


def languages_of(source: Path, target: Path) -> Languages:
    """Read the languages in names such as manual/en, manual.en.docx and book.en."""
    first, second = map(_language_of, (source, target))
    return Languages(first, second) if first and second and first != second else UNNAMED


def find_counterparts(
    source: Path, target: Path, languages: Languages, takes: Callable[[Path], bool]
) -> Counterparts:
    """Files go together if their paths are the same, but for their languages and formats."""
    if are_reversed(languages_of(source, target), languages):
        raise NmtError(
            f"{source} and {target} are the wrong way round for {languages}. "
            f"Name the source first, or change {option('langs')}."
        )
    for path in source, target:
        if not path.exists():
            raise NmtError(f"Cannot read {path}: there is no such file or folder.")
    if source.is_dir() != target.is_dir():
        raise NmtError(
            f"Name two files or two folders. Only one of {source} and {target} is a folder."
        )
    if source.samefile(target):
        raise NmtError(f"{source} is named twice. Name a source and its translation.")
    if not source.is_dir():
        return Counterparts([(source, target)], [])
    named = source.resolve(), target.resolve()  # One may lie in the other, as docs/de in docs.
    sources, targets = (
        list(filter(takes, walk(folder, lambda path, _: path.resolve() in named, folder)))
        for folder in (source, target)
    )
    pairs = list[tuple[Path, Path]]()
    for keeps_suffix in True, False:
        by_name = defaultdict[str, tuple[list[Path], list[Path]]](lambda: ([], []))
        for side, (folder, paths) in enumerate([(source, sources), (target, targets)]):
            for path in paths:
                by_name[_name(path.relative_to(folder), languages, keeps_suffix)][side].append(path)
        pairs += [(a[0], b[0]) for a, b in by_name.values() if len(a) == len(b) == 1]
        paired = {path for pair in pairs for path in pair}
        sources, targets = ([p for p in paths if p not in paired] for paths in (sources, targets))
    if not pairs:
        raise NmtError(
            f"No document in {source} has one of the same name in {target}. "
            "Give translations their sources' names, or name two files."
        )
    return Counterparts(sorted(pairs), sources + targets)


def _language_of(path: Path) -> str | None:
    if path.is_dir():
        return name if is_locale(name := path.resolve().name) else None
    suffix = language_of(path)
    return language_in(path) or (suffix if suffix and is_code(suffix) else None)


def _name(path: Path, languages: Languages, keeps_suffix: bool) -> str:
    """Return a path without the parts that name one of the languages."""
    codes = "|".join(map(re.escape, sorted(spellings(languages), key=len, reverse=True)))
    language = rf"(?i)(?:^|[/._-])(?:{codes})(?:[-_][a-z]{{2}})?(?=$|[/._-])"
    name = path.as_posix() if keeps_suffix else path.with_suffix("").as_posix()
    return re.sub(language, "", name).casefold()
