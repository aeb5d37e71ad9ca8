"""Puts on record a translation of running text that people made, as if they had edited ours."""

import re
from collections.abc import Sequence

from rapidfuzz.distance import Postfix, Prefix

from nmt_cli.documents.structure import boundaries_of
from nmt_cli.documents.units import Document, Unit
from nmt_cli.documents.updating import layout
from nmt_cli.documents.updating.edits import Edited, adopted, retire
from nmt_cli.documents.updating.record import Doubt, Entry, Output
from nmt_cli.mining.aligning.aligner import align
from nmt_cli.mining.aligning.path import Group
from nmt_cli.mining.aligning.sentences import Sentence, Texts
from nmt_cli.mining.scoring.language import LEAST_CHANCE
from nmt_cli.reporting import Reporter
from nmt_cli.text.detection import Detector
from nmt_cli.translation.target.numbers import changes_a_number

_LEAST_EVIDENCE = 1.0  # Unrelated texts seldom reach it, and nor do translations of a line or two.
_LEAST_SHARE = 0.6  # This much of what is not copied from the source must have a partner there.
_COPIED_WORDS = 4  # A unit of this many words that equals its source was never translated.
_STALE = "stale"  # This matches no real basis, so an entry that has it gets translated.


def adopt(output: Output, source: Document, theirs: Document, language: str) -> Edited | None:
    """Give `output` its entries. Return None if `theirs` does not seem to translate `source`."""
    texts = Texts(_paragraphs(source), _paragraphs(theirs))
    ((groups, evidence),) = align([texts], None, Reporter())
    if evidence < _LEAST_EVIDENCE or not _is_translated(texts, groups, language):
        return None
    gaps, missing = [*source.gaps], set[int]()
    for sources, place in _missing(groups, source, theirs):
        missing.update(sources)
        # With their gap on record, the units that are put into it conflict with no edit.
        gaps[sources.stop] = theirs.gaps[place]
    edited, matches = Edited(theirs), dict[int, int]()
    for group in groups:
        for index in (index for index in group.sources if index not in missing):
            unit = source.units[index]
            if _is_one_to_one(group):
                own = theirs.units[group.targets[0]]
                entry = _entry(unit, own, source.takes_new_gaps)
                edited.units[id(entry)], matches[group.targets[0]] = own, len(output.entries)
            else:  # The record gets a machine translation, and their text counts as an edit of it.
                entry = Entry(unit.source, unit.text, "model", unit.key, basis=_STALE)
            entry.gap, entry.continues = layout.gap_digest(gaps[index]), unit.continues
            if unit.anchor:  # Links in the source reach the heading by this name.
                entry.anchors = list(dict.fromkeys([*entry.anchors, unit.anchor]))
            output.entries.append(entry)
    output.last_gap = layout.gap_digest(gaps[-1])
    edited.added = [unit for index, unit in enumerate(theirs.units) if index not in matches]
    retire(output, (adopted(unit, "") for unit in edited.added), settled=True)
    edited.changes = layout.find_changes(output, theirs, matches)
    return edited


def _paragraphs(document: Document) -> list[Sentence]:
    """The aligner takes each unit as if it were one sentence."""
    return list(map(Sentence, (unit.wording for unit in document.units), boundaries_of(document)))


def _entry(unit: Unit, translation: Unit, may_rewrite: bool) -> Entry:
    entry = adopted(translation._replace(key=unit.key), unit.source)
    if translation.wording == unit.wording and len(unit.wording.split()) >= _COPIED_WORDS:
        entry.by, entry.basis = "model" if may_rewrite else "source", _STALE
    elif _has_other_numbers(unit.wording, translation.wording):
        entry.doubts = [Doubt(unit.source, translation.wording, ["source_changed"])]
    return entry


def _has_other_numbers(source: str, target: str) -> bool:
    return changes_a_number(source, target) or changes_a_number(target, source)


def _is_translated(texts: Texts, groups: Sequence[Group], language: str) -> bool:
    """Lengths may agree by chance, so the numbers and the language must fit too."""
    joined = ([" ".join(s.text for s in side) for side in texts.of_group(g)] for g in groups)
    differing = [(source, target) for source, target in joined if source != target]
    pairs = [pair for pair in differing if all(pair)]
    translated = " ".join(target for _, target in pairs)
    if len(translated) <= _LEAST_SHARE * sum(len(target) for _, target in differing):
        return False
    numbered = [pair for pair in pairs if re.search(r"\d", "".join(pair))]
    if sum(_has_other_numbers(*pair) for pair in numbered) > max(1, len(numbered) / 2):
        return False
    detector = Detector()
    return not detector.knows(language) or detector.chance(translated, [language]) > LEAST_CHANCE


def _missing(
    groups: Sequence[Group], source: Document, theirs: Document
) -> list[tuple[range, int]]:
    """Return each run of units that only the source has, and the gap in `theirs` where it belongs.

    A run counts only if it can be put there without touching anything that a person has made.
    """
    may_have_moved = not all(group.sources for group in groups)
    if may_have_moved or not source.takes_new_gaps:
        return []
    start = Group(range(-1, 0), range(-1, 0))
    end = Group(*(range(len(each.units), len(each.units) + 1) for each in (source, theirs)))
    one_to_one = list(filter(_is_one_to_one, groups))
    runs = []
    for before, after in zip([start, *one_to_one], [*one_to_one, end], strict=True):
        sources, place = range(before.sources.stop, after.sources.start), after.targets.start
        if not sources or place != before.targets.stop:
            continue
        # Their gap must be what is left of the source's two when the run is cut out.
        gap, first, last = theirs.gaps[place], source.gaps[sources.start], source.gaps[sources.stop]
        if Prefix.similarity(gap, first) + Postfix.similarity(gap, last) >= len(gap):
            runs.append((sources, place))
    return runs


def _is_one_to_one(group: Group) -> bool:
    return len(group.sources) == len(group.targets) == 1
