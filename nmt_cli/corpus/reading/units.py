"""Makes pairs of units that have a direction of their own, as in XLIFF and PO."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path

from nmt_cli.corpus.formats import Remarks, Unit
from nmt_cli.corpus.reading import labels
from nmt_cli.corpus.reading.base import SAMPLE, BilingualFile, ReadOptions, WrittenPair, no_pairs
from nmt_cli.errors import NmtError, option
from nmt_cli.text.languages import UNNAMED, Languages, direction_of, likeness, short_code
from nmt_cli.text.lines import name_of

_USUAL_SOURCE = "en"  # A PO file seldom states its source language, and gettext expects English.


def open_units(
    path: Path, units: Iterator[Unit], options: ReadOptions, remarks: Remarks
) -> BilingualFile:
    """Units in the opposite direction are turned round, and those in other languages left out."""
    if not (head := list(islice(units, SAMPLE))):
        raise no_pairs(path, remarks)
    stated = list(dict.fromkeys((unit.source_language, unit.target_language) for unit in head))
    own = _as_languages(*stated[0])
    if not (languages := options.languages):
        candidates = (options.default_languages, direction_of(path))
        fitting = (two for two in candidates if two and two != UNNAMED and _order(*stated[0], two))
        languages = next(fitting, own)
        if languages == own and not all(_order(*each, own) for each in stated):
            codes = list(dict.fromkeys(chain.from_iterable(stated)))
            raise labels.no_direction(codes, path)
    pairs = _pairs(path, chain(head, units), languages, remarks)
    named = own if languages == UNNAMED and any(stated[0]) else None
    source, target = (code or "not stated" for code in stated[0])
    sides = [f"source ({source})", f"target ({target})"]
    layout = " → ".join(sides[:: _order(*stated[0], languages) or 1])
    return BilingualFile(path, languages, pairs, layout, False, named, remarks)


def _as_languages(source: str, target: str) -> Languages:
    if not source and target and not likeness(target, _USUAL_SOURCE):
        source = _USUAL_SOURCE
    codes = [short_code(tag) or tag for tag in (source, target)]
    source, target = codes if codes[0] != codes[1] else (source, target)  # Keep en-US and en-GB.
    return Languages(source or UNNAMED.source, target or UNNAMED.target)


@lru_cache(1024)
def _order(source: str, target: str, languages: Languages) -> int:
    """Return 1 if a unit has these `languages`, -1 if it has them reversed, and otherwise 0."""

    def fit(stated: tuple[str, str]) -> int:
        both = zip(stated, languages, strict=True)
        fits = [
            likeness(code, wanted) if code and wanted not in UNNAMED else 1 for code, wanted in both
        ]
        return all(fits) and sum(fits)

    forward, backward = fit((source, target)), fit((target, source or _USUAL_SOURCE))
    return -1 if backward > forward else int(forward > 0)


def _pairs(
    path: Path, units: Iterator[Unit], languages: Languages, remarks: Remarks
) -> Iterator[WrittenPair]:
    paired = False
    others: dict[str, None] = {}
    for line, source, target, source_language, target_language, context, counts in units:
        if order := _order(source_language, target_language, languages):
            paired = True
            source, target = (source, target)[::order]
            yield WrittenPair(line, source, target, context, counts)
        else:
            remarks["pairs in other languages left out"] += 1
            others[str(_as_languages(source_language, target_language))] = None
    if not paired:
        raise NmtError(
            f"{name_of(path)} has no pairs of {languages.source} and {languages.target}: it has "
            f"{labels.listed(list(others))}. Leave it out, or change {option('langs')}. "
            f"{labels.SEVERAL_DIRECTIONS}"
        )
