"""Finds the files that a prefix stands for, and the languages in their names."""

import re
from collections.abc import Sequence
from itertools import permutations
from pathlib import Path

from nmt_cli.corpus.reading.identify import TABLE_SUFFIXES, holds_both_sides
from nmt_cli.errors import NmtError
from nmt_cli.text.languages import (
    UNNAMED,
    Languages,
    direction_of,
    fits,
    is_code,
    likeness,
    usual_spelling,
)
from nmt_cli.text.lines import DECOMPRESSORS, STDIN

# A region or script may follow, as in pt-BR. `zh-en` is a direction, and names no one language.
_CODE = re.compile(r"[A-Za-z]{2,3}(_[A-Za-z0-9]{2,4}|-([A-Z0-9]\w{1,3}|br|cn|tw|hk|han[st]))?")
_ENDINGS = [
    text + packed
    for text in ("", ".txt", ".sgm", ".sgml", ".xml")
    for packed in ("", *DECOMPRESSORS)
]


def language_of(path: Path) -> str | None:
    """Return `de` for train.de, train.de.gz, train.de.txt and train.de.csv."""
    parts = path.name.split(".")
    while parts and f".{parts[-1].lower()}" in (*_ENDINGS, *TABLE_SUFFIXES):
        parts.pop()
    return parts[-1] if len(parts) > 1 and _CODE.fullmatch(parts[-1]) else None


def direction_in(name: str) -> Languages | None:
    """Return es-bzd for the prefix train.es-bzd or the file train.es-bzd.tsv."""
    last = Path(name).name
    for codes in permutations(codes_of(name), 2):  # With a file for each side, any two will do.
        if re.search(rf"(?<![A-Za-z]){codes[0]}[-_2]?{codes[1]}(?![A-Za-z])", last):
            return Languages(*map(usual_spelling, codes))
    rare = re.findall(r"\.([a-z]{2,3})-([a-z]{2,3})(?![^.])", last)
    found = (Languages(*map(usual_spelling, two)) for two in rare if all(map(is_code, two)))
    return direction_of(Path(f"{last}.txt")) or next(found, None)


def is_file(name: str) -> bool:
    path = Path(name)
    return path == STDIN or (path.exists() and not path.is_dir())  # A pipe counts.


def _files_of(prefix: str) -> list[Path]:
    start = f"{Path(prefix).name}."
    return sorted(p for p in Path(prefix).parent.glob("*") if p.name.startswith(start))


def codes_of(prefix: str) -> list[str]:
    """Return the language codes for which `prefix` has a file."""
    texts = (path for path in _files_of(prefix) if not holds_both_sides(path))
    return sorted({code for p in texts if (code := language_of(p)) and _file_for(prefix, code)})


def _file_for(prefix: str, code: str) -> Path | None:
    names = (f"{prefix}.{code}{ending}" for ending in _ENDINGS)
    return next((Path(name) for name in names if is_file(name)), None)


def find_side(prefix: str, language: str) -> Path | None:
    if path := _file_for(prefix, language):
        return path
    alike = [code for code in codes_of(prefix) if likeness(code, language)]
    return _file_for(prefix, alike[0]) if len(alike) == 1 else None


def find_single(prefix: str) -> Path | None:
    """Return the file with both sides that `prefix` is, or stands for."""
    if is_file(prefix):
        return Path(prefix)
    found = [path for path in _files_of(prefix) if holds_both_sides(path)]
    if len(found) > 1:
        raise NmtError(f"{prefix} could be {' or '.join(map(str, found))}. Name the file.")
    return found[0] if found else None


def first_present(prefixes: Sequence[str], languages: Languages, like: str) -> list[str]:
    """Find the first prefix with a target side, or else a file named `like` the training file."""
    targets = (languages.target, UNNAMED.target)
    for prefix in prefixes:
        if any(find_side(prefix, code) for code in targets):
            return [prefix]
    for prefix in prefixes:
        files = (path for path in _files_of(prefix) if holds_both_sides(path))
        for path in sorted(files, key=lambda path: len(path.name)):
            named = direction_of(path)
            if _infix(path.name) in ([], _infix(like)) or (named and fits(named, languages)):
                return [str(path)]
    return []


def in_each_direction(prefixes: Sequence[str]) -> list[str]:
    """Return names like train.es-bzd and train.es-shp.tsv, for the first prefix that has any."""
    for prefix in prefixes:
        longer = dict.fromkeys(".".join(path.name.split(".")[:2]) for path in _files_of(prefix))
        named = [(name, languages) for name in longer if (languages := direction_in(name))]
        if found := [f for name, two in named for f in first_present([name], two, f"{name}.tsv")]:
            return found
    return []


def _infix(name: str) -> list[str]:
    """Return `v2` for train.v2.tsv.gz. It tells a test set from test.results.json."""
    parts = name.lower().split(".")
    return parts[1 : -2 if f".{parts[-1]}" in DECOMPRESSORS else -1]
