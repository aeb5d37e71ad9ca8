"""Termbases in TBX, of 2008 and of 2019, an entry at a time."""

from collections.abc import Iterator
from pathlib import Path

from nmt_cli.corpus.formats import LabelledTexts
from nmt_cli.corpus.formats.xml_elements import Element, read_elements

_NOT_TO_USE = ("deprecated", "superseded", "notrecommended", "obsolete", "forbidden")


def read_entries(path: Path, content: Iterator[bytes]) -> Iterator[LabelledTexts]:
    """An entry's preferred terms, and then the same with each synonym in its place."""
    for entry in read_elements(path, content, {"termEntry", "conceptEntry"}):
        terms: dict[str, list[str]] = {}
        for section in entry.children("langSet", "langSec"):
            language = section.attributes.get("xml:lang") or section.attributes.get("lang", "")
            terms.setdefault(language, []).extend(_terms(section))
        first = {language: found[0] for language, found in terms.items() if found}
        yield LabelledTexts(entry.line, first)
        for language, found in terms.items():
            for synonym in found[1:]:
                yield LabelledTexts(entry.line, first | {language: synonym})


def _terms(section: Element) -> list[str]:
    groups = section.children("tig", "termSec")
    groups += [group for each in section.children("ntig") for group in each.children("termGrp")]
    usable = [group for group in groups if not _status(group).startswith(_NOT_TO_USE)]
    usable.sort(key=lambda group: not _status(group).startswith("preferred"))
    return [term.text() for group in usable for term in group.children("term")]


def _status(group: Element) -> str:
    notes = group.children("termNote", "administrativeStatus")
    kinds = ("administrativeStatus", "normativeAuthorization", "usageStatus")
    stated = (note for note in notes if note.attributes.get("type", note.tag) in kinds)
    return next((note.text().strip().lower() for note in stated), "")
