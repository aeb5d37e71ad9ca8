"""Faster products for decoding. Linear layers are swapped in from outside the model.

torch's private operators are used here and nowhere else. Where they are missing, the plain
layer gives the same result.
"""

import warnings
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nmt_cli.model.hardware import DTYPES, fastest_float

_PRIVATE = {
    torch.ops.mkldnn: ("_reorder_linear_weight", "_linear_pointwise", "_is_mkldnn_bf16_supported"),
    torch.ops.onednn: ("qlinear_prepack", "qlinear_pointwise"),
    torch.ops.quantized: ("embedding_bag_byte_prepack",),
}
_ONEDNN = (
    torch.backends.mkldnn.is_available()
    and torch.cpu.get_capabilities()["architecture"] == "x86_64"
    and all(hasattr(space, name) for space, names in _PRIVATE.items() for name in names)
)
_INT8_WIDTH = 128  # A narrower model spends too little of its time in products to gain.


def rounded_rows(rows: int) -> int:
    """At most eight sizes in each doubling: oneDNN compiles and keeps a kernel for every size."""
    return rows if rows <= 16 else rows + -rows % max(8, 1 << rows.bit_length() - 4)


class PlainLinear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
        super().__init__()
        self.weight = weight.detach().to(dtype)
        self.bias = None if bias is None else bias.detach().to(dtype)

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.weight, self.bias)


class _OnednnLinear(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        if x.dim() != 2:
            return self.forward(x.flatten(0, -2)).view(*x.shape[:-1], -1)
        if extra := rounded_rows(rows := x.size(0)) - rows:
            return self.apply_to_rows(F.pad(x, (0, 0, 0, extra)))[:-extra]
        return self.apply_to_rows(x)

    def apply_to_rows(self, x: Tensor) -> Tensor:
        raise NotImplementedError


class PackedLinear(_OnednnLinear):
    """With the weights laid out once in the order that oneDNN reads them."""

    def __init__(
        self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype = torch.float32
    ) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(weight.detach().to(dtype), 128)
        self.bias = None if bias is None else bias.detach().to(dtype)

    def apply_to_rows(self, x: Tensor) -> Tensor:
        product = torch.ops.mkldnn._linear_pointwise.default
        y: Tensor = product(x.to(self.weight.dtype), self.weight, self.bias, "none", [], "")
        return y


class Int8Linear(_OnednnLinear):
    """A scale for each output and for each input row, so no sentence affects its neighbours."""

    def __init__(self, weight: Tensor, bias: Tensor | None, onednn: bool = _ONEDNN) -> None:
        super().__init__()
        weight = weight.detach()
        levels = 63 if _ONEDNN and _saturates() else 127
        self.scales = torch.maximum(weight.amax(1), -weight.amin(1)).clamp_min(1e-12) / levels
        integers = (weight / self.scales[:, None]).round_()
        self.sums = integers.sum(1) * self.scales
        self.onednn, self.weight = onednn, integers.to(torch.int8)
        if onednn:
            self.weight = torch.ops.onednn.qlinear_prepack(self.weight, None)
        self.bias = torch.zeros(len(weight)) if bias is None else bias.detach()

    def apply_to_rows(self, x: Tensor) -> Tensor:
        # Each row of x is about `least + step * integers`, with integers from 0 to 255.
        if self.onednn:
            fused = torch.ops.quantized.embedding_bag_byte_prepack.default(x)  # In one pass.
            integers, floats = fused.split_with_sizes((x.size(1), 8), 1)
            floats = floats.clone(memory_format=torch.contiguous_format).view(torch.float32)
            step, least = floats.split_with_sizes((1, 1), 1)
            y = _int8_product(integers, self.weight, self.scales)
        else:
            least, most = x.aminmax(dim=1, keepdim=True)
            step, integers = (most - least) / 255, (x - least) * (255 / (most - least + 1e-8))
            y = F.linear(integers.round_(), self.weight.float()) * self.scales
        return torch.addcmul(self.bias, y, step, out=y).addcmul_(least, self.sums)


_NO_ZERO_POINTS = torch.zeros(1, dtype=torch.int64)


def _int8_product(unsigned: Tensor, packed: Tensor, scales: Tensor) -> Tensor:
    product: Tensor = torch.ops.onednn.qlinear_pointwise.default(
        unsigned, 1.0, 0, packed, scales, _NO_ZERO_POINTS,
        None, 1.0, 0, torch.float32, "none", [], "",
    )  # fmt: skip
    return product


@cache
def _saturates() -> bool:
    """Without VNNI, oneDNN sums pairs of products in 16 bits. 7-bit weights cannot overflow them.

    This tries it, because oneDNN can be told to use less than the CPU has.
    """
    packed = torch.ops.onednn.qlinear_prepack(torch.full((64, 64), 127, dtype=torch.int8), None)
    largest = torch.full((16, 64), 255, dtype=torch.uint8)
    return bool(_int8_product(largest, packed, torch.ones(64)).min() < 64 * 255 * 127)


def sparse_pattern(starts: Tensor, rows: Tensor, bias: Tensor, table: Tensor) -> Tensor:
    """Gives each n the rows `rows[starts[n]:starts[n + 1]]` of `table`, with a bias for each."""
    shape = starts.size(0) - 1, table.size(0)
    return torch.sparse_csr_tensor(starts, rows, bias, shape, check_invariants=False)


def sparse_products(x: Tensor, table: Tensor, pattern: Tensor, scale: float = 1.0) -> Tensor:
    """`bias + scale * x[n] @ table[row]`, for each n and row of `pattern`."""
    products: Tensor = torch.sparse.sampled_addmm(pattern, x, table.t(), alpha=scale).values()
    return products


# torch warns once that such tensors are in beta, and once that they are unchecked.
with warnings.catch_warnings(action="ignore"):
    torch.sparse_csr_tensor(torch.tensor([0, 1]), torch.tensor([0]), torch.ones(1), (1, 1))


def fastest_precision(device: torch.device, width: int) -> str:
    if device.type == "cpu":
        return "int8" if _ONEDNN and width >= _INT8_WIDTH else "fp32"
    return fastest_float(device)


def fast_linear(weight: Tensor, bias: Tensor | None, precision: str) -> nn.Module:
    if precision == "int8":
        return Int8Linear(weight, bias)
    if weight.is_cpu and _ONEDNN and _packing_pays(precision):
        return PackedLinear(weight, bias, DTYPES[precision])
    return PlainLinear(weight, bias, DTYPES[precision])


def _packing_pays(precision: str) -> bool:
    if precision == "fp32":  # On Intel's CPUs torch's default, MKL, is as fast. On AMD's it is not.
        return "Intel" not in str(torch.cpu.get_capabilities().get("cpu_name"))
    return precision == "bf16" and torch.ops.mkldnn._is_mkldnn_bf16_supported()


def accelerate(module: nn.Module, precision: str) -> None:
    """Replace every Linear in place. The model can then decode, but not train or be saved."""
    for name, child in list(module.named_children()):
        if isinstance(child, nn.Linear):
            setattr(module, name, fast_linear(child.weight, child.bias, precision))
        else:
            accelerate(child, precision)
