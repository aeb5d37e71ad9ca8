"""Translating files and folders."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from nmt_cli.documents import files
from nmt_cli.documents.files import Name
from nmt_cli.documents.formats import open_document
from nmt_cli.documents.memory import Memory
from nmt_cli.documents.review import PAGE_SUFFIXES, Flagged, as_csv, as_page, by_urgency
from nmt_cli.documents.segments import Document, Recorder, Source
from nmt_cli.documents.translating import BATCH, Translations
from nmt_cli.errors import NmtError
from nmt_cli.reporting import Reporter
from nmt_cli.text.languages import Languages
from nmt_cli.translation.glossary import Glossary

if TYPE_CHECKING:
    from nmt_cli.translation.translator import Translator

_BATCH_BYTES = 20_000_000  # Of files that wait in memory for their translations.


class Written(NamedTuple):
    source: Path
    output: Path
    segments: int
    from_memory: int
    flagged: int


@dataclass
class Report:
    written: list[Written] = field(default_factory=list)
    failed: dict[Path, NmtError] = field(default_factory=dict)
    skipped: list[Path] = field(default_factory=list)  # A folder's files in other formats.
    flagged: list[Flagged] = field(default_factory=list)  # The worst first.


def translate_document(
    translator: "Translator",
    source_path: Name | Sequence[Name],
    output_path: Name,
    *,
    memory: Name | None = None,
    review: Name | None = None,
    encoding: str = "utf-8",
    reporter: Reporter | None = None,
    **keywords: Any,
) -> Report:
    """Translate a file, a folder, or a list of them. The keywords are those of `translate`.

    One file that is bad raises NmtError. In a folder or a list, it is in the report's `failed`.
    """
    sources = [source_path] if isinstance(source_path, str | os.PathLike) else source_path
    languages, glossary = _languages(translator, keywords), keywords.get("glossary")
    remembered = Memory(memory, languages, encoding) if memory else None
    other_inputs: list[Name] = [*remembered.paths] if remembered else []
    if isinstance(glossary, str | os.PathLike):
        keywords["glossary"] = Glossary.load(glossary, languages, encoding)
        other_inputs.append(glossary)
    plan = files.plan(sources, output_path, review, other_inputs)
    translations = Translations(translator, keywords, remembered, finds_close=bool(review))
    job = _Queue(translations, Report(skipped=plan.skipped), reporter)
    for path, output in plan.outputs.items():
        job.add(path, output, languages, encoding)
    job.finish()
    report = job.report
    if isinstance(source_path, str | os.PathLike) and Path(source_path) in report.failed:
        raise report.failed[Path(source_path)]
    report.flagged = by_urgency(report.flagged)
    if review and report.written:
        is_page, rows = Path(review).suffix.lower() in PAGE_SUFFIXES, report.flagged
        files.write(Path(review), as_page(rows) if is_page else as_csv(rows, bool(memory)))
    return report


class _Queue:
    """Small files wait for one another, so that the model gets large batches."""

    def __init__(
        self, translations: Translations, report: Report, reporter: Reporter | None
    ) -> None:
        self._translations, self.report, self._reporter = translations, report, reporter
        self._waiting: list[tuple[Path, Path, Document]] = []
        self._bytes = 0

    def add(self, path: Path, output: Path, languages: Languages, encoding: str) -> None:
        try:
            content = files.read(path)
            document = open_document(Source(path, content, languages, encoding))
            document.write(self._translations.ask)
        except NmtError as error:
            self.report.failed[path] = error
            return
        self._waiting.append((path, output, document))
        self._bytes += len(content)
        if len(self._translations.pending) >= BATCH or self._bytes >= _BATCH_BYTES:
            self.finish()

    def finish(self) -> None:
        self._translations.run(self._advance if self._reporter else None)
        for path, output, document in self._waiting:
            try:
                self._write(path, output, document)
            except NmtError as error:
                self.report.failed[path] = error
        self._waiting, self._bytes = [], 0

    def _advance(self, done: int, total: int) -> None:
        assert self._reporter
        self._reporter.progress("Translating", done, total, "segments")

    def _write(self, path: Path, output: Path, document: Document) -> None:
        recorder = Recorder(self._translations.get)
        files.write(output, document.write(recorder))
        segments = recorder.segments
        flagged = [Flagged.of(path, each) for each in segments if each.flags]
        total = sum(segment.passages for segment in segments)
        from_memory = sum(segment.remembered for segment in segments)
        self.report.written.append(Written(path, output, total, from_memory, len(flagged)))
        self.report.flagged += flagged


def _languages(translator: "Translator", keywords: dict[str, Any]) -> Languages:
    """As the caller names them, which may be with a region."""
    langs = keywords.get("langs")
    known = translator.direction(langs).languages
    return Languages.parse(langs) if isinstance(langs, str) else Languages(*(langs or known))
