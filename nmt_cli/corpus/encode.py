"""Encoding the training pairs into token arrays, on every core."""

import hashlib
import multiprocessing
import os
import signal
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nmt_cli.corpus.status import PairStatus
from nmt_cli.errors import NmtError, option
from nmt_cli.store.data_folder import LENGTH_TYPE, SIDES, token_type
from nmt_cli.subwords import Subwords

_Block = tuple[dict[str, NDArray[Any]], bytearray]  # Arrays by file name; each pair's status.


@dataclass(frozen=True)
class Encoded:
    pairs: int
    tokens: dict[str, int]
    checksum: str
    statuses: bytearray  # Of each pair given.
    lengths: dict[str, list[int]]  # By side: how many sentences have 0, 1, 2... tokens.


@dataclass(frozen=True)
class _Encoder:
    subwords: Subwords
    held_out: set[str]
    max_length: int

    def __call__(self, block: bytes) -> _Block:
        statuses = bytearray()
        kept = []
        for line in block.decode().split("\n")[:-1]:
            source, target = line.split("\t")
            if source in self.held_out:
                statuses.append(PairStatus.HELD_OUT)
                continue
            pair = self.subwords.encode_clean(source), self.subwords.encode_clean(target, "target")
            if max(map(len, pair)) - 1 > self.max_length:  # End-of-sentence does not count.
                statuses.append(PairStatus.TOO_LONG)
            else:
                statuses.append(PairStatus.KEPT)
                kept.append(pair)
        arrays = {}
        for column, side in enumerate(SIDES):
            sentences = [pair[column] for pair in kept]
            tokens = chain.from_iterable(sentences)
            arrays[f"train.{side}.tokens"] = np.fromiter(tokens, token_type(len(self.subwords)))
            arrays[f"train.{side}.lengths"] = np.fromiter(map(len, sentences), LENGTH_TYPE)
        return arrays, statuses


def encode_corpus(
    blocks: Iterable[bytes],
    folder: Path,
    subwords: Subwords,
    held_out: set[str],
    max_length: int,
    *,
    workers: int,
    on_progress: Callable[[int], None],
) -> Encoded:
    """Write `blocks` of tab-separated pairs to `folder`, the same for any `workers`."""
    encoder = _Encoder(subwords, held_out, max_length)
    results = map(encoder, blocks) if workers == 1 else _in_parallel(encoder, blocks, workers)
    statuses = bytearray()
    lengths = {side: np.zeros(max_length + 1, np.int64) for side in SIDES}
    sizes: Counter[str] = Counter()
    checksum = hashlib.sha256()
    on_progress(0)
    with ExitStack() as stack:
        files = {}
        for arrays, block_statuses in results:
            for name, array in arrays.items():
                if name not in files:
                    files[name] = stack.enter_context((folder / name).open("wb"))
                files[name].write(array.data)
                checksum.update(array.data)
                sizes[name] += array.size
            for side, counts in lengths.items():
                counts += np.bincount(arrays[f"train.{side}.lengths"] - 1, minlength=len(counts))
            statuses += block_statuses
            on_progress(len(statuses))
    return Encoded(
        pairs=statuses.count(PairStatus.KEPT),
        tokens={side: sizes[f"train.{side}.tokens"] for side in SIDES},
        checksum=checksum.hexdigest(),
        statuses=statuses,
        lengths={side: counts.tolist() for side, counts in lengths.items()},
    )


def _in_parallel(encoder: _Encoder, blocks: Iterable[bytes], workers: int) -> Iterator[_Block]:
    # Executor.map would read the whole corpus ahead.
    context = multiprocessing.get_context("spawn")
    running: deque[Future[_Block]] = deque()
    try:
        with ProcessPoolExecutor(workers, context, _start_worker, (encoder,)) as pool:
            for block in blocks:
                running.append(pool.submit(_encode_in_worker, block))
                if len(running) > 2 * workers:
                    yield running.popleft().result()
            yield from (future.result() for future in running)
    except BrokenExecutor as error:
        raise NmtError(
            f"A worker was killed, perhaps for its memory. Lower {option('threads')}."
        ) from error


_worker_encoder: _Encoder  # One a process, so that its word cache lasts from block to block.


def _start_worker(encoder: _Encoder) -> None:
    global _worker_encoder
    _worker_encoder = encoder
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():  # A pool's workers outlive a killed one.
        parent.join()
        os._exit(1)


def _encode_in_worker(block: bytes) -> _Block:
    return _worker_encoder(block)
