"""Makes pairs of texts that each have a label: a JSON key, a Parquet column or a TMX language."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path

from nmt_cli.corpus.formats import LabelledTexts, Remarks, Unit
from nmt_cli.corpus.reading import labels
from nmt_cli.corpus.reading.base import SAMPLE, BilingualFile, ReadOptions, WrittenPair, no_pairs
from nmt_cli.corpus.reading.units import open_units
from nmt_cli.errors import NmtError, option
from nmt_cli.text.languages import Languages, direction_of
from nmt_cli.text.lines import TOO_LONG, error_at, fits_limit, name_of
from nmt_cli.text.normalization import check_unicode, normalize


def open_labelled(
    path: Path,
    items: Iterator[LabelledTexts],
    options: ReadOptions,
    own_direction: Callable[[list[str]], list[str]] | None = None,
) -> BilingualFile:
    """A format whose labels are all languages passes `own_direction`, to put the source first."""
    head = list(islice(items, SAMPLE))
    if not (keys := list(dict.fromkeys(key for item in head for key in item.texts))):
        raise no_pairs(path)
    items = chain(head, items)
    found = labels.languages_in(keys)
    chosen = labels.by_name(keys, options.columns)
    if places := chosen or (labels.by_role(keys) if len(found) < 2 else []):
        sides = [keys[place] for place in places]  # The order of keys says nothing.
        if not chosen and (stated := labels.language_titles(keys)):
            units = (_unit(path, item, sides, [keys[n] for n in stated]) for item in items)
            file = open_units(path, units, options, Remarks())
            return replace(file, layout=f"keys {' and '.join(sides)}: {file.layout}")
        languages, order = labels.orient([0, 1], sides, path, options, bool(chosen))
        source, target = (sides[place] for place in order)
        pairs = (_pair(path, item, source, target) for item in items)
        named = labels.titled_as(places, keys) or direction_of(path)
        return BilingualFile(path, languages, pairs, f"{source} → {target}", bool(chosen), named)
    wanted = options.languages or options.default_languages
    if not (found or own_direction or labels.names_both(keys, wanted)):
        raise NmtError(
            f"{name_of(path)} has the keys {labels.listed(keys)}. Name the source's and the "
            f"target's with {option('columns', 'SOURCE,TARGET')}."
        )
    direction = own_direction(keys) if own_direction else []
    languages = labels.choose_direction(keys, path, options, direction)
    by_language = _by_language(path, items, languages)
    return BilingualFile(path, languages, by_language, " → ".join(languages))


def _by_language(
    path: Path, items: Iterator[LabelledTexts], languages: Languages
) -> Iterator[WrittenPair]:
    """Each item is matched anew: a memory may say en-US here and en-GB there."""
    seen: dict[str, None] = {}

    @lru_cache(1024)
    def sides(keys: Sequence[str]) -> list[str | None]:
        seen.update(dict.fromkeys(keys[: max(0, SAMPLE - len(seen))]))
        return [None if n is None else keys[n] for n in labels.by_language(keys, languages, path)]

    paired = False
    for item in items:
        source, target = sides(tuple(item.texts))
        paired = paired or bool(source and target)
        yield _pair(path, item, source, target)
    if not paired:
        raise labels.missing_languages(list(seen), languages, path)


def _pair(path: Path, item: LabelledTexts, source: str | None, target: str | None) -> WrittenPair:
    return WrittenPair(
        item.line, _text(path, item, source), _text(path, item, target), item.context
    )


def _unit(path: Path, item: LabelledTexts, sides: list[str], language_keys: list[str]) -> Unit:
    source, target = (_text(path, item, key) for key in sides)
    source_language, target_language = (normalize(_text(path, item, key)) for key in language_keys)
    return Unit(item.line, source, target, source_language, target_language)


def _text(path: Path, item: LabelledTexts, key: str | None) -> str:
    if key is None or (value := item.texts.get(key)) is None:
        return ""
    if not isinstance(value, str):
        raise error_at(path, item.line, f"{key!r} is not a string. Make it one sentence.")
    if not fits_limit(value):
        raise error_at(path, item.line, TOO_LONG)
    try:
        check_unicode(value)  # JSON can escape half of a surrogate pair.
    except NmtError as error:
        raise error_at(path, item.line, str(error)) from error
    return value
