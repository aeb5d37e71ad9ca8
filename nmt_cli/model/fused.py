"""Attention, the norm after it and the loss as one native kernel each, for training on a CPU.

functional.py and loss.py have the same in plain torch, which is the reference. The structures here
are those of native/kernels/training/.
"""

import ctypes
from collections.abc import Callable
from ctypes import c_float, c_int32, c_int64, c_void_p
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor

from nmt_cli.native import library
from nmt_cli.native.library import Library, fields

LANES = 16
LONGEST = 512  # torch's own attention is as fast on longer sentences.
_ITEMS = 16  # The rows are shared out in this many parts, whatever the number of threads.
_DTYPES = torch.float32, torch.bfloat16
# Each kernel's structure starts with these fields.
WORK = *fields(c_int32, "bfloat16 items"), *fields(c_void_p, "thread_number thread_count")


class SentenceBounds(NamedTuple):
    """A mask that shows each query the keys of its own sentence."""

    queries: Tensor  # In int32. Sentence n has the rows from queries[n] to queries[n + 1].
    keys: Tensor
    most_keys: int
    causal: bool = False


class _Matrix(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("stride", c_int64))


class _Attention(ctypes.Structure):
    _fields_ = (
        *WORK,
        *fields(c_int32, "heads size causal backward"),
        ("scale", c_float),
        *fields(c_void_p, "query_bounds key_bounds"),
        *fields(_Matrix, "query key value output of_query of_key of_value"),
        ("scratch", c_void_p),
        ("most_keys", c_int32),
    )


class _AddNorm(ctypes.Structure):
    _fields_ = (
        *WORK,
        *fields(c_int32, "rows width backward"),
        ("epsilon", c_float),
        *fields(_Matrix, "x update keep output of_x of_update"),
        *fields(c_void_p, "gain bias sums"),
    )


class _CrossEntropy(ctypes.Structure):
    _fields_ = (
        *WORK,
        *fields(c_int32, "rows tokens"),
        ("confidence", c_float),
        ("logits", _Matrix),
        *fields(c_void_p, "bias gold losses scratch"),
    )


@cache
def kernels() -> Library | None:
    """Return the kernels, if this CPU has fast ones and torch's threads can run them."""
    level = library.chosen_level()
    return library.load(level) if level and level != "plain" and _openmp() else None


@cache
def _openmp() -> ctypes.CDLL | None:
    """Return torch's OpenMP library, or None if it lacks GOMP_parallel."""
    functions = ctypes.CDLL(torch._C.__file__)
    return functions if hasattr(functions, "GOMP_parallel") else None


@cache
def _thread_functions(openmp: ctypes.CDLL) -> list[c_void_p]:
    functions = openmp.omp_get_thread_num, openmp.omp_get_num_threads
    return [ctypes.cast(function, c_void_p) for function in functions]


def run_on_threads(kernel: str, arguments: ctypes.Structure) -> None:
    """Call a kernel on each of torch's threads, and wait for them all."""
    openmp = _openmp()
    assert openmp
    arguments.thread_number, arguments.thread_count = _thread_functions(openmp)
    function = getattr(kernels(), kernel)
    openmp.GOMP_parallel(function, ctypes.byref(arguments), torch.get_num_threads(), 0)


def supports(size: int, device: torch.device, dtype: torch.dtype) -> bool:
    """Tell whether the kernels serve a head, a norm or a vocabulary of this size."""
    is_eager = not torch.compiler.is_compiling()
    return (
        is_eager
        and device.type == "cpu"
        and dtype in _DTYPES
        and size % LANES == 0
        and bool(kernels())
    )


def _run(kernel: str, arguments: ctypes.Structure, **matrices: Tensor | None) -> None:
    """Run a kernel on matrices that have a row for each token."""
    dtypes = set()
    for name, matrix in matrices.items():
        if matrix is not None:
            assert matrix.stride(-1) == 1
            setattr(arguments, name, (matrix.data_ptr(), matrix.stride(0)))
            dtypes.add(matrix.dtype)
    (dtype,) = dtypes
    arguments.bfloat16 = dtype == torch.bfloat16
    run_on_threads(kernel, arguments)


