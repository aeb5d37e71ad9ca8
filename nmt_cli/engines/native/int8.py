"""Weights as whole numbers, and as the panels that linear.h reads."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nmt_cli.engines.interface import Floats
from nmt_cli.engines.native.structures import PANEL

Array = NDArray[Any]


def padded(size: int, multiple: int = 64) -> int:
    return size + -size % multiple


def quantize(weight: Floats, short_sum_words: int) -> tuple[Floats, Floats]:
    """Return whole numbers from -127 to 127, and the scale of each output.

    Where products share a 16-bit sum, its positive weights add up to at most 128, and so do its
    negative ones. Inputs of at most 255 then cannot overflow it.
    """
    scales = np.abs(weight).max(1) / 127
    if short_sum_words:  # A sum takes the first two inputs of each of its words, or the last two.
        groups = weight.reshape(len(weight), -1, short_sum_words, 2, 2)
        terms = [groups[:, :, word, :, n] for word in range(short_sum_words) for n in range(2)]
        larger_side = (sum(map(np.abs, terms)) + np.abs(sum(terms))).max((1, 2)) / 2
        scales = np.maximum(scales, larger_side / (128.9 - len(terms) / 2))  # Each may round up.
    scales = np.maximum(scales, 1e-30)
    with np.errstate(invalid="ignore"):  # A weight that is not finite makes its scale so too.
        return np.nan_to_num(np.rint(weight / scales[:, None]), copy=False), scales


def as_panels(rows: Array) -> Array:
    """View int8 or fp32 [outputs, inputs] as [outputs / 32, words, 32], with 4 bytes in a word."""
    return rows.view(np.uint32).reshape(len(rows) // PANEL, PANEL, -1).swapaxes(1, 2)
