"""A table of tokens in int8, which serves as the embedding, the output layer and its preview.

The mean row is taken out, as it changes no softmax. The rest is scaled and rotated, so that no
input or weight is far larger than the others. rows.h does the same to the inputs.
"""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from nmt_cli.engines.interface import Floats
from nmt_cli.engines.native.int8 import Array, padded, quantize
from nmt_cli.engines.native.structures import BLOCK, LANES

HADAMARD = reduce(np.kron, [np.array([[1, 1], [1, -1]], np.float32)] * 6)  # [64, 64]
_ROWS_AT_ONCE = 2048
_LEAST_FACTOR, _MOST_FACTOR = 1 / 64, 8**0.5  # They bound an input's factor, against the median.
# A preview's error is this share of a token's scale, if its weights are normally distributed.
_SIGN_ERROR = (1 - 2 / np.pi) ** 0.5


def pack_table(
    table: Array, bias: Floats, input_sizes: Floats | None, short_sum_words: int
) -> Iterator[tuple[str, Array]]:
    """Yield `rows`, their `vectors`, and the `smoothing` of rows.h.

    A token's vector is its bias, its scale, the sum of its scaled weights, and its boost, which
    is a fixed random number that is added to its previews (see rescoring.h).
    `input_sizes` says how large each input of the output layer is, if the table is that layer.
    """
    sample = np.asarray(table[:: 1 + len(table) // _ROWS_AT_ONCE], np.float32)
    mean, factors = sample.mean(0), _smoothing(sample.std(0), input_sizes)
    rows = np.zeros((padded(len(table)), table.shape[1]), np.int8)
    vectors = np.zeros((len(rows), 4), np.float32)
    vectors[: len(table), 0] = bias
    for start in range(0, len(table), _ROWS_AT_ONCE):
        part = (np.asarray(table[start : start + _ROWS_AT_ONCE], np.float32) - mean) / factors
        levels, scales = quantize(rotated(part), short_sum_words)
        own = slice(start, start + len(part))
        rows[own], vectors[own, 1], vectors[own, 2] = levels, scales, scales * levels.sum(1)
    vectors[:, 3] = np.random.default_rng(0).exponential(size=len(rows))
    yield from (("rows", rows), ("vectors", vectors), ("smoothing", np.stack([factors, mean])))


def pack_preview(rows: Array, vectors: Floats) -> Iterator[tuple[str, Array]]:
    """Yield the weights' `signs`, and the `scales` that make their products unbiased."""
    tokens = np.minimum(_preview_tokens(len(rows)), len(rows) - 1)
    signs = np.empty((len(tokens) // 64, rows.shape[1] // 8, 64), np.uint8)
    scales = np.empty(len(tokens), np.float32)
    for start in range(0, len(tokens), _ROWS_AT_ONCE):
        own = tokens[start : start + _ROWS_AT_ONCE]
        levels = rows[own].astype(np.float32)
        sizes = np.square(levels).sum(1) / np.maximum(np.abs(levels).sum(1), 1)
        scales[start : start + len(own)] = sizes * vectors[own, 1]
        bits = np.packbits(levels > 0, 1, "little").reshape(-1, 4, LANES, signs.shape[1])
        signs[start // 64 :][: len(bits)] = bits.transpose(0, 3, 2, 1).reshape(len(bits), -1, 64)
    yield from (("signs", signs), ("scales", scales))


def preview_vectors(vectors: Floats, scales: Floats) -> Floats:
    """Return each column's bias, with its token's boost, and its scale."""
    biases = np.pad(
        vectors[:, 0] + vectors[:, 3], (0, -len(vectors) % BLOCK), constant_values=-np.inf
    )
    # The kernel keeps an index in a preview's last bits, which would turn -inf into NaN.
    return np.stack([np.maximum(biases[_preview_tokens(len(vectors))], -1e30), scales])


def preview_error(scales: Floats) -> float:
    """Return the usual error of a preview, for inputs whose norm is 1."""
    return float(_SIGN_ERROR * np.sqrt(np.square(scales).mean()))


def rotated(weight: Floats) -> Floats:
    """Give a layer's weights the inverse of the rotation that rows.h gives its inputs."""
    result: Floats = (weight.reshape(-1, 64) @ HADAMARD / np.float32(64)).reshape(weight.shape)
    return result


def _preview_tokens(size: int) -> Array:
    """Return the token in each column of the preview. Neighbours lie in different blocks."""
    return np.arange(padded(size, BLOCK)).reshape(BLOCK, -1).T.ravel()


def _smoothing(weight_sizes: Floats, input_sizes: Floats | None) -> Floats:
    """Return a factor for each input, which its weights are divided by.

    T5's last norm gives a few inputs a hundred times the others' gain. Inputs and weights each
    take the root of that, as in SmoothQuant (Xiao et al. 2023).
    """
    if input_sizes is None or not (weight_sizes > 0).any():
        return np.ones_like(weight_sizes)
    factors = np.sqrt((weight_sizes + 1e-20) / (input_sizes + 1e-20))
    usual = np.median(factors[weight_sizes > 0])  # The others are padding.
    limited: Floats = np.clip(factors / usual, _LEAST_FACTOR, _MOST_FACTOR).astype(np.float32)
    return limited
