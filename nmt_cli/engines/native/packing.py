"""A model's weights in the order, and the precision, in which the kernels read them.

Every size is padded with zeros, so that no kernel has to handle a remainder: a head to a multiple
of 32, and the others to multiples of 64.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from nmt_cli.engines.interface import Floats
from nmt_cli.engines.native.int8 import Array, as_panels, padded, quantize
from nmt_cli.engines.native.structures import LANES, STRIP
from nmt_cli.engines.native.tokens import pack_preview, pack_table, rotated
from nmt_cli.model.architecture import Architecture, Weights

Places = NDArray[np.intp]
Packed = Iterator[tuple[str, Array]]

SPARSE_FROM = 2048
# With fewer tokens a preview saves little, and with fewer inputs its signs tell too little.
PREVIEWED_TOKENS, PREVIEWED_WIDTHS = 16_000, range(256, 8193)


class Sizes:
    """An architecture's sizes, after padding."""

    def __init__(self, shape: Architecture) -> None:
        self.width, self.feed_forward = padded(shape.width), padded(shape.feed_forward)
        self.head = padded(shape.attention_width // shape.heads, 2 * LANES)
        self.attention = padded(shape.heads * self.head)
        self.widest = max(self.width, 3 * self.attention, (1 + shape.gated) * self.feed_forward)
        # In a trained model, a ReLU this wide leaves some 5% of its outputs above zero.
        self.sparse = (
            shape.activation == "relu" and not shape.gated and shape.feed_forward >= SPARSE_FROM
        )
        self.previewed = shape.vocab_size >= PREVIEWED_TOKENS and self.width in PREVIEWED_WIDTHS
        self.output_table = "embedding" if shape.tied_output else "output_embedding"


def pack(shape: Architecture, weights: Weights, int8: bool, short_sum_words: int) -> Packed:
    """Yield named arrays: norms' vectors, and the parts of tables and layers as NAME.PART."""
    sizes, names = Sizes(shape), shape.shapes()
    last_layer = f"decoder.{shape.decoder_layers - 1}.feed_forward"
    last_norm = "decoder_norm" if shape.pre_norm else f"{last_layer}_norm"

    def bias_of(name: str, size: int) -> Floats:
        return np.asarray(weights[name] if name in names else np.zeros(size), np.float32)

    def norm_vectors(module: str) -> Floats:
        gain = weights[f"{module}.weight"].astype(np.float32)
        both = np.stack([gain, bias_of(f"{module}.bias", shape.width)])
        both *= shape.width**-0.5 if shape.scale_output and module == last_norm else 1
        return _widened(both, sizes.width)

    def table_parts(name: str) -> Iterable[tuple[str, Array]]:
        table, is_output = _widened(weights[name], sizes.width), name == sizes.output_table
        bias = bias_of("output_bias" if is_output else "", len(table))
        if not int8:
            vectors = np.zeros((padded(len(table)), 4), np.float32)
            vectors[: len(table), 0] = bias
            rows = np.pad(np.asarray(table, np.float32), ((0, -len(table) % 64), (0, 0)))
            return ("rows", rows), ("vectors", vectors)
        input_sizes = np.hypot(*norm_vectors(last_norm)) if is_output else None
        parts = dict(pack_table(table, bias, input_sizes, short_sum_words))
        if is_output and sizes.previewed:
            parts |= pack_preview(parts["rows"], parts["vectors"])
        return parts.items()

    def layer_parts(module: str) -> Iterable[tuple[str, Array]]:
        outputs = names[f"{module}.weight"][0]
        (rows, height), (columns, width) = _places(shape, module, outputs)
        weight, vectors = np.zeros((height, width), np.float32), np.ones((3, height), np.float32)
        weight[rows] = _scattered(weights[f"{module}.weight"], columns, width)
        vectors[0] = 0
        vectors[0, rows] = bias_of(f"{module}.bias", outputs)
        is_last = module.endswith("feed_forward.output")
        is_sparse, stored = is_last and sizes.sparse, weight
        if int8:
            weight = rotated(weight) if is_last and shape.gated else weight
            levels, scales = quantize(weight, 0 if is_sparse else short_sum_words)
            stored, vectors[1:] = levels.astype(np.int8), (scales, scales * levels.sum(1))
        if is_sparse:
            return ("strips", stored.reshape(-1, STRIP, width).swapaxes(1, 2)), ("vectors", vectors)
        return ("panels", as_panels(stored)), ("vectors", vectors)

    for name in names:
        module, _, kind = name.rpartition(".")
        if name.endswith("embedding"):
            yield from ((f"{name}.{part}", array) for part, array in table_parts(name))
        elif name.endswith("position_bias"):
            buckets = np.pad(shape.buckets(causal=name.startswith("decoder")), LANES, "edge")
            yield name, weights[name][buckets].T.astype(np.float32)
        elif kind == "weight" and module.endswith("_norm"):
            yield module, norm_vectors(module)
        elif kind == "weight":
            yield from ((f"{module}.{part}", array) for part, array in layer_parts(module))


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


def _widened(rows: Array, width: int) -> Array:
    return _scattered(rows, np.arange(rows.shape[1]), width)


def _scattered(rows: Array, columns: Places, width: int) -> Array:
    if len(columns) == width:
        return rows
    wide = np.zeros((len(rows), width), rows.dtype)
    wide[:, columns] = rows
    return wide
