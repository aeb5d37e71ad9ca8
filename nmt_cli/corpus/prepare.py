"""Raw parallel text to a data folder, in bounded memory."""

import heapq
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from nmt_cli.corpus import cleaning
from nmt_cli.corpus.checks import CheckedReader
from nmt_cli.corpus.cleaning import Reserved
from nmt_cli.corpus.counting import count_words
from nmt_cli.corpus.encode import Encoded, Encoder, Reading, encode_corpus
from nmt_cli.corpus.findings import Findings, save_dropped
from nmt_cli.corpus.locate import Corpora
from nmt_cli.corpus.staging import Part, StagedPairs
from nmt_cli.corpus.status import PairStatus
from nmt_cli.errors import NmtError, option
from nmt_cli.reporting import Reporter
from nmt_cli.store import data_folder
from nmt_cli.store.data_folder import DataInfo, Pair, Section
from nmt_cli.subwords import Subwords, learn_subwords
from nmt_cli.subwords.base import LANGUAGE_TAG, SYNTHETIC
from nmt_cli.subwords.directions import Directions
from nmt_cli.subwords.extension import extend
from nmt_cli.text.languages import UNNAMED, Languages

HELD_OUT_PAIRS = 1000
HELD_OUT_ONE_IN = 20
_BLOCK_BYTES = 1 << 21

_Sets = dict[Languages, list[Pair]]  # A validation or test set for each direction.


@dataclass(frozen=True)
class Preparation:
    subword: str = "bpe"
    vocab_size: int | None = None
    max_length: int = 256
    encoding: str = "utf-8"
    seed: int = 1
    workers: int = 1
    reuse: Subwords | None = None  # A model's, in place of learning new ones.
    max_ratio: float = 3.0  # 0 for no limit.
    keep_duplicates: bool = False
    keep_overlap: bool = False
    multilingual: bool = False  # Tag each source with its target's language.
    both_directions: bool = False


