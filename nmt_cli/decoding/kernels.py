"""Faster linear layers for decoding, swapped in from outside the model.

torch's private operators are used here and nowhere else. Where they are missing, the plain
layer gives the same result.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nmt_cli.hardware import DTYPES

_ONEDNN = torch.backends.mkldnn.is_available() and (
    torch.cpu.get_capabilities()["architecture"] == "x86_64"
)


class PlainLinear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
        super().__init__()
        self.weight = weight.detach().to(dtype)
        self.bias = None if bias is None else bias.detach().to(dtype)

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.weight, self.bias)


class PackedLinear(nn.Module):
    """fp32, with the weights laid out once in the order that oneDNN reads them."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), 128)
        self.bias = None if bias is None else bias.detach()

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = torch.ops.mkldnn._linear_pointwise(x, self.weight, self.bias, "none", [], "")
        return y


class Int8Linear(nn.Module):
    """A scale for each output and for each input row, so no sentence affects its neighbours."""

    def __init__(self, weight: Tensor, bias: Tensor | None, onednn: bool = _ONEDNN) -> None:
        super().__init__()
        # Without VNNI, pairs of products are summed in 16 bits: 7-bit weights cannot overflow them.
        levels = 127 if torch.cpu.get_capabilities().get("avx512_vnni") else 63
        self.scales = weight.detach().abs().amax(1).clamp_min(1e-12) / levels
        integers = (weight.detach() / self.scales[:, None]).round().to(torch.int8)
        self.onednn = onednn
        self.weight = torch.ops.onednn.qlinear_prepack(integers, None) if onednn else integers
        self.zeros = torch.zeros(len(weight), dtype=torch.int64)
        self.bias = torch.zeros(len(weight)) if bias is None else bias.detach()

    def forward(self, x: Tensor) -> Tensor:
        scale = x.abs().amax(-1, keepdim=True).clamp_min_(1e-12).div_(127)
        integers = (x / scale).round_()
        if self.onednn:
            unsigned = integers.add_(128).to(torch.uint8)
            product = torch.ops.onednn.qlinear_pointwise(
                unsigned, 1.0, 128, self.weight, self.scales, self.zeros,
                None, 1.0, 0, torch.float32, "none", [], "",
            )  # fmt: skip
        else:
            product = F.linear(integers, self.weight.float()) * self.scales
        return torch.addcmul(self.bias, product, scale)


def fast_linear(weight: Tensor, bias: Tensor | None, precision: str) -> nn.Module:
    if precision == "int8":
        return Int8Linear(weight, bias)
    # On Intel's CPUs torch's default, MKL, is as fast. On AMD's it is not.
    intel = "Intel" in str(torch.cpu.get_capabilities().get("cpu_name"))
    if precision == "fp32" and weight.is_cpu and _ONEDNN and not intel:
        return PackedLinear(weight, bias)
    return PlainLinear(weight, bias, DTYPES[precision])


def accelerate(module: nn.Module, precision: str) -> None:
    """Replace every Linear in place. The model can then decode, but not train or be saved."""
    for name, child in list(module.named_children()):
        if isinstance(child, nn.Linear):
            setattr(module, name, fast_linear(child.weight, child.bias, precision))
        else:
            accelerate(child, precision)
