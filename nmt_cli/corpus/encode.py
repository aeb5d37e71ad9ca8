"""Encodes the training pairs into token arrays, on every core."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nmt_cli.corpus.held_out import Reserved
from nmt_cli.corpus.status import PairStatus
from nmt_cli.store.data_folder import LENGTH_TYPE, SIDES, token_type
from nmt_cli.subwords import Subwords
from nmt_cli.subwords.base import SYNTHETIC
from nmt_cli.text.languages import Languages
from nmt_cli.workers import map_in_workers


class SectionKind(NamedTuple):
    """Says how the pairs of one section of the data folder are encoded."""

    languages: Languages
    synthetic: bool = False
    reverse: bool = False  # The staged target is the source.


_Block = tuple[SectionKind, bytes]  # Tab-separated pairs.
# The token and length arrays by file name, and each pair's status.
_Arrays = tuple[SectionKind, dict[str, NDArray[Any]], bytearray]


class Encoded(NamedTuple):
    tokens: dict[str, int]
    checksum: str
    statuses: dict[SectionKind, bytearray]  # A byte for each pair that was given.
    lengths: dict[str, list[int]]  # By side: how many sentences have 0, 1, 2... tokens.


@dataclass(frozen=True)
class Encoder:
    subwords: Subwords
    held_out: Reserved
    max_length: int
    multilingual: bool  # Otherwise every pair is in the default direction.

    def __call__(self, block: _Block) -> _Arrays:
        (kind, text), subwords = block, self.subwords
        direction = subwords.directions.find(kind.languages) if self.multilingual else None
        mark = subwords.ids_of((SYNTHETIC,) * kind.synthetic, "source")
        statuses = bytearray()
        kept = []
        for line in text.decode().split("\n")[:-1]:
            source, target = line.split("\t")[:: -1 if kind.reverse else 1]
            if self.held_out.has(source, target):
                statuses.append(PairStatus.HELD_OUT)
                continue
            ids = subwords.encode_clean(source, "source", direction)
            ids[-1:-1] = mark  # At the end, so that the words stand where a real source has them.
            pair = ids, subwords.encode_clean(target, "target", direction)
            if max(map(len, pair)) - 1 > self.max_length:  # End-of-sentence does not count.
                statuses.append(PairStatus.TOO_LONG)
            else:
                statuses.append(PairStatus.KEPT)
                kept.append(pair)
        arrays = {}
        for column, side in enumerate(SIDES):
            sentences = [pair[column] for pair in kept]
            tokens = chain.from_iterable(sentences)
            arrays[f"train.{side}.tokens"] = np.fromiter(tokens, token_type(len(subwords)))
            arrays[f"train.{side}.lengths"] = np.fromiter(map(len, sentences), LENGTH_TYPE)
        return kind, arrays, statuses


def encode_corpus(
    blocks: Iterable[_Block],
    folder: Path,
    encoder: Encoder,
    workers: int,
    on_progress: Callable[[int], None],
) -> Encoded:
    """Encode `blocks` into `folder`. The result does not depend on the number of `workers`."""
    results = map_in_workers(encoder, blocks, workers)
    statuses: dict[SectionKind, bytearray] = defaultdict(bytearray)
    lengths = {side: np.zeros(encoder.max_length + 1, np.int64) for side in SIDES}
    checksum = hashlib.sha256()
    on_progress(0)
    for kind, arrays, block_statuses in results:
        for name, array in arrays.items():
            with (folder / name).open("ab") as file:
                file.write(array.data)
            checksum.update(array.data)
        for side, counts in lengths.items():
            counts += np.bincount(arrays[f"train.{side}.lengths"] - 1, minlength=len(counts))
        statuses[kind] += block_statuses
        on_progress(sum(map(len, statuses.values())))
    sizes = np.arange(encoder.max_length + 1) + 1  # End-of-sentence is a token too.
    return Encoded(
        tokens={side: int(counts @ sizes) for side, counts in lengths.items()},
        checksum=checksum.hexdigest(),
        statuses=statuses,
        lengths={side: counts.tolist() for side, counts in lengths.items()},
    )
