"""A stand-in for a GPU: the `meta` device, under the rules that CUDA imposes.

Meta tensors have shapes and types but no values, so code takes its non-CPU branches at no cost.
"""

from collections import Counter
from contextlib import contextmanager

import pytest
import torch
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

META = torch.device("meta")
aten = torch.ops.aten
_PRODUCTS = {aten.mm, aten.addmm, aten.addmm_, aten.bmm, aten.baddbmm, aten.mv, aten.dot}
_INDEXING = {aten.index, aten.index_put, aten.index_put_}


class MixedDevicesError(AssertionError):
    pass


class HostReadError(AssertionError):
    pass


class StrictDevice(TorchDispatchMode):
    """Rejects what would fail on CUDA, or make the host wait for it."""

    def __init__(self, download=None):
        super().__init__()
        self.download = download
        self.downloads = 0  # Copies to the host so far.
        self.uploads = 0
        self.products = []  # The two operands of each matrix product.
        self.written = Counter()  # Bytes, by operation.
        self.largest = 0  # The most elements that an operation has returned.
        self.attended = 0  # Bytes of keys and values that fused attention has read.

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs, op = kwargs or {}, func.overloadpacket
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        if not any(x.is_meta for x in tensors):
            result = func(*args, **kwargs)
            if tensors and isinstance(result, torch.Tensor) and result.is_meta:
                self.uploads += 1
            return result
        if op is aten.scaled_dot_product_attention:  # CUDA's kernel writes only its result.
            assert all(x.is_meta and x.dtype == args[0].dtype for x in tensors)
            self.attended += args[1].nbytes + args[2].nbytes
            self.written[op] += args[0].nbytes
            return func(*args, **kwargs)
        with self:  # In inference mode, composite operations such as `to` and `item` come whole.
            if (result := func.decompose(*args, **kwargs)) is not NotImplemented:
                return result
        if op is aten._to_copy and kwargs.get("device") == torch.device("cpu"):
            return self._download(func, args[0]).to(kwargs.get("dtype") or args[0].dtype)
        if op is aten.copy_:
            target, source = args[:2]
            self.written[op] += target.nbytes
            if not source.is_meta:
                self.uploads += 1
            return target.copy_(source if target.is_meta else self._download(func, source))
        if _needs_values(func, args, kwargs):
            raise HostReadError(f"{func} makes the host wait for the device's values")
        # CUDA takes a host tensor with no dimensions as a number, but cannot write to one.
        writes_to_host = func._schema.is_mutable and not tensors[0].is_meta
        if writes_to_host or any(not x.is_meta and x.dim() for x in tensors):
            raise MixedDevicesError(f"{func} got tensors on {[str(x.device) for x in tensors]}")
        if op in _PRODUCTS:
            assert len({x.dtype for x in tensors}) == 1, f"{func} got mixed types"
            self.products.append(tensors[-2:])
        result = func(*args, **kwargs)
        if not func.is_view:
            self.written[op] += _bytes_written(op, args, result)
            sizes = [x.numel() for x in tree_leaves(result) if isinstance(x, torch.Tensor)]
            self.largest = max([self.largest, *sizes])
        return result

    def _download(self, func, tensor):
        if self.download is None:
            raise HostReadError(f"{func} copies to the host, which waits for the device")
        self.downloads += 1
        return self.download(tensor)


def _bytes_written(op, args, result):
    if op in (aten.scatter_, aten.index_copy_):
        return args[3].nbytes
    if op is aten.index_fill_:
        target, dimension, index = args[:3]
        return target.nbytes // target.size(dimension) * len(index)
    if op is aten._unsafe_view:
        return 0
    return sum(x.nbytes for x in tree_leaves(result) if isinstance(x, torch.Tensor))


def _needs_values(func, args, kwargs):
    if func.overloadpacket in _INDEXING:
        return any(index is not None and index.dtype == torch.bool for index in args[1])
    by_values = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
    return bool(by_values & set(func.tags)) and kwargs.get("output_size") is None


class _Autocast(TorchFunctionMode):
    """torch has no autocast for `meta`. These are CUDA's rules for what the model calls.

    It also sees each call of attention, whose fused kernels need a dense last dimension.
    """

    NARROW = (F.linear, F.scaled_dot_product_attention, torch.matmul, torch.Tensor.matmul)
    WIDE = (F.layer_norm, torch.Tensor.softmax, torch.Tensor.log_softmax)
    dtype = None

    @contextmanager
    def region(self, dtype):
        before, self.dtype = self.dtype, dtype
        try:
            yield
        finally:
            self.dtype = before

    def __torch_function__(self, func, types, args=(), kwargs=None):
        if func is F.scaled_dot_product_attention:
            strides = [x.stride(-1) for x in args[:4] if x is not None]
            assert set(strides) == {1}, "CUDA would fall back to its slow attention"
        if self.dtype and func in (*self.NARROW, *self.WIDE):
            dtype = self.dtype if func in self.NARROW else torch.float32
            args, kwargs = tree_map_only(
                torch.Tensor,
                lambda x: x.to(dtype) if x.is_meta and x.is_floating_point() else x,
                (args, kwargs),
            )
        return func(*args, **kwargs or {})


def zeros(tensor):
    return torch.zeros(tensor.shape, dtype=tensor.dtype)


@contextmanager
def simulated_gpu(download=None):
    """Inside, `META` behaves as a GPU does. Yields the `StrictDevice`.

    `.item()`, `if tensor` and shapes that depend on values are always rejected. So is `.cpu()`,
    unless `download` is given: a function such as `zeros`, which makes up a meta tensor's values.
    """
    cast = _Autocast()
    on_meta = {
        "autocast": lambda dtype=None, enabled=True, **_: cast.region(dtype if enabled else None),
        "is_autocast_enabled": lambda: cast.dtype is not None,
        "get_autocast_dtype": lambda: cast.dtype,
    }

    def redirected(real, ours):
        return lambda *args, **kwargs: (
            ours(*args[1:], **kwargs) if args[:1] == ("meta",) else real(*args, **kwargs)
        )

    with pytest.MonkeyPatch.context() as patch, cast, StrictDevice(download) as device:
        for name, ours in on_meta.items():
            patch.setattr(torch, name, redirected(getattr(torch, name), ours))
        yield device
