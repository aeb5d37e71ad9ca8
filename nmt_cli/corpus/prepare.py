"""Raw parallel text to a data folder, in bounded memory."""

import heapq
import random
import zlib
from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import dataclass
from pathlib import Path

from nmt_cli import storage
from nmt_cli.corpus import folder
from nmt_cli.corpus.encode import encode_corpus
from nmt_cli.corpus.folder import DataInfo, Pair
from nmt_cli.corpus.lines import name_of, read_aligned
from nmt_cli.corpus.locate import Corpora, Corpus
from nmt_cli.corpus.reuse import check_coverage, with_checked_codes
from nmt_cli.errors import NmtError
from nmt_cli.reporting import Reporter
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


class Spool:
    """The clean training pairs on disk, a line each: a pipe can be read only once."""

    def __init__(
        self, path: Path, corpora: list[Corpus], settings: Preparation, reporter: Reporter
    ):
        self.path = path
        self.pairs = self.empty = 0
        reporter.progress("Reading", 0, None, "pairs")
        with path.open("wb") as file:
            for corpus in corpora:
                for source, target in _read(corpus, settings, reporter):
                    if not (source and target):
                        self.empty += 1
                        continue
                    file.write(f"{source}\t{target}\n".encode())
                    self.pairs += 1
                    if self.pairs % 10_000 == 0:
                        reporter.progress("Reading", self.pairs, None, "pairs")
        self.bytes = path.stat().st_size

    def blocks(self) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            while block := file.read(_BLOCK_BYTES) + file.readline():
                yield block

    def sample(self, share: float, seed: int) -> Iterator[list[str]]:
        draw = random.Random(seed).random
        with self.path.open("rb") as file:
            yield from (line[:-1].decode().split("\t") for line in file if draw() < share)


def prepare(
    corpora: Corpora, destination: Path, settings: Preparation, force: bool, reporter: Reporter
) -> DataInfo:
    _check_destination(destination, force)
    valid = _read_whole(corpora.valid, settings, reporter)
    test = _read_whole(corpora.test, settings, reporter)
    with storage.staged(destination) as stage:
        stage.mkdir()
        spool = Spool(stage / "spool", corpora.train, settings, reporter)
        if not spool.pairs:
            raise _no_text(corpora.train[0])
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
        encoded = encode_corpus(
            spool.blocks(),
            stage,
            subwords,
            held_out,
            settings.max_length,
            workers=min(settings.workers, 1 + spool.bytes // (4 * _BLOCK_BYTES)),
            on_progress=lambda done: reporter.progress("Encoding", done, spool.pairs, "pairs"),
        )
        spool.path.unlink()
        if not encoded.pairs:
            raise NmtError(
                f"Every training pair is longer than {settings.max_length} tokens. "
                "Put one sentence on each line, or raise --max-length."
            )
        folder.save_text(stage, "valid", valid)
        folder.save_text(stage, "test", test)
        info = DataInfo(
            languages=corpora.languages,
            subwords=subwords.describe(),
            max_length=settings.max_length,
            pairs={"train": encoded.pairs, "valid": len(valid), "test": len(test)},
            tokens=encoded.tokens,
            dropped={"empty": spool.empty, **encoded.dropped},
            checksum=encoded.checksum,
        )
        info.save(stage)
    return info


def _check_destination(destination: Path, force: bool) -> None:
    if not destination.exists():
        return
    if not destination.is_dir():
        raise NmtError(f"{destination} is a file. Name a folder with --data.")
    if destination.resolve().is_mount():  # The folder is built beside its place, then renamed.
        raise NmtError(f"{destination} is a mount point. Name a folder inside it with --data.")
    names = {path.name for path in destination.iterdir()} - {".DS_Store"}
    if foreign := sorted(names - folder.FILES):
        raise NmtError(
            f"{destination} holds {foreign[0]}, which is no part of a data folder, so not even "
            "--force replaces it. Name another folder with --data."
        )
    if names and not force:
        raise NmtError(
            f"{destination} already exists. Replace it with --force, or name another with --data."
        )


def _no_text(corpus: Corpus) -> NmtError:
    source, target = map(name_of, corpus)
    return NmtError(f"{source} and {target} have no pair with text on both sides.")


def _read(corpus: Corpus, settings: Preparation, reporter: Reporter) -> Iterator[Pair]:
    pairs = read_aligned(corpus, settings.encoding)
    return with_checked_codes(pairs, name_of(corpus.source), settings.reuse, reporter)


def _read_whole(corpus: Corpus | None, settings: Preparation, reporter: Reporter) -> list[Pair]:
    if corpus is None:
        return []
    pairs = list(_read(corpus, settings, reporter))
    if not any(all(pair) for pair in pairs):
        raise _no_text(corpus)
    return pairs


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
    share = min(1.0, SAMPLE_BYTES / spool.bytes)
    counts: Counter[str] = Counter()
    for number, (source, target) in enumerate(spool.sample(share, seed)):
        if source not in held_out:
            counts.update(f"{source} {target}".split(" "))
        if number % 10_000 == 0:
            reporter.progress("Counting words", number, round(spool.pairs * share), "pairs")
    return counts
