"""Arrays for the kernels: each starts a cache line."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_LINE = 64
_BLOCK_BYTES = 1 << 25


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Return an uninitialised array. Pages that are never written take no memory."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + _LINE, np.uint8)
    start = -raw.ctypes.data % _LINE
    return raw[start : start + size].view(dtype).reshape(shape)


class Arena:
    """An arena keeps weights side by side in large blocks, which numpy puts on huge pages."""

    def __init__(self) -> None:
        self._free = aligned((0,), np.uint8)

    def copy(self, array: NDArray[Any]) -> NDArray[Any]:
        if array.nbytes > len(self._free):
            self._free = aligned((max(_BLOCK_BYTES, array.nbytes),), np.uint8)
        place = self._free[: array.nbytes].view(array.dtype).reshape(array.shape)
        place[...] = array
        self._free = self._free[array.nbytes + -array.nbytes % _LINE :]
        return place
