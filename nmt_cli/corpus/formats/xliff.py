"""Reads XLIFF 1.2 and 2, a segment at a time. Trados's .sdlxliff and memoQ's .mqxliff are 1.2."""

from collections import ChainMap
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from nmt_cli.corpus.formats import Remarks, Unit
from nmt_cli.corpus.formats.inline_codes import segment_text
from nmt_cli.corpus.formats.xml_elements import Element, read_elements

UNTRANSLATED = ("new", "needs-translation")  # These are values of the attribute `state`.


class SegmentElements(NamedTuple):
    source: Element
    target: Element | None
    state: str


def read_units(
    path: Path, content: Iterator[bytes], encoding: str, remarks: Remarks, keeps_codes: bool
) -> Iterator[Unit]:
    """Yield the segments that have been translated."""
    for unit in read_elements(path, content, {"trans-unit", "unit"}, encoding):
        inherited = inherited_attributes(unit)
        if inherited.get("translate") == "no":
            remarks["units marked as not to be translated left out"] += 1
            continue
        data = original_data(unit)
        text_of = partial(segment_text, remarks=remarks, data=data, keeps_codes=keeps_codes)
        for segment in segments_of(unit):
            source = text_of(segment.source)
            target = text_of(segment.target) if segment.target else ""
            # Many tools never change the state `initial`, so only a copy counts as untranslated.
            pending = segment.state in UNTRANSLATED
            if pending or not target.strip() or (segment.state == "initial" and target == source):
                remarks["untranslated segments left out"] += 1
                continue
            assert segment.target
            yield Unit(
                segment.source.line,
                source,
                target,
                _language(segment.source, inherited, "source-language", "srcLang"),
                _language(segment.target, inherited, "target-language", "trgLang"),
                context_of(unit),
            )


def context_of(unit: Element) -> str:
    """Return the name of the unit's resource, or else its id."""
    return next(filter(None, map(unit.attributes.get, ("resname", "name", "id"))), "")


def inherited_attributes(unit: Element) -> dict[str, str]:
    return dict(ChainMap(unit.attributes, *(each.attributes for each in unit.ancestors())))


def original_data(unit: Element) -> dict[str, str]:
    """Return the codes that XLIFF 2 keeps apart from the text, by id."""
    originals = (each for group in unit.children("originalData") for each in group.children("data"))
    return {each.attributes.get("id", ""): each.text() for each in originals}


def segments_of(unit: Element) -> Iterator[SegmentElements]:
    if unit.tag == "unit":
        for segment in unit.children("segment"):
            if source := segment.child("source"):
                state = segment.attributes.get("state", "")
                yield SegmentElements(source, segment.child("target"), state)
        return
    target = unit.child("target")
    state = target.attributes.get("state", "") if target else ""
    sources, targets = (dict(_marked(side)) for side in (unit.child("seg-source"), target))
    if sources and targets:
        yield from (SegmentElements(each, targets.get(mid), state) for mid, each in sources.items())
    elif source := unit.child("source") or unit.child("seg-source"):
        yield SegmentElements(source, target, state)


def _marked(element: Element | None) -> Iterator[tuple[str, Element]]:
    """Yield each <mrk mtype="seg"> of a paragraph, which holds a sentence, with its id."""
    for child in element.children("mrk", "g") if element else []:
        if child.attributes.get("mtype") == "seg":
            yield child.attributes.get("mid", ""), child
        else:
            yield from _marked(child)


def _language(side: Element, inherited: dict[str, str], *names: str) -> str:
    stated = (*map(inherited.get, names), side.attributes.get("xml:lang"))
    return next(filter(None, stated), "")
