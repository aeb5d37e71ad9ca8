"""Finds the source and target among a file's labels: column titles, JSON keys or TMX languages."""

import re
from collections.abc import Sequence
from pathlib import Path

from nmt_cli.corpus.reading.base import ReadOptions
from nmt_cli.errors import NmtError, option
from nmt_cli.text.languages import (
    UNNAMED,
    Languages,
    are_reversed,
    direction_of,
    likeness,
    short_code,
)
from nmt_cli.text.lines import name_of

LONGEST_TITLE = 40
SEVERAL_DIRECTIONS = "To train on several directions, use nmt preprocess --multilingual."
_ROLES = (
    "source|src|original|input|front|terms?",
    "target|tgt|trg|translation|reference|output|back",
)
_FILLER = "text|sentences?|segments?|phrases?|words?|terms?|columns"
_NUMBERING = ("id", "no", "nr")  # These are also the codes of Indonesian, Norwegian and Ndebele.
_LISTED = 12


def language_in(label: str) -> str:
    """Return `en` for `text_en`, and `English` for `Source (English)`."""
    return _without(f"{_FILLER}|{'|'.join(_ROLES)}", label)


def languages_in(labels: Sequence[str]) -> list[str]:
    """Return the codes of the well-known languages among `labels`, in order."""
    names = [language_in(label) for label in labels if may_be_title(label)]
    if len(labels) > 2:
        names = [name for name in names if name.lower() not in _NUMBERING]
    return list(dict.fromkeys(filter(None, map(short_code, names))))


def names_both(cells: Sequence[str], languages: Languages) -> bool:
    source, target = (_candidates(cells, language) for language in languages)
    return bool(source and target and len({*source, *target}) > 1)


def by_name(labels: Sequence[str], names: Sequence[str]) -> list[int]:
    """Return the places of the two `names`, or nothing if one is missing."""
    folded = [label.casefold() for label in labels]
    found = [folded.index(name.casefold()) for name in names if name.casefold() in folded]
    return found if len(found) == 2 else []


def by_role(labels: Sequence[str]) -> list[int]:
    """Return the places of labels like `source` and `target`, if each is there once."""
    words = [_without(_FILLER, label).lower() or label.lower() for label in labels]
    found = [[n for n, word in enumerate(words) if re.fullmatch(role, word)] for role in _ROLES]
    return [places[0] for places in found] if all(len(places) == 1 for places in found) else []


def language_titles(labels: Sequence[str]) -> list[int]:
    """Return the places of labels like `src_lang` and `tgt_lang`, if each is there once."""
    roles = [re.subn("(?i)lang(uage)?|locale", "", label) for label in labels]
    return by_role([role if found else "" for role, found in roles])


def require_both(labels: Sequence[str], languages: Languages, path: Path) -> list[int]:
    source, target = by_language(labels, languages, path)
    if source is None or target is None:
        raise missing_languages(labels, languages, path)
    return [source, target]


def by_language(labels: Sequence[str], languages: Languages, path: Path) -> list[int | None]:
    """Return the place of each language, or None for one that is missing."""
    source, target = (_candidates(labels, language) for language in languages)
    if len(source) == 1 and source == target:  # A lone `en` fits both en-US and en-GB.
        fits = [likeness(language_in(labels[source[0]]), language) for language in languages]
        return [source[0], None] if fits[0] >= fits[1] else [None, source[0]]
    for language, places in zip(languages, (source, target), strict=True):
        if len(places) > 1:
            raise NmtError(
                f"{name_of(path)} has {language} more than once: "
                f"{listed([labels[place] for place in places])}. Name the region, as in "
                f"{option('langs', 'en-GB,de')}, or name the source and the target with "
                f"{option('columns')}."
            )
    return [places[0] if places else None for places in (source, target)]


def choose_direction(
    labels: Sequence[str], path: Path, options: ReadOptions, stated: Sequence[str]
) -> Languages:
    """`stated` is the direction that the file itself suggests, if it has two codes."""
    if options.languages and options.languages != UNNAMED:
        return options.languages
    if not options.languages:
        own = Languages(*stated) if len(stated) == 2 else None
        for languages in (options.default_languages, direction_of(path), own):
            if languages and all(_candidates(labels, language) for language in languages):
                return languages
    raise no_direction(labels, path)


def no_direction(labels: Sequence[str], path: Path) -> NmtError:
    found = languages_in(labels)
    example = Languages(*found[:2]) if len(found) > 1 else Languages("en", "de")
    return NmtError(f"{name_of(path)} has {listed(labels)}. {ask_direction(example)}")


def ask_direction(example: Languages) -> str:
    one, other = (option("langs", str(two)) for two in (example, example.reverse()))
    return f"Say which way to translate, such as {one} or {other}."


def titled_as(places: Sequence[int], labels: Sequence[str]) -> Languages | None:
    """Return the languages in the titles of two columns. A header may be shorter than the rows."""
    found = languages_in([labels[place] for place in places if place < len(labels)])
    return Languages(*found) if len(found) == 2 else None


def orient(
    places: Sequence[int], labels: Sequence[str], path: Path, options: ReadOptions, chosen: bool
) -> tuple[Languages, Sequence[int]]:
    """Return the languages and the order of two columns that were picked by name or role."""
    titled = titled_as(places, labels)
    own = titled or direction_of(path)
    if own and chosen and not titled and places[0] > places[1]:
        own = own.reverse()
    if own and not (chosen or options.languages) and are_reversed(own, options.default_languages):
        return options.default_languages, places[::-1]
    languages = options.languages or own or options.default_languages
    if not (own and are_reversed(own, languages)):
        return languages, places
    if chosen and titled:
        raise NmtError(
            f"{option('columns')} takes {name_of(path)} as {own}, the wrong way round for "
            f"{languages}. Name the source first, or change {option('langs')}."
        )
    return languages, places if chosen else places[::-1]


def missing_languages(labels: Sequence[str], languages: Languages, path: Path) -> NmtError:
    return NmtError(
        f"{name_of(path)} has no pairs of {languages.source} and {languages.target}: it has "
        f"{listed(labels)}. Name two of those with {option('langs')} or {option('columns')}. "
        f"{SEVERAL_DIRECTIONS}"
    )


def listed(labels: Sequence[str]) -> str:
    shown = [repr(label[:40]) for label in labels if label]
    return ", ".join(shown[:_LISTED]) + (" and more" if len(shown) > _LISTED else "")


def _without(words: str, label: str) -> str:
    return re.sub(rf"(?i)(?<![a-z])({words})(?![a-z])", "", label).strip(" _-.:#*()[]")


def may_be_title(label: str) -> bool:
    """`Hi.` and `No!` are sentences, not Hindi and Norwegian."""
    return (
        len(label) <= LONGEST_TITLE and label.count(" ") < 3 and not label.endswith((".", "!", "?"))
    )


def _candidates(labels: Sequence[str], language: str) -> list[int]:
    def fit(label: str) -> float:
        if label.casefold() in _NUMBERING:
            return likeness(label, language) / 4
        return may_be_title(label) and likeness(language_in(label), language)

    fits = list(map(fit, labels))
    best = max(fits, default=0)
    return [place for place, value in enumerate(fits) if value == best > 0]
