"""Muon (Jordan et al. 2024) orthogonalises the momentum. Matrices of one shape go together."""

import torch
from torch import Tensor

from nmt_cli.model.functional import Arithmetic

MOMENTUM = 0.95
# Each step is the odd quintic nearest to 1 on the range that the step before left (Amsel et al.
# 2025). The three take every singular value from 0.03 up to within 4% of 1.
_NEWTON_SCHULZ = (
    (7.3625, -20.7434, 15.1606),
    (2.9175, -2.1824, 0.4755),
    (2.0463, -1.4295, 0.3934),
)
_MARGIN = 1.03  # Rounding must not leave a singular value above 1, where the quintics explode.


def orthogonalize(matrices: Tensor, arithmetic: Arithmetic) -> Tensor:
    """Push the singular values of each of [n, rows, columns] towards 1."""
    tall = matrices.size(1) > matrices.size(2)
    x, multiply = matrices.to(arithmetic.dtype), arithmetic.multiply
    for step, (a, b, c) in enumerate(_NEWTON_SCHULZ):
        gram = multiply(x.mT, x) if tall else multiply(x, x.mT)
        if step == 0:  # The Gram matrix's norm bounds the largest value more tightly than x's.
            bound = _MARGIN * gram.norm(dim=(1, 2), keepdim=True).clamp_min(1e-20)
            gram /= bound
        # All that is done to x goes into one small factor, so that x is passed over only once.
        factor = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        factor.diagonal(0, 1, 2).add_(a)
        if step == 0:
            factor *= bound.rsqrt()
        x = multiply(x, factor) if tall else multiply(factor, x)
    return x


def muon_step(
    weights: Tensor,
    gradients: Tensor,
    momentum: Tensor,
    rate: Tensor,
    blend: Tensor,
    weight_decay: float,
    arithmetic: Arithmetic,
) -> None:
    """Update [n, rows, columns] in place. With `rate` and `blend` at zero, nothing changes."""
    momentum.lerp_(gradients, blend * (1 - MOMENTUM))
    update = orthogonalize(gradients.lerp(momentum, MOMENTUM), arithmetic)
    # This scale gives the update the size of Adam's (Liu et al. 2025), so one rate serves both.
    scale = 0.2 * max(weights.shape[1:]) ** 0.5
    weights.mul_(1 - rate * weight_decay).addcmul_(update, rate, value=-scale)
