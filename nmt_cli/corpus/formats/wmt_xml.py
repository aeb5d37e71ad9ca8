"""WMT's XML test sets, in use since 2021. One file holds sources, references and system outputs.

Each <doc> has one <src>, a <ref> for each translator and a <hyp> for each system. Their <seg>
elements go together by id, and a translator may have left out any of them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from nmt_cli.corpus.formats.xml_elements import Element, read_elements
from nmt_cli.errors import NmtError
from nmt_cli.text.languages import UNNAMED, Languages, likeness
from nmt_cli.text.lines import name_of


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
        """As in sacrebleu: those outside test suites that some translator has translated."""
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
        _add(dataset, part)
    if not dataset.sources:
        raise NmtError(
            f"{dataset.name} has no <seg> inside a <src>, so it is not a test set in WMT's XML. "
            "Save its sentences as plain text."
        )
    return dataset


def read_side(path: Path, content: Iterator[bytes], encoding: str, side: str) -> Iterator[str]:
    """Every source, or for each its first reference. A file with none gives its one system."""
    dataset = read_dataset(path, content, encoding)
    if side == "source":
        return iter(dataset.sources.values())
    if not dataset.references and len(dataset.systems) == 1:
        (output,) = dataset.systems.values()
        return (output.get(segment, "") for segment in dataset.sources)
    dataset.require_references()
    return map(dataset.first_reference, dataset.sources)


def read_pairs(
    path: Path, content: Iterator[bytes], encoding: str
) -> tuple[Languages, Iterator[tuple[int, str, str]]]:
    """The languages, and each scored source with its line and its first reference."""
    dataset = read_dataset(path, content, encoding)
    dataset.require_references()
    source, target = dataset.languages.get("src"), dataset.languages.get("ref")
    pairs = (
        (dataset.lines[each], dataset.sources[each], dataset.first_reference(each))
        for each in dataset.scored_segments()
    )
    return Languages(source, target) if source and target else UNNAMED, pairs


def _add(dataset: Dataset, part: Element) -> None:
    """Add one <src>, <ref> or <hyp>."""

    def fault(element: Element, cause: str) -> NmtError:
        return NmtError(f"{dataset.name}, line {element.line}: {cause}")

    if not (doc := next((each for each in part.ancestors() if each.tag == "doc"), None)):
        raise fault(part, f"this <{part.tag}> is outside every <doc>. Put it in one.")
    document = doc.attributes.get("id", "")
    if "testsuite" in doc.attributes:
        dataset.test_suites.add(document)
    # WMT's own tools have written `language` on system outputs.
    if language := part.attributes.get("lang") or part.attributes.get("language"):
        first = dataset.languages.setdefault(part.tag, language)
        if not likeness(first, language):
            cause = f"this <{part.tag}> is in {language}, but an earlier one is in {first}."
            raise fault(part, f"{cause} Put each language pair in its own file.")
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
            raise fault(seg, f"{where} is there twice. {remedy}")
        if part.tag == "src":
            dataset.lines[segment] = seg.line
        elif segment not in dataset.sources:
            raise fault(seg, f"{where} has no source. Give it the id of a <seg> in <src>.")
        texts[segment] = " ".join(seg.text().split())


def _segments(element: Element) -> Iterator[Element]:
    for child in element.children("p", "seg"):
        yield from [child] if child.tag == "seg" else _segments(child)
