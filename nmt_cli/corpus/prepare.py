"""Turns raw parallel text into a data folder, in bounded memory."""

from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from nmt_cli.corpus import cleaning
from nmt_cli.corpus.checks import CheckedReader
from nmt_cli.corpus.counting import count_words
from nmt_cli.corpus.encode import Encoded, Encoder, SectionKind, encode_corpus
from nmt_cli.corpus.findings import Findings, save_dropped
from nmt_cli.corpus.held_out import Reserved, Sets, draw
from nmt_cli.corpus.locate import Corpora
from nmt_cli.corpus.staging import CorpusSpan, StagedPairs
from nmt_cli.corpus.status import PairStatus
from nmt_cli.errors import NmtError, option
from nmt_cli.reporting import Reporter
from nmt_cli.store import data_folder
from nmt_cli.store.data_folder import DataInfo, Section
from nmt_cli.subwords import Subwords, learn_subwords
from nmt_cli.subwords.base import LANGUAGE_TAG, SYNTHETIC
from nmt_cli.subwords.directions import Directions
from nmt_cli.subwords.extension import extend
from nmt_cli.text.languages import UNNAMED, Languages

_BLOCK_BYTES = 1 << 21
_SAMPLE = 2000


@dataclass(frozen=True)
class Preparation:
    subword: str = "bpe"
    vocab_size: int | None = None
    max_length: int = 256
    encoding: str = "utf-8"
    seed: int = 1
    workers: int = 1
    reuse: Subwords | None = None  # Take a model's subwords instead of learning new ones.
    max_ratio: float = 3.0  # 0 for no limit.
    keep_duplicates: bool = False
    keep_overlap: bool = False
    multilingual: bool = False  # Tag each source with its target's language.
    both_directions: bool = False


def prepare(
    corpora: Corpora, destination: Path, settings: Preparation, force: bool, reporter: Reporter
) -> tuple[DataInfo, Findings]:
    with data_folder.staged(destination, force, inputs=corpora.paths()) as stage:
        stage.mkdir()
        return _Preparer(corpora, settings, reporter).write(stage)


