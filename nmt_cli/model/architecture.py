"""The shape of a model. Free of torch, so that a model can be read and run without it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

from nmt_cli.errors import NmtError, option
from nmt_cli.model.families import FAMILIES, Traits

if TYPE_CHECKING:
    from numpy.typing import NDArray

Weights = Mapping[str, "NDArray[Any]"]  # The keys are those of `Architecture.shapes`.
Shapes = dict[str, tuple[int, ...]]

SIZES = ("encoder_layers", "decoder_layers", "width", "feed_forward", "heads")
_CHOICES = {
    "activation": ("relu", "swish", "gelu", "gelu_tanh"),
    "sinusoids": ("interleaved", "halves", "fairseq", "none"),
    "norm": ("layer", "rms"),
    "family": tuple(FAMILIES),
}
_MOST_LAYERS, _MOST = 1000, 1 << 22


@dataclass(frozen=True)
class Architecture:
    vocab_size: int
    encoder_layers: int
    decoder_layers: int
    width: int
    feed_forward: int
    heads: int
    # The defaults are the paper's. Published models have other values.
    activation: str = "relu"
    sinusoids: str = "interleaved"  # fairseq's are in halves, and their last rate is 1 / 10000.
    scale_embedding: bool = True
    output_bias: bool = False
    tied_output: bool = True
    source_vocab_size: int | None = None  # If it is set, the encoder has its own embedding.
    pre_norm: bool = False  # It puts a norm before each sub-layer, and one after each stack.
    norm: str = "layer"  # An RMS norm neither centres nor has a bias.
    norm_epsilon: float = 1e-5
    linear_bias: bool = True
    head_size: int | None = None  # None means width / heads.
    scale_attention: bool = True
    scale_output: bool = False  # It divides the decoder's states by the root of the width.
    gated: bool = False  # The activation is multiplied by a second projection.
    position_offset: int = 0
    # Self-attention learns a bias for each bucket of distances, as in T5.
    relative_buckets: int = 0
    relative_distance: int = 128  # Tokens further apart share the last bucket.
    family: str = "nmt"

    def __post_init__(self) -> None:
        for field in fields(self):
            if not _is_valid(field.name, field.default, value := getattr(self, field.name)):
                raise ValueError(f"{field.name} is {value!r}")
        if self.relative_buckets and not 4 <= self.relative_buckets < 2 * self.relative_distance:
            raise ValueError(f"relative_buckets is {self.relative_buckets}")
        if (self.width % self.heads and not self.head_size) or self.width % 2:
            raise NmtError(
                f"{option('width')} must be even and a multiple of {option('heads')}: "
                f"{self.width} and {self.heads} do not fit."
            )

    @property
    def attention_width(self) -> int:
        """Return the width of all heads together."""
        return self.heads * self.head_size if self.head_size else self.width

    @property
    def traits(self) -> Traits:
        return FAMILIES[self.family]

    @property
    def overflows_fp16(self) -> bool:
        return self.traits.overflows_fp16

    def buckets(self, causal: bool) -> list[int]:
        """List the bucket of each offset of a key from its query, up to ±relative_distance.

        Half of a direction's buckets are exact. The others widen with the distance.
        """
        count = self.relative_buckets if causal else self.relative_buckets // 2
        exact, furthest = count // 2, self.relative_distance

        def bucket(distance: int) -> int:
            if distance < exact:
                return distance
            share = math.log2(distance / exact) / math.log2(furthest / exact)
            return min(count - 1, exact + int(share * (count - exact)))

        before = [bucket(distance) for distance in range(furthest, -1, -1)]
        return before + [0 if causal else count + bucket(n) for n in range(1, furthest + 1)]

    def shapes(self) -> Shapes:
        """Return the name and shape of each weight, as `Transformer` has them."""
        width, inner = self.width, self.attention_width
        tables = {
            "embedding": self.vocab_size,
            "source_embedding": self.source_vocab_size,
            "output_embedding": None if self.tied_output else self.vocab_size,
        }
        shapes: Shapes = {name: (rows, width) for name, rows in tables.items() if rows}
        if self.output_bias:
            shapes["output_bias"] = (self.vocab_size,)
        layer: Shapes = {
            "self_attention.query_key_value": (3 * inner, width),
            "self_attention.output": (width, inner),
            "self_attention_norm": (width,),
            "cross_attention.query": (inner, width),
            "cross_attention.key_value": (2 * inner, width),
            "cross_attention.output": (width, inner),
            "cross_attention_norm": (width,),
            "feed_forward.expand": ((1 + self.gated) * self.feed_forward, width),
            "feed_forward.output": (width, self.feed_forward),
            "feed_forward_norm": (width,),
        }
        modules: Shapes = {}
        for stack, layers in (("encoder", self.encoder_layers), ("decoder", self.decoder_layers)):
            names = [name for name in layer if stack == "decoder" or "cross" not in name]
            modules |= {f"{stack}.{n}.{name}": layer[name] for n in range(layers) for name in names}
            if self.pre_norm:
                modules[f"{stack}_norm"] = (width,)
            if self.relative_buckets:
                shapes[f"{stack}_position_bias"] = (self.relative_buckets, self.heads)
        for name, shape in modules.items():
            shapes[f"{name}.weight"] = shape
            if self.norm == "layer" if name.endswith("_norm") else self.linear_bias:
                shapes[f"{name}.bias"] = shape[:1]
        return shapes


def _is_valid(name: str, default: object, value: object) -> bool:
    if name in _CHOICES:
        return value in _CHOICES[name]
    if isinstance(default, bool):
        return isinstance(value, bool)
    if isinstance(default, float):
        return isinstance(value, float) and 0 < value < 1
    most = _MOST_LAYERS if name.endswith("_layers") else _MOST
    return (type(value) is int and 0 < value <= most) or (value == default and not value)
