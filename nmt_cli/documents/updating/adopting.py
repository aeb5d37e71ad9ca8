"""Puts on record a translation of running text that people made, as if they had edited ours."""

from collections.abc import Sequence

from rapidfuzz.distance import Postfix, Prefix

from nmt_cli.documents.structure import openings_of
from nmt_cli.documents.units import Document
from nmt_cli.documents.updating import layout
from nmt_cli.documents.updating.edits import Edited, adopted
from nmt_cli.documents.updating.record import Entry, Output
from nmt_cli.mining.aligning.aligner import align
from nmt_cli.mining.aligning.path import Group
from nmt_cli.mining.aligning.sentences import Sentence, Texts
from nmt_cli.reporting import Reporter
from nmt_cli.text.detection import Detector

_LEAST_EVIDENCE = 1.0  # Unrelated texts seldom reach it, and nor do translations of a line or two.
_LEAST_SHARE = 0.6  # This much of a translation's text has a source, and differs from it.
_LEAST_CHANCE = 0.002  # A text that is less likely to be in the target language is in another.
_UNTRANSLATED = "untranslated"  # No segment has this basis, so the model is asked for its unit.


def adopt(output: Output, source: Document, theirs: Document, language: str) -> Edited | None:
    """Give `output` its entries. Return None if `theirs` does not seem to translate `source`."""
    texts = Texts(_paragraphs(source), _paragraphs(theirs))
    ((groups, evidence),) = align([texts], None, Reporter())
    if evidence < _LEAST_EVIDENCE or not _is_translated(texts, groups, language):
        return None
    edited, matches = Edited(theirs), dict[int, int]()
    gaps = [*source.gaps]
    missing = set[int]()
    for sources, gap_index in _missing(groups, source, theirs):
        missing.update(sources)
        gaps[sources.stop] = theirs.gaps[gap_index]  # The translation will have them again.
    for group in groups:
        for index in (index for index in group.sources if index not in missing):
            unit = source.units[index]
            if _is_one_to_one(group):
                own = theirs.units[group.targets[0]]
                entry = adopted(own._replace(key=unit.key), unit.source)
                edited.units[id(entry)], matches[group.targets[0]] = own, len(output.entries)
            else:  # The record gets the model's translation, for which the person's text stands.
                entry = Entry(unit.source, unit.text, "model", unit.key, basis=_UNTRANSLATED)
            entry.gap, entry.continues = layout.gap_digest(gaps[index]), unit.continues
            if unit.anchor:  # Links in the source reach the heading by this name.
                entry.anchors = list(dict.fromkeys([*entry.anchors, unit.anchor]))
            output.entries.append(entry)
    output.last_gap = layout.gap_digest(gaps[-1])
    edited.added = [unit for index, unit in enumerate(theirs.units) if index not in matches]
    edited.changes = layout.find_changes(output, theirs, matches)
    return edited


def _paragraphs(document: Document) -> list[Sentence]:
    """The aligner takes each unit as if it were one sentence."""
    return list(map(Sentence, (unit.wording for unit in document.units), openings_of(document)))


def _is_translated(texts: Texts, groups: Sequence[Group], language: str) -> bool:
    translated = [
        sentence.text
        for sources, targets in map(texts.of_group, groups)
        for sentence in targets
        if sources and sentence.text not in (each.text for each in sources)
    ]
    if sum(map(len, translated)) < _LEAST_SHARE * sum(len(each.text) for each in texts.target):
        return False
    detector = Detector()
    return (
        not detector.knows(language)
        or detector.chance(" ".join(translated), [language]) > _LEAST_CHANCE
    )


def _missing(
    groups: Sequence[Group], source: Document, theirs: Document
) -> list[tuple[range, int]]:
    """Return each run of units that only the source has, and the gap in `theirs` where it belongs.

    A run counts only if it can be put there without touching anything that a person has made.
    """
    if not source.takes_new_gaps:
        return []
    plain = [Group(range(-1, 0), range(-1, 0)), *filter(_is_one_to_one, groups)]
    ends = (range(len(each.units), len(each.units) + 1) for each in (source, theirs))
    runs = []
    for before, after in zip(plain, [*plain[1:], Group(*ends)], strict=True):
        sources, at = range(before.sources.stop, after.sources.start), after.targets.start
        if sources and at == before.targets.stop:
            gap, first, last = (
                theirs.gaps[at],
                source.gaps[sources.start],
                source.gaps[sources.stop],
            )
            shared = Prefix.similarity(gap, first) + Postfix.similarity(gap, last)
            if shared >= len(gap):
                runs.append((sources, at))
    return runs


def _is_one_to_one(group: Group) -> bool:
    return len(group.sources) == len(group.targets) == 1
