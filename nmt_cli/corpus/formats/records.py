"""Pairs from records that label each text, as JSON lines and TMX units do."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path

from nmt_cli.corpus.formats import labels
from nmt_cli.corpus.formats.labels import Entry, OneFile, Request
from nmt_cli.corpus.formats.rows import SAMPLE
from nmt_cli.errors import NmtError
from nmt_cli.text.languages import Languages, direction_of
from nmt_cli.text.lines import name_of
from nmt_cli.text.normalization import check_unicode, normalize

Record = tuple[int, dict[str, object]]  # The line that it starts on, and its values by label.


def open_records(
    path: Path,
    records: Iterator[Record],
    request: Request,
    stated: Callable[[list[str]], list[str]] | None = None,
) -> OneFile:
    """`stated` is for labels that are all languages: it gives the file's own direction."""
    head = list(islice(records, SAMPLE))
    if not (keys := list(dict.fromkeys(key for _, record in head for key in record))):
        raise NmtError(f"{name_of(path)} has no pair with text on both sides.")
    records = chain(head, records)
    found = labels.languages_in(keys)
    chosen = labels.by_name(keys, request.columns)
    if places := chosen or (labels.by_role(keys) if len(found) < 2 else []):
        by_key = [keys[place] for place in places]  # The order of keys says nothing.
        languages, order = labels.orient([0, 1], by_key, path, request, bool(chosen))
        source, target = (by_key[place] for place in order)
        entries = ((n, _text(path, n, r, source), _text(path, n, r, target)) for n, r in records)
        named = labels.titled_as(places, keys) or direction_of(path)
        return OneFile(path, languages, entries, f"{source} → {target}", bool(chosen), named)
    if not (found or stated or labels.is_header(keys, request.languages or request.expected)):
        raise NmtError(
            f"{name_of(path)} has the keys {labels.listed(keys)}. Name the source's and the "
            "target's with --columns SOURCE,TARGET."
        )
    languages = labels.choose_direction(keys, path, request, stated(keys) if stated else [])
    return OneFile(path, languages, _by_language(path, records, languages), " → ".join(languages))


def _by_language(path: Path, records: Iterator[Record], languages: Languages) -> Iterator[Entry]:
    """Each record is matched anew: a memory may say en-US here and en-GB there."""
    seen: dict[str, None] = {}

    @lru_cache(1024)
    def sides(keys: Sequence[str]) -> list[str | None]:
        seen.update(dict.fromkeys(keys[: max(0, SAMPLE - len(seen))]))
        return [None if n is None else keys[n] for n in labels.by_language(keys, languages, path)]

    paired = False
    for line, record in records:
        source, target = sides(tuple(record))
        paired = paired or bool(source and target)
        yield line, _text(path, line, record, source), _text(path, line, record, target)
    if not paired:
        raise labels.lacking(list(seen), languages, path)


def _text(path: Path, line: int, record: dict[str, object], key: str | None) -> str:
    if key is None or (value := record.get(key)) is None:
        return ""
    if not isinstance(value, str):
        raise NmtError(f"{name_of(path)}, line {line}: {key!r} is no string. Make it one sentence.")
    try:
        check_unicode(value)  # JSON can escape half of a surrogate pair.
    except NmtError as error:
        raise NmtError(f"{name_of(path)}, line {line}: {error}") from error
    return normalize(value)
