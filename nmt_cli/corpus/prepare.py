"""Raw parallel text to a data folder, in bounded memory."""

import heapq
import zlib
from collections import Counter
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nmt_cli.corpus import cleaning
from nmt_cli.corpus.checks import CheckedReader
from nmt_cli.corpus.encode import encode_corpus
from nmt_cli.corpus.findings import Findings, save_dropped
from nmt_cli.corpus.locate import Corpora
from nmt_cli.corpus.staging import StagedPairs
from nmt_cli.corpus.status import PairStatus
from nmt_cli.errors import NmtError, option
from nmt_cli.reporting import Reporter
from nmt_cli.store import data_folder
from nmt_cli.store.data_folder import DataInfo, Pair
from nmt_cli.subwords import Subwords, learn_subwords
from nmt_cli.subwords.extension import extend

# The most text that subwords are learned from. sentencepiece takes 20 bytes for each.
SAMPLE_BYTES = 100_000_000
HELD_OUT_PAIRS = 1000
HELD_OUT_ONE_IN = 20
_BLOCK_BYTES = 1 << 21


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


def prepare(
    corpora: Corpora,
    destination: Path,
    settings: Preparation,
    force: bool,
    reporter: Reporter,
) -> tuple[DataInfo, Findings]:
    reader = CheckedReader(settings.encoding, settings.reuse, reporter)
    with data_folder.staged(destination, force, inputs=corpora.paths()) as stage:
        stage.mkdir()
        valid = reader.read_all("valid", corpora.valid)
        test = reader.read_all("test", corpora.test)
        reserved = set() if settings.keep_overlap else {source for source, _ in valid + test}
        streams = (reader.stream("train", corpus) for corpus in corpora.train)
        status_of = cleaning.pair_filter(reserved, settings.max_length)
        staged = StagedPairs(stage / "pairs", streams, status_of, reporter)
        reader.require_text("train")
        _clean(staged, settings, reporter)
        held_out: set[str] = set()
        if not valid:
            valid = _hold_out(staged, settings)
            held_out = {source for source, _ in valid}
            reporter.note(
                f"No {option('valid')} given: holding out {len(valid):,} pairs for validation."
            )

        if settings.reuse:
            training = (pair for pair in staged.sample(1.0, 0) if pair[0] not in held_out)
            subwords = extend(settings.reuse, corpora.languages, training, reporter)
        else:
            counts = _count_words(staged, held_out, settings.seed, reporter)
            subwords = learn_subwords(settings.subword, counts, settings.vocab_size, reporter)
            del counts
        subwords.save(stage)
        pairs = staged.pairs
        encoded = encode_corpus(
            staged.blocks(_BLOCK_BYTES),
            stage,
            subwords,
            held_out,
            settings.max_length,
            workers=min(settings.workers, 1 + staged.size // (4 * _BLOCK_BYTES)),
            on_progress=lambda done: reporter.progress("Encoding", done, pairs, "pairs"),
        )
        if not encoded.pairs:
            raise _all_too_long(settings)
        staged.statuses[staged.statuses == PairStatus.KEPT] = encoded.statuses
        dropped = {
            status: int(np.count_nonzero(staged.statuses == status))
            for status in PairStatus
            if status
        }
        names = [summary.files[0] for summary in reader.summaries if summary.split == "train"]
        examples = save_dropped(staged, names, stage / data_folder.DROPPED)
        staged.remove()
        data_folder.save_text(stage, "valid", valid)
        data_folder.save_text(stage, "test", test)
        info = DataInfo(
            languages=corpora.languages,
            subwords=subwords.describe(),
            max_length=settings.max_length,
            pairs={"train": encoded.pairs, "valid": len(valid), "test": len(test)},
            tokens=encoded.tokens,
            dropped={status.key: count for status, count in dropped.items()},
            checksum=encoded.checksum,
        )
        info.save(stage)
    return info, Findings(reader.summaries, dropped, examples, encoded.lengths)


def _clean(staged: StagedPairs, settings: Preparation, reporter: Reporter) -> None:
    if not staged.pairs and (overlap := staged.statuses == PairStatus.OVERLAP).any():
        # Learning by heart is a common first check of a setup.
        staged.statuses[overlap] = PairStatus.KEPT
        reporter.warn(
            "Every training source is also in the validation or test set. The pairs are kept, "
            "and scores will show only what the model has learned by heart."
        )
    if not (before := staged.pairs):
        raise _all_too_long(settings)
    if settings.max_ratio:
        cleaning.drop_by_length_ratio(staged, settings.max_ratio)
        if (share := 1 - staged.pairs / before) > 0.1:
            message = (
                f"In {share:.0%} of the pairs, one side is far too long for the other. "
                f"If they are translations, keep them with {option('max_ratio', 0)}."
            )
            if not staged.pairs:
                raise NmtError(message)
            reporter.warn(message)
    if not settings.keep_duplicates:
        cleaning.drop_duplicates(staged)


def _all_too_long(settings: Preparation) -> NmtError:
    return NmtError(
        f"Every training pair is longer than {settings.max_length} tokens. "
        f"Put one sentence on each line, or raise {option('max_length')}."
    )


def _hold_out(staged: StagedPairs, settings: Preparation) -> list[Pair]:
    """Draw distinct sources by hash, so that a source's repeats do not raise its chances."""
    limit = HELD_OUT_PAIRS * HELD_OUT_ONE_IN
    drawn: dict[int, Pair] = {}
    highest = 1 << 32
    for source, target in staged.sample(1.0, settings.seed):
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


def _count_words(
    staged: StagedPairs, held_out: Container[str], seed: int, reporter: Reporter
) -> Counter[str]:
    share = min(1.0, SAMPLE_BYTES / staged.size)
    total = round(staged.pairs * share)
    counts: Counter[str] = Counter()
    for number, (source, target) in enumerate(staged.sample(share, seed)):
        if source not in held_out:
            counts.update(f"{source} {target}".split(" "))
        if number % 10_000 == 0:
            reporter.progress("Counting words", number, total, "pairs")
    return counts
