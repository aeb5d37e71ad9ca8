"""Judges every pair of a corpus, in bounded memory.

The corpus is read once, as it may be a pipe. That draws the sample to learn from, and puts the
pairs into a temporary file, from which they are scored.
"""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import tee
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from nmt_cli.corpus.reading.base import NumberedPair
from nmt_cli.errors import option
from nmt_cli.mining.model import Model
from nmt_cli.mining.pairs import Pair
from nmt_cli.mining.scoring.model_check import ModelCheck
from nmt_cli.mining.scoring.scorer import REASONS, Scorer, scores_of
from nmt_cli.mining.stems import Floats
from nmt_cli.reporting import Reporter
from nmt_cli.text.languages import Languages
from nmt_cli.workers import map_in_workers

MIN_SCORE = 0.5
_LONGEST_SAMPLED = 6000  # No longer text is learned from, which bounds the sample's memory.
_BLOCK_BYTES, _BLOCK_BYTES_FOR_MODEL = 600_000, 100_000
_BYTES_A_WORKER = 6_000_000  # Less text is not worth starting a process for.


class Verdict(NamedTuple):
    line: int
    source: str
    target: str
    score: float
    keep: bool
    reasons: list[str]  # The worst comes first. A pair that is not kept has at least one.


@dataclass(frozen=True)
class Cleaning:
    languages: Languages
    model: Model | None = None
    min_score: float = MIN_SCORE
    shard: tuple[int, int] = 1, 1  # Every shard learns from the same sample of the whole corpus.
    sample: int = 40_000  # It learns from this many pairs at most.
    workers: int = 1
    scratch: Path | None = None  # The temporary file goes into this folder.
    may_copy: bool = False  # A target that is its source is not faulted for that alone.


def judge(
    pairs: Iterable[NumberedPair], settings: Cleaning, reporter: Reporter
) -> Iterator[Verdict]:
    """Yield a verdict for each pair of the shard, in order. The pairs must be normalised."""
    with TemporaryFile(dir=settings.scratch) as file:
        sample, total = _read(pairs, settings, file, reporter)
        reporter.progress("Learning from a sample", 0, len(sample), "pairs")
        scorer = Scorer(sample, settings.languages, settings.may_copy)
        for check, language in zip(scorer.language_checks, settings.languages, strict=True):
            if check.is_mostly_foreign:
                reporter.warn(
                    f"Little of the {language} side seems {language}. Check {option('langs')}."
                )
        model_check = settings.model and ModelCheck(settings.model, sample, scorer)
        workers = 1 if model_check else min(settings.workers, 1 + file.tell() // _BYTES_A_WORKER)
        blocks, ahead = tee(_blocks(file, _BLOCK_BYTES_FOR_MODEL if model_check else _BLOCK_BYTES))
        results, done = map_in_workers(scorer.faults, map(_texts, ahead), workers), 0
        for faults, block in zip(results, blocks, strict=True):
            reporter.progress("Scoring", done, total, "pairs")
            if model_check:
                model_check.add_to(faults, _texts(block))
            yield from _verdicts(block, faults, settings.min_score)
            done += len(block)


def _read(
    pairs: Iterable[NumberedPair], settings: Cleaning, file: IO[bytes], reporter: Reporter
) -> tuple[list[Pair], int]:
    """Write the shard to `file`, and return a sample of all pairs and the shard's size.

    The sample is the distinct pairs with the highest hashes.
    """
    shard, shards = settings.shard
    hashes, sample, size = list[int](), dict[int, Pair](), 0
    for index, (line, source, target) in enumerate(pairs):
        if index % 10_000 == 0:
            reporter.progress("Reading", index, None, "pairs")
        text = f"{source}\t{target}\n".encode()
        if index % shards == shard - 1:
            file.write(b"%d\t%b" % (line, text))
            size += 1
        key = xxh3_64_intdigest(text)
        is_wanted = len(hashes) < settings.sample or key > hashes[0]
        if is_wanted and key not in sample and max(len(source), len(target)) <= _LONGEST_SAMPLED:
            sample[key] = source, target
            heapq.heappush(hashes, key)
            if len(hashes) > settings.sample:
                del sample[heapq.heappop(hashes)]
    return list(sample.values()), size


def _blocks(file: IO[bytes], size: int) -> Iterator[list[NumberedPair]]:
    file.seek(0)
    while lines := file.readlines(size):
        rows = (line[:-1].decode().split("\t") for line in lines)
        yield [(int(line), source, target) for line, source, target in rows]


def _texts(block: Sequence[NumberedPair]) -> list[Pair]:
    return [(source, target) for _, source, target in block]


def _verdicts(block: Sequence[NumberedPair], faults: Floats, min_score: float) -> Iterator[Verdict]:
    scores = scores_of(faults)
    counts = np.maximum((faults > 0).sum(1), scores < min_score)
    rows = zip(
        block, scores.tolist(), counts.tolist(), np.argsort(-faults, 1).tolist(), strict=True
    )
    for pair, score, count, worst in rows:
        yield Verdict(*pair, score, score >= min_score, [REASONS[each] for each in worst[:count]])
