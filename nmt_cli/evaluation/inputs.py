"""Reads references and system outputs, and pairs their lines.

Text is never normalised here, so that a score is the one that sacrebleu gives for the same files.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from itertools import chain, compress
from pathlib import Path
from typing import NamedTuple

import regex

from nmt_cli.corpus.formats import sgml, wmt_xml
from nmt_cli.corpus.prefixes import language_of
from nmt_cli.corpus.reading.identify import Format, identify
from nmt_cli.corpus.reading.monolingual import has_tab_columns, text_blocks
from nmt_cli.errors import NmtError, option
from nmt_cli.reporting import Reporter
from nmt_cli.text.lines import align, name_of
from nmt_cli.text.normalization import normalize


class Translation(NamedTuple):
    """One reference translation of a test set, or one system's output."""

    name: str
    lines: Sequence[str]


class Reader:
    """Reads references, then outputs. The first XML or SGML file sets the order of the others."""

    def __init__(self, encoding: str, reporter: Reporter) -> None:
        self._encoding, self._reporter = encoding, reporter
        self.language: str | None = None  # The references' language, if a file gives it.
        self._first_sgml: tuple[str, list[sgml.SgmlSentence]] | None = None
        self._first_xml: wmt_xml.Dataset | None = None

    def references(self, paths: Sequence[Path], num_refs: int | None = None) -> list[Translation]:
        """`num_refs` is the number of tab-separated references on each line of plain text."""
        found = [each for path in paths for each in self._references_in(path, num_refs)]
        if not any(line.strip() for each in found for line in each.lines):
            raise NmtError(f"Nothing to score against: {found[0].name} has only blank lines.")
        self.language = self.language or language_of(paths[0])
        return found

    def systems(self, paths: Sequence[Path]) -> list[Translation]:
        """With no `paths`, return the outputs that the XML file of the references holds, if any."""
        if not paths and self._first_xml and self._first_xml.systems:
            return list(self._xml_systems(self._first_xml))
        return [each for path in paths for each in self._systems_in(path)]

    def sources(self, path: Path | None, reference: Translation) -> Sequence[str]:
        """Return a source for each line. With no `path`, only an XML test set can give them."""
        if path is None:
            xml = self._first_xml
            return [xml.sources[segment] for segment in xml.scored_segments()] if xml else []
        sides = [(name, self._scored(lines)) for name, lines in (self._source_in(path), reference)]
        lines = [source for source, _ in align(sides)]
        return lines + [""] * (len(reference.lines) - len(lines))  # It may end in blank lines.

    def pair(
        self, systems: Sequence[Translation], references: Sequence[Translation]
    ) -> tuple[list[Sequence[str]], list[Sequence[str]]]:
        """Return the lines of each system and of each reference, all equally many."""
        sides = [(name, self._scored(lines)) for name, lines in (*systems, *references)]
        if (xml := self._first_xml) and (skipped := len(xml.sources) - len(xml.scored_segments())):
            self._reporter.note(
                f"Leaving out {skipped:,} of the {len(xml.sources):,} segments in {xml.name}: "
                "they belong to test suites or have no reference."
            )
        columns: list[Sequence[str]] = list(zip(*align(sides), strict=True))
        outputs, targets = columns[: len(systems)], columns[len(systems) :]
        for system, output in zip(systems, outputs, strict=True):
            if count := sum(map(_differ_in_form, output, *targets)):
                self._reporter.warn(
                    f"On {count:,} of its lines, {system.name} spells a letter in another Unicode "
                    "form than the reference. As in sacrebleu, the two do not match. If they "
                    "should, convert both files to NFC."
                )
        return outputs, targets

    def _references_in(self, path: Path, num_refs: int | None) -> Iterator[Translation]:
        name, (kind, _, content) = name_of(path), identify(path)
        if kind == Format.WMT_XML:
            dataset = wmt_xml.read_dataset(path, content, self._encoding)
            dataset.require_references()
            self.language = self.language or dataset.languages.get("ref")
            segments = self._segments(dataset)
            for texts in dataset.references.values():
                yield Translation(name, [texts.get(segment, "") for segment in segments])
        elif kind == Format.SGML:
            for each in sgml.read_sets(path, content, self._encoding):
                yield self._in_order(name, each)
        else:
            for column in _split_at_tabs(name, self._plain(path, kind, content), num_refs):
                yield Translation(name, column)

    def _systems_in(self, path: Path) -> Iterator[Translation]:
        name, (kind, _, content) = name_of(path), identify(path)
        if kind == Format.WMT_XML:
            yield from self._xml_systems(wmt_xml.read_dataset(path, content, self._encoding))
        elif kind == Format.SGML:
            yield self._in_order(name, list(sgml.read_set(path, content, self._encoding)))
        else:
            lines = self._plain(path, kind, content)
            if has_tab_columns(lines):
                self._reporter.warn(
                    f"Most lines of {name} have a tab, and all their columns are scored as one "
                    "translation. Put each system's output alone in a file."
                )
            yield Translation(name, lines)

    def _source_in(self, path: Path) -> Translation:
        name, (kind, _, content) = name_of(path), identify(path)
        if kind == Format.WMT_XML:
            dataset = wmt_xml.read_dataset(path, content, self._encoding)
            segments = self._segments(dataset)
            return Translation(name, [dataset.sources.get(segment, "") for segment in segments])
        if kind == Format.SGML:
            return self._in_order(name, list(sgml.read_set(path, content, self._encoding)))
        return Translation(name, self._plain(path, kind, content))

    def _plain(self, path: Path, kind: Format, content: Iterator[bytes]) -> list[str]:
        blocks = text_blocks(path, kind, content, self._encoding)
        if not (found := list(chain.from_iterable(blocks))):
            raise NmtError(f"Nothing to score: {name_of(path)} is empty.")
        texts = [text for line in found if (text := line.strip())]
        if texts and all(text.startswith('{"') and text.endswith("}") for text in texts):
            raise NmtError(
                f"{name_of(path)} is JSON lines, whose keys would be scored as words. "
                "Give the translations alone, as plain text."
            )
        return found

    def _in_order(self, name: str, segments: list[sgml.SgmlSentence]) -> Translation:
        first_name, first = self._first_sgml = self._first_sgml or (name, segments)
        if not (ordered := sgml.in_order_of(first, segments, (first_name, name))):
            self._reporter.warn(
                f"{name} and {first_name} have different docids: pairing by position."
            )
        return Translation(name, [segment.text for segment in ordered or segments])

    def _segments(self, dataset: wmt_xml.Dataset) -> list[wmt_xml.SegmentId]:
        """Return the segments to score. The first XML file decides them."""
        first = self._first_xml = self._first_xml or dataset
        segments = first.scored_segments()
        if not any(segment in dataset.sources for segment in segments):
            raise NmtError(
                f"{dataset.name} has none of the segments to be scored in {first.name}. "
                "Name files of one test set."
            )
        return segments

    def _xml_systems(self, dataset: wmt_xml.Dataset) -> Iterator[Translation]:
        if not dataset.systems:
            raise NmtError(f"{dataset.name} has no system's output. Name a file with <hyp> in it.")
        segments = self._segments(dataset)
        for system, texts in dataset.systems.items():
            name = f"{dataset.name}:{system}" if len(dataset.systems) > 1 else dataset.name
            if lacking := next((segment for segment in segments if segment not in texts), None):
                raise NmtError(
                    f"{name} has no translation of segment {lacking.segment} in document "
                    f"{lacking.document}. Add it, as an empty <seg> if the system gave none."
                )
            yield Translation(name, [texts[segment] for segment in segments])

    def _scored(self, lines: Sequence[str]) -> Iterator[str]:
        """Plain text beside XML has a line for every source, or only for those that are scored."""
        stripped = map(str.rstrip, lines)
        if (xml := self._first_xml) and len(lines) >= len(xml.sources):
            scored = set(xml.scored_segments())
            surplus = [True] * (len(lines) - len(xml.sources))  # `align` judges these.
            return compress(stripped, [*(segment in scored for segment in xml.sources), *surplus])
        return stripped


