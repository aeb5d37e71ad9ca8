"""Attention, products, lookup and dropout: torch's results, by the fastest route on each device."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor
from torch.nn import functional as F

from nmt_cli.model import fused

_SHORT = 512  # Up to this many keys, plain products train faster than the CPU's fused kernel.
_POOL = 1 << 22  # Dropout's pool of random numbers is a multiple of this long.
QUERIES_AT_ONCE = 256

# A mask is added to the scores, and None means causal. A function makes it for a slice of queries.
Mask = Tensor | Callable[[slice], Tensor] | fused.SentenceBounds | None


class Multiply(Protocol):
    """Such a function returns `left @ right`, or adds it to `total` and returns that."""

    def __call__(self, left: Tensor, right: Tensor, total: Tensor | None = None) -> Tensor: ...


def attend(query: Tensor, key: Tensor, value: Tensor, mask: Mask, scaled: bool = True) -> Tensor:
    """Compute dot-product attention on [B, H, length, D/H], or on what `Ragged` makes of heads."""
    if isinstance(mask, fused.SentenceBounds):  # Then `key` and `value` are one tensor.
        return fused.attend(query, key, mask, query.size(3) ** -0.5 if scaled else 1.0)
    if mask is not None and not isinstance(mask, Tensor):
        starts = range(0, query.size(2), QUERIES_AT_ONCE)
        chunks = [slice(start, start + QUERIES_AT_ONCE) for start in starts]
        return torch.cat([attend(query[:, :, c], key, value, mask(c), scaled) for c in chunks], 2)
    if not scaled:
        query = query * query.size(3) ** 0.5
    if not query.is_cpu:
        return _attend_fused(query, key, value, mask)
    if query.requires_grad and mask is not None and key.size(2) <= _SHORT:
        scores: Tensor = _Scores.apply(query, key, mask)  # type: ignore[no-untyped-call]
        return scores.softmax(-1) @ value
    with torch.autocast("cpu", enabled=False):  # In bf16, each new shape would compile a kernel.
        return _attend_fused(query.float(), key.float(), value.float(), mask)


def _attend_fused(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> Tensor:
    mask = None if mask is None else mask.to(query.dtype)
    return F.scaled_dot_product_attention(query, key, value, mask, is_causal=mask is None)


class _Scores(torch.autograd.Function):
    """Autograd would give the keys' gradient transposed, and copying that is the main cost."""

    @staticmethod
    def forward(ctx: Any, query: Tensor, key: Tensor, mask: Tensor) -> Tensor:
        ctx.save_for_backward(query, key)
        ctx.mask_shape = mask.shape
        products = query.flatten(0, 1) @ key.flatten(0, 1).mT
        return mask.add(products.unflatten(0, query.shape[:2]), alpha=query.size(3) ** -0.5)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        query, key = ctx.saved_tensors
        g, scale = gradient.flatten(0, 1), query.size(3) ** -0.5
        of_query, of_key = g @ key.flatten(0, 1), g.mT @ query.flatten(0, 1)
        of_mask = gradient.sum_to_size(ctx.mask_shape) if ctx.needs_input_grad[2] else None
        return of_query.mul_(scale).view_as(query), of_key.mul_(scale).view_as(key), of_mask


def multiply(left: Tensor, right: Tensor, total: Tensor | None = None) -> Tensor:
    """Return `left @ right`, or add it to `total` in place and return that."""
    if total is None:
        return left @ right
    return total.addmm_(left, right) if total.dtype == left.dtype else total.add_(left @ right)


class Arithmetic(NamedTuple):
    """A precision stores a product's factors in `dtype`, and multiplies them with `multiply`."""

    dtype: torch.dtype
    multiply: Multiply = multiply


FP32 = Arithmetic(torch.float32)


def lookup(table: Tensor, ids: Tensor) -> Tensor:
    """Return rows of `table`. A dense gradient would cost a CPU a pass over all of them."""
    return F.embedding(ids, table, sparse=table.is_cpu and table.grad is not None)


def dropout(x: Tensor, rate: float) -> Tensor:
    if not rate:
        return x
    return x * _keep_mask(x, rate) if _pooled(x, rate) else F.dropout(x, rate)


def add_dropout(x: Tensor, update: Tensor, rate: float) -> Tensor:
    """Return `x + dropout(update)`, which a CPU computes in one pass."""
    if _pooled(x, rate):
        return torch.addcmul(x, update, _keep_mask(x, rate))
    return x + dropout(update, rate)


def add_dropout_norm(
    x: Tensor, update: Tensor, rate: float, gain: Tensor, bias: Tensor, epsilon: float
) -> Tensor:
    """Return `layer_norm(x + dropout(update))`."""
    if (
        update.requires_grad
        and x.dtype == update.dtype
        and fused.supports(len(gain), x.device, x.dtype)
    ):
        return fused.add_norm(x, update, _keep_mask(x, rate) if rate else None, gain, bias, epsilon)
    return F.layer_norm(add_dropout(x, update, rate), gain.shape, gain, bias, epsilon)


def _pooled(x: Tensor, rate: float) -> bool:
    return rate > 0 and x.is_cpu and not torch.compiler.is_compiling()


def _keep_mask(like: Tensor, rate: float) -> Tensor:
    """Slice a fixed pool from a random start, as a CPU is too slow at drawing new numbers."""
    size = like.numel()
    pool = _pool(rate, like.dtype, _POOL * (2 * size // _POOL + 1))
    start = int(torch.randint(len(pool) - size, ()))
    return pool[start : start + size].view_as(like)


@lru_cache(maxsize=4)
def _pool(rate: float, dtype: torch.dtype, size: int) -> Tensor:
    """Draw `size` independent values, each 0 or 1 / (1 - rate)."""
    uniform = torch.rand(size, generator=torch.Generator().manual_seed(0))
    return uniform.ge_(rate).div_(1 - rate).to(dtype)