class _Preparer:
    def __init__(self, corpora: Corpora, settings: Preparation, reporter: Reporter) -> None:
        self.corpora, self.settings, self.reporter = corpora, settings, reporter
        self.reader = CheckedReader(settings.encoding, settings.reuse, reporter)
        directions = [located.languages for located in corpora.train]
        if settings.both_directions:
            directions += [each.languages.reverse() for each in corpora.train if not each.synthetic]
        self.directions = list(dict.fromkeys(directions))
        self.multilingual = len(self.directions) > 1
        self.synthetic = any(located.synthetic for located in corpora.train)
        for located in corpora.valid + corpora.test:
            if located.languages not in self.directions:
                raise NmtError(
                    f"There is a validation or test set for {located.languages}, and no corpus to "
                    f"train it on. The directions are {', '.join(map(str, self.directions))}."
                )

    def write(self, stage: Path) -> tuple[DataInfo, Findings]:
        corpora, reader, settings = self.corpora, self.reader, self.settings
        valid = self._with_reverses(reader.read_all("valid", corpora.valid))
        test = self._with_reverses(reader.read_all("test", corpora.test))
        reserved = self._reserved() if settings.keep_overlap else self._reserved(valid, test)
        streams = ((each.languages, reader.stream("train", each.corpus)) for each in corpora.train)
        status_of = cleaning.pair_filter(reserved, settings.max_length)
        self.staged = staged = StagedPairs(stage / "pairs", streams, status_of, self.reporter)
        reader.require_text("train")
        self.spans: dict[SectionKind, list[CorpusSpan]] = {}
        for located, span in zip(corpora.train, staged.spans, strict=True):
            kind = SectionKind(located.languages, located.synthetic)
            self.spans.setdefault(kind, []).append(span)
        self._clean()
        drawn = self._hold_out(valid)
        valid, held_out = drawn | valid, self._reserved(drawn)
        subwords = self._subwords(held_out)
        subwords.save(stage)
        encoder = Encoder(subwords, held_out, settings.max_length, self.multilingual)
        encoded = self._encode(stage, encoder)

        dropped = {s: int(np.count_nonzero(staged.statuses == s)) for s in PairStatus if s}
        names = [summary.files[0] for summary in reader.summaries if summary.split == "train"]
        examples = save_dropped(staged, names, stage / data_folder.DROPPED)
        samples = self._samples()
        staged.remove()
        sections = {"train": self._sections(encoded)}
        for split, sets in (("valid", valid), ("test", test)):
            ordered = {key: sets[key] for key in self.directions if key in sets}
            data_folder.save_text(stage, split, [*chain(*ordered.values())])
            sections[split] = [Section(languages, len(own)) for languages, own in ordered.items()]
        info = DataInfo(
            languages=UNNAMED if self.multilingual else self.directions[0],
            subwords=subwords.describe(),
            max_length=settings.max_length,
            pairs={split: sum(each.pairs for each in own) for split, own in sections.items()},
            tokens=encoded.tokens,
            dropped={status.key: count for status, count in dropped.items()},
            checksum=encoded.checksum,
            sections=sections,
        )
        info.save(stage)
        return info, Findings(reader.summaries, dropped, examples, encoded.lengths, samples)

    def _samples(self) -> dict[Languages, list[tuple[str, str]]]:
        samples = {}
        for kind, spans in self.spans.items():
            share = _SAMPLE / max(1, sum(len(span.rows) for span in spans))
            if not kind.synthetic:
                pairs = self.staged.sample(spans, share)
                samples[kind.languages] = [(source, target) for source, target in pairs]
        return samples

    def _with_reverses(self, sets: Sets) -> Sets:
        """Add the reverse of each set, unless that direction has a set of its own."""
        if not self.settings.both_directions:
            return sets
        return {key.reverse(): [pair[::-1] for pair in own] for key, own in sets.items()} | sets

    def _reserved(self, *splits: Sets) -> Reserved:
        return Reserved.of(splits, self.multilingual, self.synthetic)

    def _clean(self) -> None:
        staged, settings = self.staged, self.settings
        if not staged.kept and (overlap := staged.statuses == PairStatus.OVERLAP).any():
            # Learning by heart is a common first check of a setup.
            staged.statuses[overlap] = PairStatus.KEPT
            self.reporter.warn(
                "Every training source is also in the validation or test set. The pairs are kept, "
                "and scores will show only what the model has learned by heart."
            )
        if not (before := staged.kept):
            raise _all_too_long(settings)
        if settings.max_ratio:
            for spans in self.spans.values():
                cleaning.drop_by_length_ratio(staged, spans, settings.max_ratio)
            if (share := 1 - staged.kept / before) > 0.1:
                message = (
                    f"In {share:.0%} of the pairs, one side is far too long for the other. "
                    f"If they are translations, keep them with {option('max_ratio', 0)}."
                )
                if not staged.kept:
                    raise NmtError(message)
                self.reporter.warn(message)
        if not settings.keep_duplicates:
            cleaning.drop_duplicates(staged)

    def _hold_out(self, valid: Sets) -> Sets:
        """Draw real pairs for each direction that has no validation set."""
        settings, drawn = self.settings, Sets()
        for (languages, synthetic, _), spans in self.spans.items():
            if synthetic or languages in valid or languages in drawn:
                continue
            which = f" for {languages}" if self.multilingual else ""
            if not (pairs := draw(self.staged.sample(spans), settings.seed, settings.max_length)):
                raise NmtError(
                    f"Too few different sources{which} within {option('max_length')} to hold any "
                    f"out for validation. Add more text, or name a validation set with "
                    f"{option('valid')}."
                )
            self.reporter.note(
                f"No {option('valid')} given{which}: holding out {len(pairs):,} pairs for "
                "validation."
            )
            drawn |= self._with_reverses({languages: pairs})
        return drawn

    def _subwords(self, held_out: Reserved) -> Subwords:
        staged, settings, reporter = self.staged, self.settings, self.reporter
        tags = [SYNTHETIC] if self.synthetic else []
        if settings.reuse:
            pairs = (pair for pair in staged.sample(staged.spans) if not held_out.has(*pair))
            if settings.both_directions:
                pairs = (way for pair in pairs for way in (pair, pair[::-1]))
            return extend(settings.reuse, self.directions, tags, pairs, reporter)
        by_direction: dict[Languages, list[CorpusSpan]] = {}
        for kind, spans in self.spans.items():
            by_direction.setdefault(kind.languages, []).extend(spans)
        counts = count_words(staged, by_direction, held_out, settings.seed, reporter)
        tagged = self.directions if self.multilingual or settings.multilingual else []
        tags += dict.fromkeys(LANGUAGE_TAG.format(target=target) for _, target in tagged)
        subwords = learn_subwords(settings.subword, counts, settings.vocab_size, reporter, tags)
        subwords.directions = Directions.tagged(tagged, LANGUAGE_TAG)
        return subwords

    def _encode(self, stage: Path, encoder: Encoder) -> Encoded:
        staged, kinds = self.staged, dict(self.spans)
        for (languages, synthetic, _), spans in self.spans.items():
            if self.settings.both_directions and not synthetic:  # A model's text is no target.
                kinds[SectionKind(languages.reverse(), reverse=True)] = spans
        blocks = (
            (kind, block)
            for kind, spans in kinds.items()
            for block in staged.blocks(spans, _BLOCK_BYTES)
        )
        total = sum(len(rows) for spans in kinds.values() for rows, _ in staged.index(spans))
        workers = 1 + staged.text_bytes(staged.spans) // (4 * _BLOCK_BYTES)
        workers = min(workers, self.settings.workers)

        def on_progress(done: int) -> None:
            self.reporter.progress("Encoding", done, total, "pairs")

        encoded = encode_corpus(blocks, stage, encoder, workers, on_progress)
        for kind, spans in self.spans.items():
            staged.set_statuses(spans, encoded.statuses[kind])
        return encoded

    def _sections(self, encoded: Encoded) -> list[Section]:
        sections = [
            Section(kind.languages, pairs, kind.synthetic)
            for kind, statuses in encoded.statuses.items()
            if (pairs := statuses.count(PairStatus.KEPT))
        ]
        if not sections:
            raise _all_too_long(self.settings)
        kept = {section.languages for section in sections}
        if lost := [languages for languages in self.directions if languages not in kept]:
            raise NmtError(
                f"Every training pair of {lost[0]} is dropped: it is empty, too long, or also in a "
                "validation or test set. Leave that corpus out."
            )
        return sections


def _all_too_long(settings: Preparation) -> NmtError:
    return NmtError(
        f"Every training pair is longer than {settings.max_length} tokens. "
        f"Put one sentence on each line, or raise {option('max_length')}."
    )
