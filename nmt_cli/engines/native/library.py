"""The compiled kernels, and the structures of kernels/program.h."""

import ctypes
from ctypes import c_float, c_int32, c_int64, c_void_p
from enum import IntEnum
from functools import cache
from pathlib import Path

from nmt_cli.engines.native import targets

Kernel = IntEnum(
    "Kernel",
    "EMBED ROTATE NORM QUANTIZE LINEAR LIST SPARSE ACTIVATE STORE ATTEND OUTPUT SELECT "
    "TABULATE PREVIEW RESCORE",
    start=0,
)
Epilogue = IntEnum("Epilogue", "WRITE WRITE_RELU ADD", start=0)
Keys = IntEnum("Keys", "SOURCE TARGET", start=0)
NORMS = ("layer", "rms")
ACTIVATIONS = ("relu", "swish", "gelu", "gelu_tanh")
LANES, PANEL, STRIP, BLOCK, SPARE_ROWS = 16, 32, 64, 256, 32


def _fields(kind: type, names: str) -> list[tuple[str, type]]:
    return [(name, kind) for name in names.split()]


class Call(ctypes.Structure):
    _fields_ = (
        *_fields(c_int32, "kernel mode input output inputs outputs layer"),
        ("scale", c_float),
        *_fields(c_void_p, "weight vectors smoothing tokens"),
    )


class Lists(ctypes.Structure):
    _fields_ = (*_fields(c_void_p, "items lengths"), ("stride", c_int64))


class Run(ctypes.Structure):
    _fields_ = (
        *_fields(c_int32, "int8 width heads head_size relative_distance rows m k threads forcing"),
        *_fields(c_void_p, "tokens positions slots sentences named"),
        *_fields(Lists, "sources targets"),
        *_fields(c_void_p, "sinusoids pool"),
        ("slot_bytes", c_int64),
        ("buffers", c_void_p * 3),
        ("stride", c_int64),
        *_fields(c_void_p, "quantized ranges partitions previews best logprobs candidates scores"),
        ("columns", c_int64),
        *_fields(c_void_p, "distribution call"),
        *_fields(c_int32, "chunks unclaimed unfinished dismissed"),
    )


class Library:
    """Its calls release Python's lock."""

    def __init__(self, path: Path) -> None:
        functions = ctypes.CDLL(str(path))
        self.run, self.help = functions.nmt_run, functions.nmt_help
        self.run.restype = self.help.restype = None
        self.best_level = functions.nmt_best_level
        self.short_sum_words: int = functions.nmt_short_sum_words()


@cache
def load(level: str) -> Library:
    return Library(targets.library_path(level))


def usable_levels() -> list[str]:
    """List the built instruction sets that this CPU runs, with the best last."""
    if not targets.library_path("plain").exists():
        return []
    runnable = list(targets.levels())[: load("plain").best_level() + 1]
    return [level for level in runnable if targets.library_path(level).exists()]
