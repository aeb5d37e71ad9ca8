"""This machine's arithmetic, and how much of it training needs."""

import re
import time
from pathlib import Path
from typing import Any

import torch

from benchmarks.train.corpus import Corpus
from benchmarks.train.task import Model
from nmt_cli.model import hardware

CORES = torch.get_num_threads()
FASTEST_FLOAT = hardware.fastest_float(torch.device("cpu"))


def peer_environment(threads: int) -> dict[str, object]:
    """Use the allocator's thresholds that `hardware.keep_freed_memory` sets for us."""
    return {
        "OMP_NUM_THREADS": threads,
        "MALLOC_TRIM_THRESHOLD_": 1 << 30,
        "MALLOC_MMAP_THRESHOLD_": 1 << 25,
        "CUDA_VISIBLE_DEVICES": "",
    }


def describe() -> dict[str, Any]:
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "cpu": name[1] if name else "Unnamed CPU",
        "cores": CORES,
        "precision": FASTEST_FLOAT,
        "gflops": max(_product_rate(rows, 512, 2048) for rows in (256, 2048)) / 1e9,
    }


def operations_per_token(model: Model, corpus: Corpus) -> float:
    """Count the linear layers' operations, forward and backward, for a target token and source."""
    square, feed_forward = model.width**2, 2 * model.width * model.feed_forward
    # Cross-attention projects its keys and values from the source.
    source = model.encoder_layers * (4 * square + feed_forward) + model.decoder_layers * 2 * square
    target = model.decoder_layers * (6 * square + feed_forward) + model.width * len(corpus.subwords)
    return 6 * (source * corpus.source_per_target + target)


def _product_rate(rows: int, inner: int, columns: int) -> float:
    """Measure operations a second, in the best of eight bursts."""
    shapes = (rows, inner), (inner, columns), (rows, columns)
    left, right, out = (torch.randn(s, dtype=hardware.DTYPES[FASTEST_FLOAT]) for s in shapes)
    best = 0.0
    for _ in range(8):
        start, products = time.perf_counter(), 0
        while (seconds := time.perf_counter() - start) < 0.2:
            torch.mm(left, right, out=out)
            products += 1
        best = max(best, products / seconds)
    return best * 2 * rows * inner * columns
