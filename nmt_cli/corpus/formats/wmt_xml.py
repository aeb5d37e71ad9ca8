"""Reads WMT's XML test sets, in use since 2021, which hold sources, references and outputs.

Each <doc> has one <src>, a <ref> for each translator and a <hyp> for each system. Their <seg>
elements go together by id, and a translator may have left out any of them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from nmt_cli.corpus.formats import Unit
from nmt_cli.corpus.formats.xml_elements import Element, read_elements
from nmt_cli.errors import NmtError
from nmt_cli.text.languages import likeness
from nmt_cli.text.lines import error_at, name_of


class SegmentId(NamedTuple):
    document: str
    segment: str


Texts = dict[SegmentId, str]  # Unnormalised, in the file's order.


@dataclass
class Dataset:
    name: str
    sources: Texts = field(default_factory=dict)
    references: dict[str, Texts] = field(default_factory=dict)  # By translator.
    systems: dict[str, Texts] = field(default_factory=dict)
    languages: dict[str, str] = field(default_factory=dict)  # By tag: src, ref or hyp.
    lines: dict[SegmentId, int] = field(default_factory=dict)  # Where each source stands.
    test_suites: set[str] = field(default_factory=set)  # Documents that WMT does not score.

    def first_reference(self, segment: SegmentId) -> str:
        texts = (reference.get(segment) for reference in self.references.values())
        return next(filter(None, texts), "")

    def scored_segments(self) -> list[SegmentId]:
        """Return the segments outside test suites that have a reference, as sacrebleu does."""
        segments = (each for each in self.sources if each.document not in self.test_suites)
        return [each for each in segments if not self.references or self.first_reference(each)]

    def require_references(self) -> None:
        if not (self.references and self.scored_segments()):
            raise NmtError(
                f"{self.name} has no reference translation. Name the file of this test set "
                "that has <ref> elements."
            )


def read_dataset(path: Path, content: Iterator[bytes], encoding: str) -> Dataset:
    dataset = Dataset(name_of(path))
    for part in read_elements(path, content, {"src", "ref", "hyp"}, encoding):
        _add(dataset, part, path)
    if not dataset.sources:
        raise NmtError(
            f"{dataset.name} has no <seg> inside a <src>, so it is not a test set in WMT's XML. "
            "Save its sentences as plain text."
        )
    return dataset


def read_side(path: Path, content: Iterator[bytes], encoding: str, side: str) -> Iterator[str]:
    """Yield the sources, or their first references, or else the output of the only system."""
    dataset = read_dataset(path, content, encoding)
    if side == "source":
        return iter(dataset.sources.values())
    if not dataset.references and len(dataset.systems) == 1:
        (output,) = dataset.systems.values()
        return (output.get(segment, "") for segment in dataset.sources)
    dataset.require_references()
    return map(dataset.first_reference, dataset.sources)


def read_units(path: Path, content: Iterator[bytes], encoding: str) -> Iterator[Unit]:
    """Yield each scored source with its first reference."""
    dataset = read_dataset(path, content, encoding)
    dataset.require_references()
    stated = dataset.languages.get("src", ""), dataset.languages.get("ref", "")
    languages = stated if all(stated) else ("", "")
    for each in dataset.scored_segments():
        source, target = dataset.sources[each], dataset.first_reference(each)
        yield Unit(dataset.lines[each], source, target, *languages)


def _add(dataset: Dataset, part: Element, path: Path) -> None:
    """Add one <src>, <ref> or <hyp>."""
    if not (doc := next((each for each in part.ancestors() if each.tag == "doc"), None)):
        raise error_at(path, part.line, f"this <{part.tag}> is outside every <doc>. Put it in one.")
    document = doc.attributes.get("id", "")
    if "testsuite" in doc.attributes:
        dataset.test_suites.add(document)
    # WMT's own tools have written `language` on system outputs.
    if language := part.attributes.get("lang") or part.attributes.get("language"):
        first = dataset.languages.setdefault(part.tag, language)
        if not likeness(first, language):
            cause = f"this <{part.tag}> is in {language}, but an earlier one is in {first}."
            raise error_at(path, part.line, f"{cause} Put each language pair in its own file.")
    if part.tag == "src":
        texts = dataset.sources
    elif part.tag == "ref":
        texts = dataset.references.setdefault(part.attributes.get("translator", ""), {})
    else:
        texts = dataset.systems.setdefault(part.attributes.get("system", ""), {})
    for position, seg in enumerate(_segments(part), 1):
        segment = SegmentId(document, seg.attributes.get("id", str(position)).strip())
        where = f"segment {segment.segment} of document {document}"
        if segment in texts:
            remedy = "Give each document its own id, and each translator and system a name."
            raise error_at(path, seg.line, f"{where} is there twice. {remedy}")
        if part.tag == "src":
            dataset.lines[segment] = seg.line
        elif segment not in dataset.sources:
            raise error_at(
                path, seg.line, f"{where} has no source. Give it the id of one in <src>."
            )
        texts[segment] = " ".join(seg.text().split())


def _segments(element: Element) -> Iterator[Element]:
    for child in element.children("p", "seg"):
        yield from [child] if child.tag == "seg" else _segments(child)
