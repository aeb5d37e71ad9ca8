"""Training's matrix products in 16-bit integers, for a CPU that is faster at those than at fp32.

Weights, states and gradients stay in fp32. native/kernels/training/product.h rounds the two factors
of each product as it reads them.
"""

import ctypes
import math
from ctypes import c_int32, c_int64, c_void_p
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nmt_cli.model import functional, fused
from nmt_cli.native.library import fields

# Each thread needs this many floats: 33 of product.h's strips, of 129 vectors each.
_SCRATCH = 33 * 129 * fused.LANES


class _Stack(ctypes.Structure):
    _fields_ = (("data", c_void_p), *fields(c_int64, "by_matrix by_row by_column"))


class _Product(ctypes.Structure):
    _fields_ = (
        *fused.WORK,
        *fields(c_int32, "column_shares matrices rows terms columns"),
        *fields(_Stack, "left right result addend"),
        ("scratch", c_void_p),
    )


def multiply(left: Tensor, right: Tensor, total: Tensor | None = None) -> Tensor:
    """Do as `functional.multiply` does. Without a `total`, it also takes two stacks."""
    if not _fits(left, right):
        return functional.multiply(left, right, total)
    return _multiply(left, right, addend=total, result=total)


def _fits(left: Tensor, right: Tensor) -> bool:
    """Tell whether the kernel can run, and every size is a multiple of 16, as a batch's is."""
    sizes = *left.shape[-2:], right.size(-1)
    return all(sizes) and fused.supports(math.gcd(*sizes), left.device, left.dtype)


def _multiply(
    left: Tensor, right: Tensor, addend: Tensor | None = None, result: Tensor | None = None
) -> Tensor:
    """Put `addend + left @ right` in `result`. The addend may be one row."""
    left, right = (x if 1 in x.stride()[-2:] else x.contiguous() for x in (left, right))
    *stacked, rows, terms = left.shape
    matrices, columns = math.prod(stacked), right.size(-1)
    threads = torch.get_num_threads()
    result = left.new_empty(*stacked, rows, columns) if result is None else result
    assert right.shape == (*stacked, terms, columns) and result.shape == (*stacked, rows, columns)
    assert left.dtype == right.dtype == result.dtype == torch.float32 and result.stride(-1) == 1
    scratch = torch.empty(threads, _SCRATCH)
    arguments = _Product(
        items=threads,
        column_shares=_column_shares(matrices * rows, columns, threads),
        matrices=matrices,
        rows=rows,
        terms=terms,
        columns=columns,
        left=_stack(left),
        right=_stack(right),
        result=_stack(result),
        addend=() if addend is None else _stack(addend),
        scratch=scratch.data_ptr(),
    )
    fused.run_on_threads("multiply", arguments)
    return result


def _stack(x: Tensor) -> tuple[int, ...]:
    return x.data_ptr(), *(0, 0, *x.stride())[-3:]


@cache
def _column_shares(rows: int, columns: int, threads: int) -> int:
    """Return how many shares to cut the columns into, so that each thread rounds the least."""
    divisors = (n for n in range(1, threads + 1) if threads % n == 0)
    return min(divisors, key=lambda n: rows * n / threads + columns / n)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _multiply(x, weight.T, addend=bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        of_bias = gradient.sum(0) if ctx.needs_input_grad[2] else None
        return _multiply(gradient, weight), _multiply(gradient.T, x), of_bias


def _linear(layer: nn.Linear, x: Tensor) -> Tensor:
    linear = _Linear.apply if layer.training and _fits(x, layer.weight.T) else F.linear
    result: Tensor = linear(x, layer.weight, layer.bias)
    return result


def convert(model: nn.Module) -> None:
    """Make the linear layers multiply in int16 while they train."""
    for layer in model.modules():
        if isinstance(layer, nn.Linear):
            layer.forward = partial(_linear, layer)  # type: ignore[method-assign]