def _differ_in_form(hypothesis: str, *references: str) -> bool:
    """Return whether more of their letters would match in NFC."""
    sides = hypothesis, " ".join(references)
    if all(unicodedata.is_normalized("NFC", side) for side in sides):
        return False
    ours, theirs = (set(regex.findall(r"\X", side)) for side in sides)
    return bool(set(map(normalize, ours - theirs)) & set(map(normalize, theirs - ours)) - {""})


def _split_at_tabs(name: str, lines: list[str], num_refs: int | None) -> list[list[str]]:
    if num_refs is None and has_tab_columns(lines):
        widest = max(line.rstrip().count("\t") for line in lines) + 1
        raise NmtError(
            f"Most lines of {name} have a tab. If it holds several references side by side, add "
            f"{option('num_refs', widest)}. If a column is the source, remove it. To read tabs "
            f"as spaces, add {option('num_refs', 1)}."
        )
    if num_refs is None or num_refs == 1:
        return [lines]
    given = option("num_refs", num_refs)
    if all(line.count("\t") < num_refs - 1 for line in lines):
        raise NmtError(
            f"No line of {name} has {num_refs} references with tabs between them. Correct {given}."
        )
    table = [line.rstrip().split("\t") for line in lines]
    for number, cells in enumerate(table, 1):
        if len(cells) > num_refs:
            raise NmtError(
                f"{name}, line {number}: there are {len(cells)} references with tabs between "
                f"them. Remove a stray tab, or correct {given}."
            )
    # Editors trim the tabs at the end of a line whose last references are missing.
    return [[cells[n] if n < len(cells) else "" for cells in table] for n in range(num_refs)]
