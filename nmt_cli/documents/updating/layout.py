"""Carrying over what a person has done between the units, such as adding a paragraph.

It is a three-way merge of what was written last time, the output as it is now, and the new
translation. Each is a list in which gaps and units alternate. In the first, a gap is a digest and
a unit is its index. The others are compared with it in that form.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from nmt_cli.documents.units import (
    END_OF_PART,
    Document,
    LostEditError,
    digest,
    interleaved,
    part_digest,
)
from nmt_cli.documents.updating.matching import Matches, numbered
from nmt_cli.documents.updating.record import Output

Item = str | int | None  # None is a unit that was not written last time.


class Change(NamedTuple):
    """A person has put `new` in place of `old`, which was at `start` in what was written."""

    start: int
    old: list[Item]
    new: list[str | int]  # An item is a text, or the index of a unit that has been moved here.
    place: str
    is_last: bool  # It reaches to the end of the file.


def find_changes(written: Output, edited: Document, matches: Matches) -> list[Change]:
    """`matches` gives, for each unit of the edited output, the entry that it was."""
    base = _items(written.gaps, range(len(written.entries)))
    now = _items(map(gap_digest, edited.gaps), map(matches.get, range(len(edited.units))))
    texts = interleaved(edited.gaps, [unit.text for unit in edited.units])
    changes = []
    for start, end, first, last in _differences(base, now):
        new = [item if isinstance(item := now[n], int) else texts[n] for n in range(first, last)]
        place = edited.units[min(first // 2, len(edited.units) - 1)].place if edited.units else ""
        changes.append(Change(start, base[start:end], new, place or "its start", end == len(base)))
    return changes


def merge(
    changes: Sequence[Change], texts: list[str], gaps: list[str], kept: Matches, places: Matches
) -> tuple[list[str], list[str]]:
    """Make the changes in a new translation, and return its texts and gaps.

    `places` gives, for each of its units, the entry whose place it has. `kept` has only those whose
    source is the same.
    """
    chunks = interleaved(gaps, texts)
    items = _items(map(gap_digest, gaps), map(kept.get, range(len(texts))))
    positions = {old: 2 * new + 1 for new, old in places.items()}
    merged, changed = list(chunks), set[int]()
    for change in changes:
        units = {item for item in change.old if isinstance(item, int)}
        if units and not change.new and positions.keys().isdisjoint(units):
            continue  # The source has lost what the person had deleted.
        moved = {item for item in change.new if isinstance(item, int)}
        start = _find(change, items, positions) if moved <= positions.keys() else None
        if start is None or not changed.isdisjoint(range(start, start + len(change.old))):
            if _is_only_spacing(change):
                continue
            raise LostEditError(
                f"it was edited near {change.place}, where its source has changed too"
            )
        new = "".join(chunks[positions[x]] if isinstance(x, int) else x for x in change.new)
        if change.old:
            changed.update(range(start, start + len(change.old)))
            merged[start : start + len(change.old)] = [new, *[""] * (len(change.old) - 1)]
        elif start:
            merged[start - 1] += new
        else:
            merged[0] = new + merged[0]
    return merged[1::2], merged[::2]


def gap_digest(gap: str) -> str:
    """The commonest gaps, none and a blank line, have short digests, to keep the record small."""
    if END_OF_PART in gap:
        return " ".join(map(part_digest, gap.split(END_OF_PART)[:-1]))
    return {"\n\n": "", "": "-"}.get(gap, digest(gap)[:8])


def _find(change: Change, items: list[Item], positions: dict[int, int]) -> int | None:
    """Find a change's place by the unit before it or the one after, if its own items are intact."""
    start, end = change.start, change.start + len(change.old)
    before, after = start // 2 - 1, end // 2
    neighbours = [before, after] if start % 2 == 0 else [after, before]
    for unit in neighbours:
        if unit < 0:
            at = start
        elif unit == after and change.is_last:
            at = len(items) - len(change.old)
        elif unit in positions:
            at = start + positions[unit] - (2 * unit + 1)  # It has moved as far as the unit has.
        else:
            continue
        if 0 <= at <= len(items) and items[at : at + len(change.old)] == change.old:
            return at
    return None


def _is_only_spacing(change: Change) -> bool:
    """Editors add and remove blank lines by themselves, which is no reason to stop an update."""
    blank = {gap_digest("\n" * count) for count in range(4)}
    is_blank = all(isinstance(item, str) and not item.strip() for item in change.new)
    return is_blank and blank.issuperset(change.old)


def _items(gaps: Iterable[str], units: Iterable[int | None]) -> list[Item]:
    return interleaved(list[Item](gaps), list[Item](units))


def _differences(old: list[Item], new: list[Item]) -> Iterator[tuple[int, int, int, int]]:
    """Yield each range that differs, in `old` and then in `new`."""
    start = first = 0
    for block in Levenshtein.opcodes(*numbered(old, new)).as_matching_blocks():
        if (start, first) != (block.a, block.b):
            yield start, block.a, first, block.b
        start, first = block.a + block.size, block.b + block.size
