"""Aligns the sentences of documents with those of their translations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from nmt_cli.corpus.reading.base import ReadOptions
from nmt_cli.corpus.reading.bilingual import open_file, read_pairs
from nmt_cli.corpus.reading.monolingual import read_lines
from nmt_cli.documents import corpora, files
from nmt_cli.documents.formats import SUFFIXES, is_document, open_document
from nmt_cli.documents.formats.conversions import conversion_of
from nmt_cli.documents.passages import Passage, split
from nmt_cli.documents.segments import Recorder, Source, untranslated
from nmt_cli.documents.structure import boundaries_of
from nmt_cli.documents.units import Document
from nmt_cli.errors import NmtError, option
from nmt_cli.mining.aligning.aligner import align
from nmt_cli.mining.aligning.sentences import PARAGRAPH, Sentence, Texts, boundary_after
from nmt_cli.mining.cleaning import Cleaning, judge
from nmt_cli.mining.model import Model
from nmt_cli.reporting import Reporter
from nmt_cli.text.languages import Languages
from nmt_cli.text.lines import DECOMPRESSORS, suffix_of
from nmt_cli.text.normalization import normalize
from nmt_cli.translation.source.sentences import find_sentences, gap_after

_SAMPLE = 3000  # The score learns from this many pairs, which takes two or three seconds.


class Aligned(NamedTuple):
    """A group of sentences. If one of them has no partner, the other side is empty."""

    source: str
    target: str
    score: float
    source_lines: list[int]  # In a document, these are the sentences' numbers.
    target_lines: list[int]
    file: str  # This is the source's.

    @property
    def is_pair(self) -> bool:
        return bool(self.source and self.target)


@dataclass(frozen=True)
class Reading:
    languages: Languages
    encoding: str = "utf-8"
    by_lines: bool = False
    columns: Sequence[str] = ()

    def takes(self, path: Path) -> bool:
        """Tell whether a file in a folder is to be aligned."""
        is_text = suffix_of(path)[1:] in ("txt", *self.languages)
        return is_text or (not self.by_lines and is_document(path, self.columns, self.encoding))


def align_files(
    pairs: Sequence[tuple[Path, Path]], reading: Reading, model: Model | None, reporter: Reporter
) -> list[Aligned]:
    """Return the groups of all files, in order."""
    groups = dict[Path, list[Aligned]]()
    running_texts = dict[Path, Texts]()
    for done, (source, target) in enumerate(pairs):
        reporter.progress("Reading", done, len(pairs), "files")
        try:
            content = _read(source, target, reading)
        except NmtError as error:
            if len(pairs) == 1:
                raise
            reporter.warn(f"{source} and {target} are left out: {error}")
            continue
        groups[source] = [] if isinstance(content, Texts) else content
        if isinstance(content, Texts):
            running_texts[source] = content
    alignments = align(list(running_texts.values()), model, reporter)
    for (source, texts), alignment in zip(running_texts.items(), alignments, strict=True):
        groups[source] = [_aligned(texts.of_group(group), source) for group in alignment.groups]
    every = [group for own in groups.values() for group in own]
    numbered = [(n, group.source, group.target) for n, group in enumerate(every) if group.is_pair]
    if not numbered:
        raise NmtError(f"No sentence of {pairs[0][0]} has a partner in {pairs[0][1]}.")
    # A name or a heading may be the same in both languages, and its place vouches for it.
    scoring = Cleaning(reading.languages, model, sample=_SAMPLE, may_copy=True)
    for verdict in judge(numbered, scoring, reporter):
        every[verdict.line] = every[verdict.line]._replace(score=verdict.score)
    return every


def _read(source: Path, target: Path, reading: Reading) -> Texts | list[Aligned]:
    """Return the sentences of running text, or a catalogue's messages, which need no aligning."""
    if reading.by_lines:
        return Texts(*(list(_lines(path, reading.encoding)) for path in (source, target)))
    if (document := _open(source, reading)).is_catalogue:
        return list(_messages(source, target, document, reading))
    documents = document, _open(target, reading)
    return Texts(*map(list, map(_sentences, documents, reading.languages)))


def _open(path: Path, reading: Reading) -> Document:
    """A file such as book.en, whose ending names no format, is plain text."""
    is_text = path.suffix.lower() not in SUFFIXES
    if path.suffix.lower() in DECOMPRESSORS:
        raise NmtError(f"{path} is compressed. Unpack it, or add {option('lines', True)}.")
    if is_text and (remedy := conversion_of(path)):
        raise NmtError(f"Cannot read {path} in its format. {remedy}")
    source = Source(
        path, files.read(path), reading.languages, reading.encoding, (), reading.columns
    )
    return open_document(source, ".txt" if is_text else "")


def _messages(
    source: Path, target: Path, document: Document, reading: Reading
) -> Iterator[Aligned]:
    """A catalogue's messages are paired by their keys, unless its translation has both sides."""
    options = ReadOptions(reading.languages, encoding=reading.encoding)
    if document.is_bilingual:
        corpus = open_file(target, options)
    else:
        corpus = corpora.open_corpus([source, target], options)
    for line, text, translation in read_pairs(corpus):
        if text and translation:
            yield Aligned(text, translation, 0, [line], [line], str(source))


def _lines(path: Path, encoding: str) -> Iterator[Sentence]:
    before = ""
    for number, line in enumerate(read_lines(path, encoding), 1):
        if line:
            yield Sentence(line, boundary_after(before, line) if before else PARAGRAPH, number)
        before = line


def _sentences(document: Document, language: str) -> Iterator[Sentence]:
    number = 0
    for unit, kind in zip(document.units, boundaries_of(document), strict=True):
        recorder = Recorder(untranslated)
        unit.translate(recorder)
        parts = (part for segment in recorder.segments for part in split(segment.source))
        texts = [normalize(part.text()) for part in parts if isinstance(part, Passage)]
        # A cue that continues a sentence is skipped, as the first cue has given all of it.
        for text in texts if not unit.continues else ():
            before = ""
            for start, end in find_sentences(text, language):
                number += 1
                boundary = boundary_after(before, text[start:end]) if before else kind
                yield Sentence(text[start:end], boundary, number)
                before = text[start:end]


def _aligned(group: Texts, file: Path) -> Aligned:
    source_lines, target_lines = ([sentence.number for sentence in side] for side in group)
    source, target = map(_joined, group)
    return Aligned(source, target, 0, source_lines, target_lines, str(file))


def _joined(sentences: Sequence[Sentence]) -> str:
    return "".join(sentence.text + gap_after(sentence.text) for sentence in sentences).rstrip()
