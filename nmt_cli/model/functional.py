"""Attention and dropout. The results are torch's; the route is the fastest on each device."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

_SHORT = 128  # Up to this many keys, plain products beat the CPU's fused kernel.
_VECTOR = 16  # The CPU's softmax is ten times slower on rows shorter than one vector register.


def attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> Tensor:
    """Scaled dot-product attention on [B, H, length, D/H]. `mask` is added; None means causal."""
    if query.device.type != "cpu":
        mask = None if mask is None else mask.to(query.dtype)
        return F.scaled_dot_product_attention(query, key, value, mask, is_causal=mask is None)
    with torch.autocast("cpu", enabled=False):  # Products this small are slower in bf16.
        query, key, value = query.float(), key.float(), value.float()
        if key.size(2) > _SHORT:
            return F.scaled_dot_product_attention(query, key, value, mask, is_causal=mask is None)
        return _attend_short(query, key, value, mask)


def _attend_short(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> Tensor:
    keys = key.size(2)
    if mask is None:
        mask = torch.full((keys, keys), -math.inf).triu(1)
    products = query.flatten(0, 1) @ key.flatten(0, 1).mT  # Flattening leaves a cache uncopied.
    scores = mask.add(products.view(*query.shape[:3], keys), alpha=query.size(3) ** -0.5)
    if keys < _VECTOR:
        scores = F.pad(scores, (0, _VECTOR - keys), value=-math.inf)
    return scores.softmax(-1)[..., :keys] @ value


def dropout(x: Tensor, rate: float) -> Tensor:
    if rate == 0 or x.device.type != "cpu":
        return F.dropout(x, rate) if rate else x
    return x * _keep_mask(x, rate)


def add_dropout(x: Tensor, update: Tensor, rate: float) -> Tensor:
    """`x + dropout(update)`."""
    if rate == 0 or x.device.type != "cpu":
        return x + dropout(update, rate)
    return torch.addcmul(x, update, _keep_mask(x, rate))


def _keep_mask(like: Tensor, rate: float) -> Tensor:
    """0 or 1 / (1 - rate). Four decisions from each random draw: torch's own makes one."""
    draws = torch.empty((like.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
    uniform = draws.view(torch.int16)[: like.numel()].view(like.shape).to(like.dtype)
    return uniform.ge_(rate * 2**16 - 2**15).mul_(1 / (1 - rate))
