"""A model's weights in the order, and the precision, in which the kernels read them.

Every size is padded with zeros, so that no kernel has to handle a remainder: a head to a multiple
of 32, and the others to multiples of 64.
"""

from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nmt_cli.engines.interface import Floats
from nmt_cli.engines.native.library import LANES, PANEL, STRIP
from nmt_cli.model.architecture import Architecture, Weights

Array = NDArray[Any]
Places = NDArray[np.intp]

SPARSE_FROM = 2048
_ROWS_AT_ONCE = 2048
_HADAMARD = reduce(np.kron, [np.array([[1, 1], [1, -1]], np.float32)] * 6)  # [64, 64]


def padded(size: int, multiple: int = 64) -> int:
    return size + -size % multiple


class Sizes:
    """An architecture's sizes, after padding."""

    def __init__(self, shape: Architecture) -> None:
        self.width, self.feed_forward = padded(shape.width), padded(shape.feed_forward)
        self.head = padded(shape.attention_width // shape.heads, 2 * LANES)
        self.attention = padded(shape.heads * self.head)
        self.widest = max(self.width, 3 * self.attention, (1 + shape.gated) * self.feed_forward)
        # In a trained model, a ReLU this wide leaves some 5% of its outputs above zero.
        self.sparse = shape.activation == "relu" and shape.feed_forward >= SPARSE_FROM


def pack(
    shape: Architecture, weights: Weights, int8: bool, short_sum_words: int
) -> Iterator[tuple[str, Array]]:
    """Yield named arrays: tables, norms' vectors, and NAME.panels and NAME.vectors of layers."""
    sizes, names = Sizes(shape), shape.shapes()
    output_table = "embedding" if shape.tied_output else "output_embedding"
    last_layer = f"decoder.{shape.decoder_layers - 1}.feed_forward"
    last_norm = "decoder_norm" if shape.pre_norm else f"{last_layer}_norm"

    def bias_of(name: str, size: int) -> Floats:
        return np.asarray(weights[name] if name in names else np.zeros(size), np.float32)

    def stored(table: Array) -> Array:
        return _bfloat16_pairs(table) if int8 else np.asarray(table, np.float32)

    def linear(
        name: str, weight: Array, bias: Floats, smoothing: Floats | None = None
    ) -> Iterator[tuple[str, Array]]:
        panels, vectors = _linear(weight, bias, int8, short_sum_words, smoothing)
        yield from ((f"{name}.panels", panels), (f"{name}.vectors", vectors))

    for name in names:
        module, _, kind = name.rpartition(".")
        if name.endswith("embedding"):
            table = _widened(weights[name], sizes.width)
            if name == output_table:
                smoothing = _smoothing(weights[f"{last_norm}.weight"], sizes.width)
                yield "output.smoothing", smoothing
                bias = bias_of("output_bias", len(table))
                yield from linear("output", table, bias, smoothing if int8 else None)
            yield name, stored(table)
        elif name.endswith("position_bias"):
            buckets = np.pad(shape.buckets(causal=name.startswith("decoder")), LANES, "edge")
            yield name, weights[name][buckets].T.astype(np.float32)
        elif kind == "weight" and module.endswith("_norm"):
            both = np.stack(
                [weights[name].astype(np.float32), bias_of(f"{module}.bias", shape.width)]
            )
            both *= shape.width**-0.5 if shape.scale_output and module == last_norm else 1
            yield module, _widened(both, sizes.width)
        elif kind == "weight":
            outputs = names[name][0]
            (rows, height), (columns, width) = _places(shape, module, outputs)
            weight, bias = np.zeros((height, width), np.float32), np.zeros(height, np.float32)
            weight[rows] = _scattered(weights[name], columns, width)
            bias[rows] = bias_of(f"{module}.bias", outputs)
            if sizes.sparse and module.endswith("feed_forward.output"):
                strips = weight.reshape(-1, STRIP, width).swapaxes(1, 2).reshape(-1, STRIP)
                yield from ((f"{module}.strips", stored(strips)), (f"{module}.vectors", bias))
            else:
                yield from linear(module, weight, bias)


def select_outputs(panels: Array, vectors: Floats, outputs: Places) -> tuple[Array, Floats]:
    """Return a packed linear layer that has only these outputs."""
    outputs = np.pad(outputs, (0, -len(outputs) % 64))
    chosen = panels[outputs // PANEL, :, outputs % PANEL]  # [outputs, words, inputs of a word]
    return chosen.reshape(-1, PANEL, *chosen.shape[1:]).swapaxes(1, 2), vectors[:, outputs]


def _places(
    shape: Architecture, module: str, outputs: int
) -> tuple[tuple[Places, int], tuple[Places, int]]:
    """For a layer's outputs and then its inputs, return their padded indices and padded count."""
    sizes = Sizes(shape)
    part, size = np.arange(shape.feed_forward), sizes.feed_forward
    if "attention" in module:
        head, within = np.divmod(
            np.arange(shape.attention_width), shape.attention_width // shape.heads
        )
        part, size = head * sizes.head + within, sizes.attention
    states = np.arange(shape.width), sizes.width
    if module.endswith(".output"):
        return states, (part, size)
    parts = outputs // len(part)  # Queries, keys and values may share one layer.
    return ((np.arange(parts)[:, None] * size + part).ravel(), parts * size), states


def _linear(
    weight: Array, bias: Floats, int8: bool, short_sum_words: int, smoothing: Floats | None
) -> tuple[Array, Floats]:
    """Return panels [outputs / 32, words, 32, inputs of a word], and the vectors of linear.h."""
    (outputs, inputs), word = weight.shape, 4 if int8 else 1
    size = padded(outputs) // PANEL, inputs // word, PANEL, word
    panels = np.empty(size, np.int8 if int8 else np.float32)
    vectors = np.zeros((3, padded(outputs)), np.float32)
    vectors[0, :outputs] = bias
    for start in range(0, outputs, _ROWS_AT_ONCE):
        rows = np.asarray(weight[start : start + _ROWS_AT_ONCE], np.float32)
        if smoothing is not None:
            rotated = (rows / smoothing).reshape(-1, 64) @ _HADAMARD / 64
            rows = rotated.reshape(rows.shape).astype(np.float32, copy=False)
        rows, end = np.pad(rows, ((0, -len(rows) % 64), (0, 0))), start + padded(len(rows))
        if int8:
            rows, scales = quantize(rows, short_sum_words)
            vectors[1:, start:end] = scales, scales * rows.sum(1)
        words = rows.reshape(-1, PANEL, inputs // word, word)
        panels[start // PANEL : end // PANEL] = words.swapaxes(1, 2)
    return panels, vectors


def _smoothing(gain: Array, width: int) -> Floats:
    """Return a factor for each input of the output layer, which its weights are divided by.

    T5's last norm gives a few inputs a hundred times the others' gain. Inputs and weights each
    take the root of that, as in SmoothQuant (Xiao et al. 2023).
    """
    size = np.abs(gain.astype(np.float32))
    usual = np.sort(size)[len(size) // 2] + np.float32(1e-30)
    factors = np.ones(width, np.float32)
    factors[: len(size)] = np.maximum(size / usual, 1) ** -0.5
    return factors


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


def _bfloat16_pairs(table: Array) -> NDArray[np.uint32]:
    """Round to bfloat16, in the layout that `load_pair` in vector.h reads."""
    pairs = np.empty((len(table), table.shape[1] // 2), np.uint32)
    for start in range(0, len(table), _ROWS_AT_ONCE):
        rows = np.ascontiguousarray(table[start : start + _ROWS_AT_ONCE], np.float32)
        halves = (rows.view(np.uint32).reshape(len(rows), -1, 2, LANES) + 0x8000) >> 16
        words = halves[:, :, 0] | halves[:, :, 1] << 16
        pairs[start : start + len(rows)] = words.reshape(len(rows), -1)
    return pairs


def _widened(rows: Array, width: int) -> Array:
    return _scattered(rows, np.arange(rows.shape[1]), width)


def _scattered(rows: Array, columns: Places, width: int) -> Array:
    if len(columns) == width:
        return rows
    wide = np.zeros((len(rows), width), rows.dtype)
    wide[:, columns] = rows
    return wide
