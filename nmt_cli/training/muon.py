"""Muon (Jordan et al. 2024): momentum, orthogonalised. Matrices of one shape go together."""

import torch
from torch import Tensor

MOMENTUM = 0.95
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 5


def orthogonalize(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    """Push the singular values of each of [n, rows, columns] towards 1."""
    tall = matrices.size(1) > matrices.size(2)
    x = matrices.mT if tall else matrices
    x = (x / x.norm(dim=(1, 2), keepdim=True).clamp_min(1e-7)).to(dtype)
    a, b, c = _NEWTON_SCHULZ
    for _ in range(_ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.mT if tall else x


def muon_step(
    weights: Tensor,
    gradients: Tensor,
    momentum: Tensor,
    rate: Tensor,
    blend: Tensor,
    weight_decay: float,
    dtype: torch.dtype,
) -> None:
    """Update [n, rows, columns] in place. With `rate` and `blend` at zero, nothing changes."""
    momentum.lerp_(gradients, blend * (1 - MOMENTUM))
    update = orthogonalize(gradients.lerp(momentum, MOMENTUM), dtype)
    # This scale gives the update the size of Adam's (Liu et al. 2025), so one rate serves both.
    scale = 0.2 * max(weights.shape[1:]) ** 0.5
    weights.mul_(1 - rate * weight_decay).addcmul_(update, rate, value=-scale)
