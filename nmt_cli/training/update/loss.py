"""The output layer and label-smoothed cross-entropy, fused.

The logits [N, V] are by far the largest tensor of a step. Here they exist a chunk at a time, and
each chunk's gradient is taken while it is still in the cache.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from nmt_cli.model import fused
from nmt_cli.model.functional import FP32, Arithmetic, Multiply

_ROW_MULTIPLE = 32  # A chunk's rows are padded to this, so that few shapes occur.
_VOCAB_MULTIPLE = 16  # The fastest kernels of a GPU and of a CPU need rows of such a length.
_CPU_LOGITS = 1 << 20  # This many stay in a CPU's cache.

Chunk = Callable[[Tensor, Tensor, Tensor | None, Tensor, float, Multiply], tuple[Tensor, Tensor]]


def softmax_chunk(
    states: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    gold: Tensor,
    confidence: float,
    multiply: Multiply,
) -> tuple[Tensor, Tensor]:
    """Return each row's -log p(gold), and softmax - confidence * one_hot(gold)."""
    if bias is not None and fused.supports(len(weight), states.device, states.dtype):
        errors = multiply(states, weight.T)
        return fused.cross_entropy_(errors, bias, gold, confidence), errors
    logits = F.linear(states, weight, None if bias is None else bias.to(states.dtype))
    wide = torch.float32 if logits.dtype == torch.float16 else None  # Small values would vanish.
    probabilities = logits.softmax(1, dtype=wide)
    places = torch.arange(len(gold), device=gold.device), gold
    of_gold = probabilities[places]
    # `scatter_` would copy all of a bf16 tensor twice.
    probabilities[places] = of_gold - confidence
    return -of_gold.float().clamp_min(1e-37).log(), probabilities.to(states.dtype)


class _FusedLoss(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        states: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        gold: Tensor,
        smoothing: float,
        arithmetic: Arithmetic,
        rows: int,
        chunk: Chunk,
    ) -> Tensor:
        # Smoothing moves a share of each target from its gold row to the mean row. That part is
        # linear in the states, so it needs no logits, and keeps fp32 in any arithmetic.
        scored = torch.ones_like(weight[:, 0]) if bias is None else bias.isfinite().float()
        share = scored / scored.sum()
        mean = share @ weight
        loss = smoothing * (states * (weight.index_select(0, gold) - mean)).sum()
        states_gradient = (-smoothing * mean).repeat(len(states), 1)
        weight_gradient = torch.outer(share, -smoothing * states.sum(0))
        bias_gradient = -smoothing * len(states) * share if ctx.needs_input_grad[2] else None
        if bias is not None:
            mean_bias = share @ bias.nan_to_num(0, 0, 0)
            loss += smoothing * (bias.index_select(0, gold) - mean_bias).sum()

        dtype, multiply = arithmetic
        narrow = weight.to(dtype)
        for start in range(0, len(states), rows):
            part = slice(start, start + rows)
            size = len(gold[part])
            extra = -size % _ROW_MULTIPLE  # Rows of zeros add nothing to the weight's gradient.
            x = F.pad(states[part].to(dtype), (0, 0, 0, extra))
            padded_gold = F.pad(gold[part], (0, extra))
            nll, errors = chunk(x, narrow, bias, padded_gold, 1 - smoothing, multiply)
            loss += nll[:size].sum()
            states_gradient[part] += multiply(errors, narrow)[:size]
            if bias_gradient is not None:
                bias_gradient += errors[:size].sum(0, dtype=torch.float32)
            multiply(errors.T, x, weight_gradient)
        ctx.save_for_backward(states_gradient, weight_gradient, bias_gradient)
        return loss

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        return *(None if g is None else g * scale for g in ctx.saved_tensors), *[None] * 5


def fused_loss(
    states: Tensor,
    weight: Tensor,
    gold: Tensor,
    smoothing: float,
    arithmetic: Arithmetic = FP32,
    chunk: Chunk = softmax_chunk,
    bias: Tensor | None = None,
) -> Tensor:
    """Return the summed, label-smoothed cross-entropy of `F.linear(states, weight, bias)`.

    A bias of -inf keeps a token out of the smoothing too. Call it outside autocast.
    """
    if (extra := -len(weight) % _VOCAB_MULTIPLE) or states.is_cpu:
        bias = weight.new_zeros(len(weight)) if bias is None else bias
    if bias is not None and extra:
        weight, bias = F.pad(weight, (0, 0, 0, extra)), F.pad(bias, (0, extra), value=-torch.inf)
    rows = 256 * max(1, _CPU_LOGITS // len(weight) // 256) if states.is_cpu else 4096
    apply: Callable[..., Tensor] = _FusedLoss.apply
    return apply(states.float(), weight, bias, gold, smoothing, arithmetic, rows, chunk)
