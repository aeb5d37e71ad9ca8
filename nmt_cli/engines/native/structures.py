"""The structures and constants of native/kernels/decoding/program.h."""

import ctypes
from ctypes import c_float, c_int32, c_int64, c_void_p
from enum import IntEnum

from nmt_cli.native.library import fields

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


class Call(ctypes.Structure):
    _fields_ = (
        *fields(c_int32, "kernel mode input output inputs outputs layer"),
        ("scale", c_float),
        *fields(c_void_p, "weight vectors smoothing tokens"),
    )


class Lists(ctypes.Structure):
    _fields_ = (*fields(c_void_p, "items lengths"), ("stride", c_int64))


class Run(ctypes.Structure):
    _fields_ = (
        *fields(c_int32, "int8 width heads head_size relative_distance rows m k threads forcing"),
        *fields(c_void_p, "tokens positions slots sentences named"),
        *fields(Lists, "sources targets"),
        *fields(c_void_p, "sinusoids pool"),
        ("slot_bytes", c_int64),
        ("buffers", c_void_p * 3),
        ("stride", c_int64),
        *fields(c_void_p, "quantized ranges partitions previews best logprobs candidates scores"),
        ("columns", c_int64),
        *fields(c_void_p, "distribution call"),
        *fields(c_int32, "chunks unclaimed unfinished dismissed"),
    )
