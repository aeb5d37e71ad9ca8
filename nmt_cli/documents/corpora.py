"""Reads a keyed catalogue and its translation as a corpus, through their format's own units."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Unpack

from nmt_cli.corpus.formats import Remarks
from nmt_cli.corpus.formats.po import plural_rule
from nmt_cli.corpus.formats.xml_elements import root_tag
from nmt_cli.corpus.reading.base import BilingualFile, ReadOptions, WrittenPair
from nmt_cli.documents import files
from nmt_cli.documents.formats import SUFFIXES, holds_all_languages, open_document, start_of
from nmt_cli.documents.formats.catalogues.naming import language_in
from nmt_cli.documents.languages import COUNTS, plural_forms, tag_of
from nmt_cli.documents.segments import Segment, Source, Usage, untranslated
from nmt_cli.documents.units import Unit
from nmt_cli.errors import NmtError, option
from nmt_cli.text.decoding import preview
from nmt_cli.text.languages import UNNAMED, Languages, likeness
from nmt_cli.text.pieces import Piece

_BILINGUAL = ("catalogues.xliff", "catalogues.xcstrings", "catalogues.qt")
_FARTHEST = 50_000  # A unit is looked for this far after the one before it.
_COPIED_WORDS = 3  # A translation of this many words that equals its source was never made.


def are_sides(source: Path, target: Path) -> bool:
    """Tell whether two files are a catalogue and its translation."""
    module, other = (SUFFIXES.get(path.suffix.lower(), "") for path in (source, target))
    if module != other or not module.startswith("catalogues.") or module in _BILINGUAL:
        return False
    if not (source.is_file() and target.is_file()):
        return False
    start = start_of(source, "utf-8").lstrip()
    if module == "catalogues.android":
        return root_tag(start.encode()) == "resources"
    if module != "catalogues.json":
        return True
    if one_line := re.match(r"\{.*\}[ \t]*+(\n\s*+\{)?", start):  # It may be one of JSON lines.
        return not one_line[1] and bool(language_in(target))
    return start.startswith("{")


def open_corpus(paths: Sequence[Path], options: ReadOptions) -> BilingualFile:
    """Open a source and its translation, or one catalogue that has both."""
    languages = _languages(paths, options)
    if len(paths) > 1 and _is_backwards(paths, languages):
        paths = paths[::-1]
    for path, language in zip(paths, languages, strict=False) if len(paths) > 1 else ():
        if (named := language_in(path)) and not likeness(named, language):
            raise NmtError(f"{path} is named as {named}, not {language}. Check {option('langs')}.")
    remarks = Remarks()
    pairs = _pairs(paths, languages, options, remarks)
    layout = "messages, paired by key"
    return BilingualFile(paths[0], languages, pairs, layout, remarks=remarks, others=paths[1:])


def _languages(paths: Sequence[Path], options: ReadOptions) -> Languages:
    named = list(filter(None, map(language_in, paths)))
    if options.languages:
        return options.languages
    if len(set(named)) == 2:
        return Languages(*named)
    if options.default_languages != UNNAMED:
        return options.default_languages
    names = " and ".join(map(str, paths))
    raise NmtError(f"{names}: name the two languages, as in {option('langs', 'en-de')}.")


def _is_backwards(paths: Sequence[Path], languages: Languages) -> bool:
    first, second = (language_in(path) or "" for path in paths)
    forwards = likeness(first, languages.source) + likeness(second, languages.target)
    return likeness(first, languages.target) + likeness(second, languages.source) > forwards


def _pairs(
    paths: Sequence[Path], languages: Languages, options: ReadOptions, remarks: Remarks
) -> Iterator[WrittenPair]:
    sources = [Source(path, files.read(path), languages, options.encoding) for path in paths]
    documents = list(map(open_document, sources))
    translations = {unit.key: unit.wording for unit in documents[-1].units}
    has_both = len(documents) == 1
    units = documents[0].units
    for line, unit in zip(_lines(sources[0], units), units, strict=True):
        usages = _usages(unit)
        if not usages or not (unit.text or options.for_memory or has_both):
            continue  # It is no message, or a plural form that only the target language has.
        target = unit.wording if has_both else translations.get(unit.key, "")
        if not target.strip() or (target == unit.source and len(target.split()) >= _COPIED_WORDS):
            remarks["untranslated messages left out"] += 1
        elif has_both and not _is_approved(unit):
            remarks["messages that await review left out"] += 1
        elif sum(usage.get("whole", False) for usage in usages) > 1:
            remarks["messages with variations left out"] += 1
        else:
            counts = _counts_like(languages.target, usages[0].get("count"))
            yield WrittenPair(line, unit.source, target, unit.context or unit.key, counts)


def _lines(source: Source, units: list[Unit]) -> Iterator[int]:
    """Yield the line of each unit, which is found by its text or, in Xcode's JSON, by its key."""
    text, at, line = preview(source.content, source.encoding), 0, 1
    for unit in units:
        start = unit.key if holds_all_languages(source.path) else unit.text.partition("\n")[0]
        found = max(text.find(start, at, at + _FARTHEST), at)
        line += text.count("\n", at, found)
        at = found
        yield line


def _usages(unit: Unit) -> list[Usage]:
    """Return what a unit says about each text that it would have translated."""
    usages = list[Usage]()

    def note(source: list[Piece], place: str, /, **usage: Unpack[Usage]) -> Segment:
        usages.append(usage)
        return untranslated(source, place)

    (unit.retranslate or unit.translate)(note)
    return usages


def _is_approved(unit: Unit) -> bool:
    """These are Qt's word for it, and Xcode's."""
    return unit.state.endswith("\nfinished") or set(unit.state.split()) == {"translated"}


@cache
def _counts_like(language: str, count: int | None) -> bytes:
    """Return the counts that take the same plural form."""
    if count is None or not (rule := plural_rule(plural_forms(tag_of(language)))):
        return b""
    _, form_of = rule
    return bytes(each for each in COUNTS if form_of(each) == form_of(count))
