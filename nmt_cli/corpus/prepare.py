"""Raw parallel text to a data folder, in bounded memory."""

import heapq
import zlib
from collections import Counter
from collections.abc import Callable, Container
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nmt_cli.corpus import cleaning
from nmt_cli.corpus.encode import encode_corpus
from nmt_cli.corpus.findings import Findings, save_dropped
from nmt_cli.corpus.intake import Intake
from nmt_cli.corpus.locate import Corpora
from nmt_cli.corpus.reuse import check_coverage
from nmt_cli.corpus.spool import Spool
from nmt_cli.corpus.status import PairStatus
from nmt_cli.errors import NmtError
from nmt_cli.reporting import Reporter
from nmt_cli.store import data_folder, writer
from nmt_cli.store.data_folder import DataInfo, Pair
from nmt_cli.subwords import Subwords, learn_subwords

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
    on_findings: Callable[[Findings], None] = lambda _: None,
) -> DataInfo:
    _check_destination(destination, force)
    intake = Intake(settings.encoding, settings.reuse, reporter)
    valid, test = intake.whole("valid", corpora.valid), intake.whole("test", corpora.test)
    reserved = set() if settings.keep_overlap else {source for source, _ in valid + test}
    with writer.staged(destination) as stage:
        stage.mkdir()
        streams = (intake.stream("train", corpus) for corpus in corpora.train)
        judge = cleaning.first_judge(reserved, settings.max_length)
        spool = Spool(stage / "spool", streams, judge, reporter)
        intake.require_text("train")
        _clean(spool, settings, reporter)
        held_out: set[str] = set()
        if not valid:
            valid = _hold_out(spool, settings)
            held_out = {source for source, _ in valid}
            reporter.note(f"No --valid given: holding out {len(valid):,} pairs for validation.")

        if subwords := settings.reuse:
            check_coverage(subwords, valid + test, reporter)
        else:
            counts = _count_words(spool, held_out, settings.seed, reporter)
            subwords = learn_subwords(settings.subword, counts, settings.vocab_size, reporter)
            del counts
        subwords.save(stage)
        pairs = spool.pairs
        encoded = encode_corpus(
            spool.blocks(_BLOCK_BYTES),
            stage,
            subwords,
            held_out,
            settings.max_length,
            workers=min(settings.workers, 1 + spool.size // (4 * _BLOCK_BYTES)),
            on_progress=lambda done: reporter.progress("Encoding", done, pairs, "pairs"),
        )
        if not encoded.pairs:
            raise _all_too_long(settings)
        spool.statuses[spool.statuses == PairStatus.KEPT] = encoded.statuses
        dropped = {
            status: int(np.count_nonzero(spool.statuses == status))
            for status in PairStatus
            if status
        }
        names = [reading.files[0] for reading in intake.readings if reading.split == "train"]
        examples = save_dropped(spool, names, stage / data_folder.DROPPED)
        spool.remove()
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
    on_findings(Findings(intake.readings, dropped, examples, encoded.lengths))
    return info


def _check_destination(destination: Path, force: bool) -> None:
    if not destination.exists():
        return
    if not destination.is_dir():
        raise NmtError(f"{destination} is a file. Name a folder with --data.")
    if destination.resolve().is_mount():  # The folder is built beside its place, then renamed.
        raise NmtError(f"{destination} is a mount point. Name a folder inside it with --data.")
    names = {path.name for path in destination.iterdir()} - {".DS_Store"}
    if foreign := sorted(names - data_folder.FILES):
        raise NmtError(
            f"{destination} holds {foreign[0]}, which is no part of a data folder, so not even "
            "--force replaces it. Name another folder with --data."
        )
    if names and not force:
        raise NmtError(
            f"{destination} already exists. Replace it with --force, or name another with --data."
        )


def _clean(spool: Spool, settings: Preparation, reporter: Reporter) -> None:
    if not spool.pairs and (overlap := spool.statuses == PairStatus.OVERLAP).any():
        spool.statuses[overlap] = (
            PairStatus.KEPT
        )  # Learning by heart is a common first check of a setup.
        reporter.warn(
            "Every training source is also in the validation or test set. The pairs are kept, "
            "and scores will show only what the model has learned by heart."
        )
    if not (before := spool.pairs):
        raise _all_too_long(settings)
    if settings.max_ratio:
        cleaning.drop_lopsided(spool, settings.max_ratio)
        if (share := 1 - spool.pairs / before) > 0.1:
            message = (
                f"In {share:.0%} of the pairs, one side is far too long for the other. "
                "If they are translations, keep them with --max-ratio 0."
            )
            if not spool.pairs:
                raise NmtError(message)
            reporter.warn(message)
    if not settings.keep_duplicates:
        cleaning.drop_duplicates(spool)


def _all_too_long(settings: Preparation) -> NmtError:
    return NmtError(
        f"Every training pair is longer than {settings.max_length} tokens. "
        "Put one sentence on each line, or raise --max-length."
    )


def _hold_out(spool: Spool, settings: Preparation) -> list[Pair]:
    """Draw distinct sources by hash, so that a source's repeats do not raise its chances."""
    limit = HELD_OUT_PAIRS * HELD_OUT_ONE_IN
    drawn: dict[int, Pair] = {}
    highest = 1 << 32
    for source, target in spool.sample(1.0, settings.seed):
        key = zlib.crc32(source.encode(), settings.seed)
        if key < highest and max(source.count(" "), target.count(" ")) < settings.max_length:
            drawn.setdefault(key, (source, target))
            if len(drawn) == 2 * limit:
                drawn = dict(heapq.nsmallest(limit, drawn.items()))
                highest = max(drawn)
    if len(drawn) < 2:
        raise NmtError(
            "Too few different sources within --max-length to hold any out for validation. "
            "Add more text, or name a validation set with --valid."
        )
    size = min(HELD_OUT_PAIRS, max(1, len(drawn) // HELD_OUT_ONE_IN))
    return [drawn[key] for key in heapq.nsmallest(size, drawn)]


def _count_words(
    spool: Spool, held_out: Container[str], seed: int, reporter: Reporter
) -> Counter[str]:
    share = min(1.0, SAMPLE_BYTES / spool.size)
    total = round(spool.pairs * share)
    counts: Counter[str] = Counter()
    for number, (source, target) in enumerate(spool.sample(share, seed)):
        if source not in held_out:
            counts.update(f"{source} {target}".split(" "))
        if number % 10_000 == 0:
            reporter.progress("Counting words", number, total, "pairs")
    return counts
