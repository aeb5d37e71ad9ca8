"""Finding what people have done to an output since it was written, and putting that on record."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field

from nmt_cli.documents.units import Document, Unit, digest
from nmt_cli.documents.updating import layout, matching
from nmt_cli.documents.updating.record import (
    Doubt,
    Entry,
    Former,
    Output,
    corrected_source,
    identity,
)


@dataclass
class Edited:
    """An output as it is now, with what its entries cannot hold."""

    document: Document
    units: dict[int, Unit] = field(default_factory=dict)  # Each is under `id(entry)`.
    added: list[Unit] = field(default_factory=list)  # These have no entry.
    unfinished: dict[str, Unit] = field(default_factory=dict)  # Each is under its identity.
    changes: list[layout.Change] = field(default_factory=list)


def take_edits(output: Output, document: Document) -> Edited:
    """Give each entry the text that its unit has now, and mark those that a person has changed."""
    matches, edited = _trace(output.entries, document), Edited(document)
    if not document.is_catalogue:
        edited.changes = layout.find_changes(output, document, matches)
    recorded = {entry.translation for entry in output.entries}
    revised = set[str]()
    for index, unit in enumerate(document.units):
        if document.is_bilingual and unit.pending:
            if unit.wording == unit.source:  # Tools fill an untranslated target with its source.
                unit = unit._replace(wording="")
            edited.unfinished[identity(unit.key, unit.source)] = unit
            if not unit.wording:
                continue
        if index in matches:
            entry = output.entries[matches[index]]
            if (unit.wording, _state(unit)) != (entry.translation, entry.state):
                _mark_as_persons(entry, unit, output)
                revised.add(entry.identity)
            describe(entry, unit)
        elif not document.is_bilingual:
            edited.added.append(unit)
            continue
        elif unit.is_fuzzy and unit.wording in recorded:
            continue  # msgmerge has copied the translation of another source.
        else:
            entry = adopted(unit, unit.source)
            if recorded and unit.is_fuzzy and not entry.doubts:
                entry.doubts = [Doubt(unit.source, unit.wording, ["fuzzy"])]
            output.entries.append(entry)
        edited.units[id(entry)] = unit
    settle(output, revised)
    return edited


def take_written(output: Output, written: Document, gaps: list[str]) -> None:
    """Describe the entries as the new output reads back, which is how a later run will see it."""
    entries = output.entries
    if len(written.units) == len(entries) and not written.is_catalogue:
        matches, gaps = {index: index for index in range(len(entries))}, written.gaps
    else:
        matches = _trace(entries, written)
    for index, unit in enumerate(written.units):
        if index in matches:
            describe(entries[matches[index]], unit)
    *before, output.last_gap = map(layout.gap_digest, gaps)
    for entry, gap in zip(entries, before, strict=True):
        entry.gap = gap


def adopted(unit: Unit, source: str) -> Entry:
    """Make the entry for a translation of `source` that nmt did not write."""
    entry = Entry(source, "", "person", unit.key)
    describe(entry, unit)
    return entry


def describe(entry: Entry, unit: Unit) -> None:
    """Make an entry say what its unit has in the output."""
    entry.translation, entry.state = unit.wording, _state(unit)
    entry.spelling = None if unit.text == unit.wording else unit.text
    if unit.anchor:
        entry.anchors = list(dict.fromkeys([unit.anchor, *entry.anchors]))
    if unit.fuzzy_source is not None:
        flag = "source_changed" if unit.fuzzy_source else "fuzzy"
        entry.doubts = [Doubt(unit.source, unit.wording, [flag], previous=unit.fuzzy_source)]


def retire(
    output: Output, entries: Iterable[Entry], successor: str = "", settled: bool = False
) -> None:
    """Keep on record those of the entries that are a person's work."""
    for entry in entries:
        if entry.is_persons:
            entry.gap, entry.doubts = "", []
            output.formers.append(Former(entry, successor, settled))


def retire_overwritten(output: Output, edited: Edited) -> None:
    """Keep the wording of a unit that was marked as untranslated, if it has now been replaced."""
    for entry in output.entries if edited.unfinished else ():
        unit = edited.unfinished.get(entry.identity)
        if unit and not set(unit.wording.split()) <= set(entry.translation.split()):
            retire(output, [adopted(unit, unit.source)], entry.identity)


def retire_language(output: Output) -> None:
    """Empty an output that gets another language. New keys keep its wordings from coming back."""
    retire(output, output.entries, settled=True)
    output.entries = []
    for former in output.formers:
        former.entry.key += f" ({output.languages})"


def settle(output: Output, successors: Container[str]) -> None:
    """Stop listing the wordings that these units replaced, as a person has now dealt with them."""
    for former in output.formers:
        former.settled |= former.successor in successors


def retire_correction(output: Output, key: str, wording: str) -> None:
    """Keep a correction that could not be written. Its key is no unit's, so it never comes back."""
    retire(output, [Entry(corrected_source(key), wording, "person", key="(review list)")])


def _trace(entries: list[Entry], document: Document) -> matching.Matches:
    units = document.units
    if document.is_bilingual:
        return matching.equal(
            [(e.key, e.source) for e in entries], [(u.key, u.source) for u in units]
        )
    if document.is_catalogue:
        return matching.equal([entry.key for entry in entries], [unit.key for unit in units])
    old, new = [entry.translation for entry in entries], [unit.wording for unit in units]
    matches = matching.with_changed(matching.equal(old, new), old, new, by_place=True)
    return matching.without_parts(matches, old, new)


def _mark_as_persons(entry: Entry, unit: Unit, output: Output) -> None:
    # If a segment was corrected both in the output and in the review list, the output wins.
    for key, wording in entry.corrections.items():
        if wording not in unit.wording:
            retire_correction(output, key, wording)
    entry.by = "person"
    entry.doubts, entry.corrections, entry.basis = [], {}, ""
    entry.lessons, entry.corrected = [], {}


def _state(unit: Unit) -> str:
    return "" if unit.state in ("", unit.wording) else digest(unit.state)[:8]
