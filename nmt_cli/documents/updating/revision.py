"""Deciding, for each unit of a source, whether its translation stays or is made again."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass

from nmt_cli.documents.segments import Recorder, Segment, Translate
from nmt_cli.documents.translating import Translations
from nmt_cli.documents.units import ROW_SEPARATOR, Document, Unit, digest
from nmt_cli.documents.updating import matching
from nmt_cli.documents.updating.corrections import Corrector
from nmt_cli.documents.updating.edits import Edited, adopted, retire, retire_correction, settle
from nmt_cli.documents.updating.record import Doubt, Entry, Output, identity
from nmt_cli.text.pieces import shown
from nmt_cli.translation.flags import worst_first


@dataclass
class Counts:
    segments: int = 0  # This many were translated in this run.
    from_memory: int = 0
    missing: int = 0  # This many units had no translation.
    stale: int = 0  # This many had one that was out of date.


class Revision:
    """An update of `output`, the record's part for one file, to a new version of its source."""

    def __init__(
        self,
        output: Output,
        source: Document,
        edited: Edited | None,
        elsewhere: Mapping[str, Entry],
    ) -> None:
        """`elsewhere` has the entries of all outputs by their identities, as text may move."""
        self._output, self._source, self._old = output, source, output.entries
        self._unfinished = edited.unfinished if edited else {}
        self._todo = dict[int, Unit]()  # These are translated anew. The keys are their indices.
        self._corrected = set[str]()  # It has the identities of the units that took a correction.
        self.counts = Counts()
        added = self._adopt(edited.added if edited and source.is_catalogue else [])
        self.kept = self._unchanged()  # It maps a unit to the old entry that has its source.
        self.places = self._with_changed(self.kept)  # It also has the units whose source changed.
        kept = set(self.kept.values())
        gone = [entry for index, entry in enumerate(self._old) if index not in kept]
        if edited and source.is_catalogue:
            worth_keeping = (id(entry) for entry in gone if entry.by in ("person", "source"))
            units = [edited.units[key] for key in worth_keeping if key in edited.units]
            source.follow(edited.document, added, units)
        self._identities = [identity(unit.key, unit.source) for unit in source.units]
        self._retire_gone()
        self._entries = self._find_entries(elsewhere)

    @property
    def changes_nothing(self) -> bool:
        """Whether the source has the units that it had, in their order, and each one stays."""
        unmoved = {index: index for index in range(len(self._old))}
        return not self._todo and len(self._entries) == len(unmoved) and self.kept == unmoved

    def plan(self, translations: Translations, is_new_model: bool, force: bool) -> None:
        """Choose the units to translate, and ask for their segments."""
        for sentence in self._sentences():
            first = sentence[0]
            unfinished = self._unfinished.get(self._identities[first])
            if force or (unfinished and not unfinished.wording):
                self._discard(sentence)
            elif not unfinished and self._stays(sentence, translations, is_new_model):
                continue
            for index in sentence:
                self._todo[index] = unfinished or self._unit_to_translate(index)
            recorder = Recorder(self._corrector(first, translations.ask))
            self._todo[first].translated(recorder)
            if recorder.origin == "source":  # It has nothing to translate.
                continue
            if self._entries[first] or first in self.places:
                self.counts.stale += 1
            else:
                self.counts.missing += 1

    def finish(self, translations: Translations) -> None:
        """Give the output its new entries, once the segments have been translated."""
        entries, successors = list[Entry](), self._output.successors
        for sentence in self._sentences():
            corrector = self._corrector(sentence[0], translations.get)
            for index in sentence:
                unit, entry = self._source.units[index], self._entries[index]
                if index in self._todo or not entry:
                    has_former = self._identities[index] in successors
                    bearing = _look_up(self._todo[index], translations)
                    entry = self._translated(index, corrector, has_former)
                    if entry.by != "person":
                        entry.basis = _basis(bearing)
                        entry.lessons = sorted({each for s in bearing for each in s.lessons})
                entry.key, entry.continues = unit.key, unit.continues
                if unit.anchor:
                    earlier = self._old[self.places[index]].anchors if index in self.places else []
                    entry.anchors = list(dict.fromkeys([*earlier, unit.anchor]))
                entries.append(entry)
            for key, wording in corrector.unused.items():
                retire_correction(self._output, key, wording)
        settle(self._output, self._corrected)
        distinct = {(f.entry.identity, f.entry.text): f for f in self._output.formers}
        self._output.formers = list(distinct.values())
        self._output.entries = entries

    def _adopt(self, added: list[Unit]) -> list[Unit]:
        """Take a catalogue's translations that have no entry. Return those with no source."""
        sources = {unit.key: unit.source for unit in self._source.units}
        known = [unit for unit in added if unit.key in sources and unit.wording.strip()]
        self._old = [*self._old, *(adopted(unit, sources[unit.key]) for unit in known)]
        return [unit for unit in added if unit.key not in sources]

    def _unchanged(self) -> matching.Matches:
        old, units = self._old, self._source.units
        kept = matching.equal([(e.key, e.source) for e in old], [(u.key, u.source) for u in units])
        if self._source.is_bilingual:
            return kept
        if self._source.is_catalogue:  # A key may get a new name.
            return matching.with_moved(kept, [e.source for e in old], [u.source for u in units])
        # A table's row may get a new id, when its other cells change.
        return matching.with_moved(kept, _without_rows(old), _without_rows(units))

    def _with_changed(self, kept: matching.Matches) -> matching.Matches:
        """Add the units that have taken the place of an entry with another source."""
        old, units, is_catalogue = self._old, self._source.units, self._source.is_catalogue
        if is_catalogue:  # A PO file's keys are its contexts, which many messages share.
            uses = Counter(unit.key for unit in units)
            keys = [unit.key if unit.key and uses[unit.key] == 1 else None for unit in units]
            kept = matching.with_moved(kept, [entry.key for entry in old], keys)
        sources = [entry.source for entry in old], [unit.source for unit in units]
        return matching.with_changed(kept, *sources, by_place=not is_catalogue)

    def _retire_gone(self) -> None:
        """Keep people's translations of changed sources on record, each with its successor."""
        kept, live = set(self.kept.values()), set(self._identities)
        successors = {old: self._identities[new] for new, old in self.places.items()}
        followed = {entry.identity: successors.get(n, "") for n, entry in enumerate(self._old)}
        for former in self._output.formers:
            if former.successor not in live:
                former.successor = followed.get(former.successor, "")
        for index, entry in enumerate(self._old):
            if index not in kept:
                retire(self._output, [entry], successors.get(index, ""))

    def _find_entries(self, elsewhere: Mapping[str, Entry]) -> list[Entry | None]:
        """Give each unit its old entry, a person's former one, or one from another place."""
        formers = {former.entry.identity: former for former in self._output.formers}
        entries, returned = list[Entry | None](), set[int]()
        for index, name in enumerate(self._identities):
            if index in self.kept:
                entries.append(self._old[self.kept[index]])
            elif former := formers.pop(name, None):
                entries.append(former.entry)
                returned.add(id(former))
            else:
                entries.append(deepcopy(elsewhere.get(name)))
        self._output.formers = [f for f in self._output.formers if id(f) not in returned]
        return entries

    def _sentences(self) -> Iterator[range]:
        """Yield the indices of the units that are translated together, which is mostly one."""
        units = self._source.units
        starts = [index for index, unit in enumerate(units) if not unit.continues]
        return map(range, starts, [*starts[1:], len(units)])

    def _stays(self, sentence: range, translations: Translations, is_new_model: bool) -> bool:
        entries = [entry for index in sentence if (entry := self._entries[index])]
        if len(entries) < len(sentence) or entries[0].corrections:
            return False
        if any(entry.by == "person" for entry in entries):
            return True
        unit = self._source.units[sentence[0]]
        return not _is_stale(entries[0], unit, translations, is_new_model)

    def _discard(self, sentence: range) -> None:
        for index in sentence:
            if entry := self._entries[index]:
                retire(self._output, [entry], self._identities[index])
            self._entries[index] = None

    def _unit_to_translate(self, index: int) -> Unit:
        """A correction also replaces a translation that the source file has."""
        unit, entry = self._source.units[index], self._entries[index]
        if entry and entry.corrections and unit.retranslate:
            return unit._replace(translate=unit.retranslate)
        return unit

    def _corrector(self, index: int, translate: Translate) -> Corrector:
        if entry := self._entries[index]:
            return Corrector(entry.corrections, entry.corrected, translate)
        return Corrector({}, {}, translate)

    def _translated(self, index: int, corrector: Corrector, has_former: bool) -> Entry:
        unit, old, recorder = self._todo[index], self._entries[index], Recorder(corrector)
        text, segments = unit.translated(recorder), recorder.segments
        entry = Entry(unit.source, text, recorder.origin)
        is_corrected = any(segment.corrected for segment in segments)
        if is_corrected:
            entry.by = "person"
            entry.corrected = (old.corrected if old else {}) | corrector.used
            self._corrected.add(self._identities[index])
        if old and old.by == "person":
            if is_corrected:
                retire(self._output, [old], settled=True)
            elif old.identity in self._unfinished:  # Only its empty forms have been translated.
                entry.by = "person"
            else:  # None of its corrections could be used.
                old.corrections = {}
                return old
        if not unit.continues:
            self.counts.segments += sum(segment.passages for segment in segments)
            self.counts.from_memory += sum(segment.remembered for segment in segments)
            doubtful = (s for s in segments if s.flags or (has_former and s.passages))
            entry.doubts = list(map(_doubt, doubtful))
        return entry


