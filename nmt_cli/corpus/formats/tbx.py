"""Reads termbases in TBX, of 2008 and of 2019, an entry at a time."""

from collections.abc import Iterator
from pathlib import Path

from nmt_cli.corpus.formats import LabelledTexts
from nmt_cli.corpus.formats.xml_elements import Element, read_elements

_STATUSES = ("administrativeStatus", "normativeAuthorization", "usageStatus")
_NOT_TO_USE = ("deprecated", "superseded", "notrecommended", "obsolete", "forbidden")


def read_entries(path: Path, content: Iterator[bytes], encoding: str) -> Iterator[LabelledTexts]:
    """Yield each entry's preferred terms, and then once more for each synonym."""
    for entry in read_elements(path, content, {"termEntry", "conceptEntry"}, encoding):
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
    """Return the terms that may be used, the preferred ones first."""
    groups = section.children("tig", "termSec")
    groups += [group for each in section.children("ntig") for group in each.children("termGrp")]
    preferred, others = list[str](), list[str]()
    for group in groups:
        if not (status := _status(group)).startswith(_NOT_TO_USE):
            terms = preferred if status.startswith("preferred") else others
            terms += map(Element.text, group.children("term"))
    return preferred + others


def _status(group: Element) -> str:
    for note in group.children("termNote", "termNoteGrp", *_STATUSES):
        if note.attributes.get("type", note.tag) in _STATUSES:
            return note.text().strip().lower()
        if note.tag == "termNoteGrp" and (status := _status(note)):
            return status
    return ""