def prepare(
    corpora: Corpora,
    destination: Path,
    settings: Preparation,
    force: bool,
    reporter: Reporter,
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
        reserved = self._reserved([] if settings.keep_overlap else [valid, test])
        streams = ((each.languages, reader.stream("train", each.corpus)) for each in corpora.train)
        status_of = cleaning.pair_filter(reserved, settings.max_length)
        self.staged = staged = StagedPairs(stage / "pairs", streams, status_of, self.reporter)
        reader.require_text("train")
        self.parts: dict[Reading, list[Part]] = {}
        for located, part in zip(corpora.train, staged.parts, strict=True):
            self.parts.setdefault(Reading(located.languages, located.synthetic), []).append(part)
        self._clean()
        drawn = self._hold_out(valid)
        valid, held_out = drawn | valid, self._reserved([drawn])
        subwords = self._subwords(held_out)
        subwords.save(stage)
        encoded = self._encode(
            stage, Encoder(subwords, held_out, settings.max_length, self.multilingual)
        )

        dropped = {s: int(np.count_nonzero(staged.statuses == s)) for s in PairStatus if s}
        names = [summary.files[0] for summary in reader.summaries if summary.split == "train"]
        examples = save_dropped(staged, names, stage / data_folder.DROPPED)
        staged.remove()
        sections = {"train": self._sections(encoded)}
        for split, sets in (("valid", valid), ("test", test)):
            ordered = {
                languages: sets[languages] for languages in self.directions if languages in sets
            }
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
        return info, Findings(reader.summaries, dropped, examples, encoded.lengths)

    def _with_reverses(self, sets: _Sets) -> _Sets:
        """A direction that has a set of its own keeps that one."""
        if not self.settings.both_directions:
            return sets
        return {key.reverse(): [pair[::-1] for pair in own] for key, own in sets.items()} | sets

    def _reserved(self, splits: Iterable[_Sets]) -> Reserved:
        sources = {pair[0] for sets in splits for own in sets.values() for pair in own}
        return Reserved(sources, either_side=self.multilingual)

    def _clean(self) -> None:
        staged, settings = self.staged, self.settings
        if not staged.pairs and (overlap := staged.statuses == PairStatus.OVERLAP).any():
            # Learning by heart is a common first check of a setup.
            staged.statuses[overlap] = PairStatus.KEPT
            self.reporter.warn(
                "Every training source is also in the validation or test set. The pairs are kept, "
                "and scores will show only what the model has learned by heart."
            )
        if not (before := staged.pairs):
            raise _all_too_long(settings)
        if settings.max_ratio:
            for parts in self.parts.values():
                cleaning.drop_by_length_ratio(staged, parts, settings.max_ratio)
            if (share := 1 - staged.pairs / before) > 0.1:
                message = (
                    f"In {share:.0%} of the pairs, one side is far too long for the other. "
                    f"If they are translations, keep them with {option('max_ratio', 0)}."
                )
                if not staged.pairs:
                    raise NmtError(message)
                self.reporter.warn(message)
        if not settings.keep_duplicates:
            cleaning.drop_duplicates(staged)

    def _hold_out(self, valid: _Sets) -> _Sets:
        """Real pairs, for each direction that has no validation set."""
        drawn: _Sets = {}
        for reading, parts in self.parts.items():
            if not reading.synthetic and reading.languages not in valid | self._with_reverses(
                drawn
            ):
                drawn[reading.languages] = pairs = _draw(self.staged.sample(parts), self.settings)
                which = f" for {reading.languages}" if self.multilingual else ""
                self.reporter.note(
                    f"No {option('valid')} given{which}: holding out {len(pairs):,} pairs for "
                    "validation."
                )
        return self._with_reverses(drawn)

    def _subwords(self, held_out: Reserved) -> Subwords:
        staged, settings, reporter = self.staged, self.settings, self.reporter
        tags = [SYNTHETIC] if any(reading.synthetic for reading in self.parts) else []
        if settings.reuse:
            pairs = (pair for pair in staged.sample(staged.parts) if not held_out.has(*pair))
            if settings.both_directions:
                pairs = (way for pair in pairs for way in (pair, pair[::-1]))
            return extend(settings.reuse, self.directions, tags, pairs, reporter)
        by_direction: dict[Languages, list[Part]] = {}
        for reading, parts in self.parts.items():
            by_direction.setdefault(reading.languages, []).extend(parts)
        counts = count_words(staged, by_direction, held_out, settings.seed, reporter)
        tagged = self.directions if self.multilingual or settings.multilingual else []
        tags += dict.fromkeys(LANGUAGE_TAG.format(target=target) for _, target in tagged)
        subwords = learn_subwords(settings.subword, counts, settings.vocab_size, reporter, tags)
        subwords.directions = Directions.tagged(tagged, LANGUAGE_TAG)
        return subwords

    def _encode(self, stage: Path, encoder: Encoder) -> Encoded:
        staged, readings = self.staged, dict(self.parts)
        for (languages, synthetic, _), parts in self.parts.items():
            if self.settings.both_directions and not synthetic:  # No target is a model's text.
                readings[Reading(languages.reverse(), reverse=True)] = parts
        blocks = (
            (reading, block)
            for reading, parts in readings.items()
            for block in staged.blocks(parts, _BLOCK_BYTES)
        )
        total = sum(len(rows) for parts in readings.values() for rows, _ in staged.index(parts))
        workers = min(self.settings.workers, 1 + staged.size(staged.parts) // (4 * _BLOCK_BYTES))

        def on_progress(done: int) -> None:
            self.reporter.progress("Encoding", done, total, "pairs")

        encoded = encode_corpus(blocks, stage, encoder, workers, on_progress)
        for reading, parts in self.parts.items():
            staged.set_statuses(parts, encoded.statuses[reading])
        return encoded

    def _sections(self, encoded: Encoded) -> list[Section]:
        sections = [
            Section(reading.languages, pairs, reading.synthetic)
            for reading, statuses in encoded.statuses.items()
            if (pairs := statuses.count(PairStatus.KEPT))
        ]
        if not sections:
            raise _all_too_long(self.settings)
        for languages in set(self.directions) - {section.languages for section in sections}:
            raise NmtError(f"No training pair of {languages} is left. Leave that corpus out.")
        return sections


def _all_too_long(settings: Preparation) -> NmtError:
    return NmtError(
        f"Every training pair is longer than {settings.max_length} tokens. "
        f"Put one sentence on each line, or raise {option('max_length')}."
    )


def _draw(pairs: Iterable[Sequence[str]], settings: Preparation) -> list[Pair]:
    """Draw distinct sources by hash, so that a source's repeats do not raise its chances."""
    limit = HELD_OUT_PAIRS * HELD_OUT_ONE_IN
    drawn: dict[int, Pair] = {}
    highest = 1 << 32
    for source, target in pairs:
        key = zlib.crc32(source.encode(), settings.seed)
        if key < highest and max(source.count(" "), target.count(" ")) < settings.max_length:
            drawn.setdefault(key, (source, target))
            if len(drawn) == 2 * limit:
                drawn = dict(heapq.nsmallest(limit, drawn.items()))
                highest = max(drawn)
    if len(drawn) < 2:
        raise NmtError(
            f"Too few different sources within {option('max_length')} to hold any out for "
            f"validation. Add more text, or name a validation set with {option('valid')}."
        )
    size = min(HELD_OUT_PAIRS, max(1, len(drawn) // HELD_OUT_ONE_IN))
    return [drawn[key] for key in heapq.nsmallest(size, drawn)]