def _without_rows(units: Sequence[Entry | Unit]) -> list[tuple[str, str]]:
    """Return each unit's key and source, without the row's id that a cell's key has."""
    return [(unit.key.partition(ROW_SEPARATOR)[0], unit.source) for unit in units]


def _is_stale(entry: Entry, unit: Unit, translations: Translations, is_new_model: bool) -> bool:
    if not unit.pending:  # The source has its own translation, which may have changed.
        return True
    if entry.by == "source":
        return False
    if entry.by == "model" and is_new_model:
        return True
    segments = _look_up(unit, translations)
    lessons = {each for segment in segments for each in segment.closest_lessons}
    return _basis(segments) != entry.basis or not lessons.issubset(entry.lessons)


def _look_up(unit: Unit, translations: Translations) -> list[Segment]:
    """Return a unit's segments with their terms and matches, if the run has any to look up."""
    recorder = Recorder(translations.look_up)
    if translations.has_basis:
        unit.translated(recorder)
    return recorder.segments


def _basis(segments: list[Segment]) -> str:
    basis = [each for segment in segments for each in segment.basis]
    return digest("\0".join(basis))[:8] if basis else ""


def _doubt(segment: Segment) -> Doubt:
    source, target = (shown(side).strip() for side in (segment.source, segment.target))
    confidence = round(segment.confidence, 2)
    flags = worst_first(segment.flags)
    return Doubt(source, target, flags, confidence, segment.matches, count=segment.count)