class _FusedAttention(torch.autograd.Function):
    """It takes whole projections, [N, parts, H, D/H], so that their gradients need no joining.

    The queries are the first part of one projection. The keys and the values are the last two parts
    of `memory`, which may be the same projection.
    """

    @staticmethod
    def forward(
        ctx: Any, queries: Tensor, memory: Tensor, bounds: SentenceBounds, scale: float
    ) -> Tensor:
        ctx.save_for_backward(queries, memory)
        ctx.bounds, ctx.scale, ctx.is_self = bounds, scale, queries is memory
        output = queries.new_empty(len(queries), *queries.shape[2:])
        _attend(
            bounds,
            scale,
            query=queries[:, 0],
            key=memory[:, -2],
            value=memory[:, -1],
            output=output,
        )
        return output

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        queries, memory = ctx.saved_tensors
        of_queries = torch.empty_like(queries)
        of_memory = of_queries if ctx.is_self else torch.empty_like(memory)
        given = {"query": queries[:, 0], "key": memory[:, -2], "value": memory[:, -1]}
        found = {
            "of_query": of_queries[:, 0],
            "of_key": of_memory[:, -2],
            "of_value": of_memory[:, -1],
        }
        _attend(ctx.bounds, ctx.scale, **given, output=gradient.contiguous(), **found)
        return of_queries, None if ctx.is_self else of_memory, None, None


def _attend(bounds: SentenceBounds, scale: float, **matrices: Tensor) -> None:
    _, heads, size = matrices["query"].shape
    most_keys = bounds.most_keys + -bounds.most_keys % LANES
    # Each thread has room for one `Head` of attention.h.
    floats = most_keys * (4 * size + 2 * LANES) + 4 * LANES * size
    scratch = torch.empty(torch.get_num_threads(), floats)
    arguments = _Attention(
        items=len(bounds.keys) - 1,
        heads=heads,
        size=size,
        causal=bounds.causal,
        backward="of_query" in matrices,
        scale=scale,
        query_bounds=bounds.queries.data_ptr(),
        key_bounds=bounds.keys.data_ptr(),
        scratch=scratch.data_ptr(),
        most_keys=most_keys,
    )
    _run("attend", arguments, **matrices)


class _FusedAddNorm(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        update: Tensor,
        keep: Tensor | None,
        gain: Tensor,
        bias: Tensor,
        epsilon: float,
    ) -> Tensor:
        x, update = x.contiguous(), update.contiguous()
        ctx.save_for_backward(x, update, keep, gain, bias)
        ctx.epsilon = epsilon
        output = torch.empty_like(x)
        _add_norm(gain, bias, epsilon, x=x, update=update, keep=keep, output=output)
        return output

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, update, keep, gain, bias = ctx.saved_tensors
        of_x = torch.empty_like(x)
        of_update = of_x if keep is None else torch.empty_like(x)
        given = {"x": x, "update": update, "keep": keep, "output": gradient.contiguous()}
        sums = _add_norm(gain, bias, ctx.epsilon, **given, of_x=of_x, of_update=of_update)
        of_gain, of_bias = sums[:, :2].sum(0)
        return of_x, of_update, None, of_gain, of_bias, None


def _add_norm(
    gain: Tensor, bias: Tensor, epsilon: float, x: Tensor, **matrices: Tensor | None
) -> Tensor:
    """Return each item's sums for the gain's gradient and the bias's."""
    assert x.dim() == 2 and gain.dtype == bias.dtype == torch.float32
    sums = torch.empty(_ITEMS, 3, len(gain))
    arguments = _AddNorm(
        items=_ITEMS,
        rows=len(x),
        width=len(gain),
        backward="of_x" in matrices,
        epsilon=epsilon,
        gain=gain.data_ptr(),
        bias=bias.data_ptr(),
        sums=sums.data_ptr(),
    )
    _run("add_norm", arguments, x=x, **matrices)
    return sums


def cross_entropy_(logits: Tensor, bias: Tensor, gold: Tensor, confidence: float) -> Tensor:
    """Return each row's -log p(gold). The logits become softmax - confidence * one_hot(gold)."""
    rows, tokens = logits.shape
    bias, gold = bias.float().contiguous(), gold.long().contiguous()
    losses, scratch = torch.empty(rows), torch.empty(_ITEMS, tokens)
    arguments = _CrossEntropy(
        items=_ITEMS,
        rows=rows,
        tokens=tokens,
        confidence=confidence,
        bias=bias.data_ptr(),
        gold=gold.data_ptr(),
        losses=losses.data_ptr(),
        scratch=scratch.data_ptr(),
    )
    _run("cross_entropy", arguments, logits=logits)
    return losses


attend: Callable[[Tensor, Tensor, SentenceBounds, float], Tensor] = _FusedAttention.apply
add_norm: Callable[[Tensor, Tensor, Tensor | None, Tensor, Tensor, float], Tensor] = (
    _FusedAddNorm.apply
)
