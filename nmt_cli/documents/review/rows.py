"""The rows of the review list, which are made from the record."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from nmt_cli.documents.segments import CloseMatch
from nmt_cli.documents.units import digest
from nmt_cli.documents.updating.record import Doubt, Entry, Output
from nmt_cli.translation.flags import FLAGS, worst_first


class Flagged(NamedTuple):
    """A segment to check."""

    file: Path
    place: str
    source: str
    translation: str
    flags: list[str]  # The worst comes first.
    matches: list[CloseMatch]
    confidence: float
    output: Path
    id: str = ""  # It leads from a corrected row back to its segment.
    previous_source: str = ""  # A person translated this, and their wording is not in use now.
    previous_translation: str = ""


def unit_id(output: Output, entry: Entry) -> str:
    return digest(f"{output.path}\0{output.languages}\0{entry.identity}")


def unit_id_of(segment_id: str) -> str:
    return segment_id.partition(".")[0]


def doubts_of(output: Output) -> Iterator[tuple[str, int, Doubt]]:
    """Yield each segment to check, with its id and the index of its entry."""
    successors, seen = output.successors, Counter[tuple[str, str]]()
    for index, entry in enumerate(output.entries):
        doubts = entry.doubts
        if successors and not (doubts or entry.continues) and entry.identity in successors:
            doubts = [Doubt(entry.source, entry.translation, [])]
        for doubt in doubts:
            unit = unit_id(output, entry)
            seen[unit, doubt.key] += 1  # A file may have the same text twice.
            segment = digest(f"{doubt.key} {seen[unit, doubt.key]}")[:8]
            yield f"{unit}.{segment}", index, doubt


def rows_of(output: Output, places: Sequence[str], source: Path, path: Path) -> Iterator[Flagged]:
    """`places` has that of each entry, as far as they are known. `path` is the output's."""
    formers = defaultdict[str, list[Entry]](list)
    for former in output.formers:
        if not former.settled:
            formers[former.successor].append(former.entry)
    places = [*places, *[""] * (len(output.entries) - len(places))]
    shown = set[str]()
    for key, index, doubt in doubts_of(output):
        entry = output.entries[index]
        earlier = list(chain.from_iterable(formers[name] for name in _sentence(output, index)))
        shown.update(_sentence(output, index))
        flags = ["replaced" if old.source == entry.source else "source_changed" for old in earlier]
        if not (flags or doubt.flags):
            continue
        sources = dict.fromkeys([*filter(None, [doubt.previous]), *(old.source for old in earlier)])
        yield Flagged(
            source,
            places[index],
            doubt.source,
            doubt.translation,
            worst_first(doubt.flags + flags),
            doubt.matches,
            doubt.confidence,
            path,
            key,
            "\n".join(sources),
            "\n".join(map(_wording, earlier)),
        )
    for old in (old for name, own in formers.items() if name not in shown for old in own):
        row = Flagged(source, "", "", "", ["removed"], [], 0.0, path)
        yield row._replace(previous_source=old.source, previous_translation=_wording(old))


def by_urgency(rows: Iterable[Flagged]) -> list[Flagged]:
    rank = list(FLAGS).index
    return sorted(rows, key=lambda row: (rank(row.flags[0]), -len(row.flags), row.confidence))


def _sentence(output: Output, first: int) -> Iterator[str]:
    """Yield the identity of an entry, and of those that continue its sentence."""
    yield output.entries[first].identity
    for index in range(first + 1, len(output.entries)):
        if not output.entries[index].continues:
            return
        yield output.entries[index].identity


def _wording(entry: Entry) -> str:
    return "\n".join(entry.corrections.values()) or entry.translation
