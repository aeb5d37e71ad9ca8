"""The shape of a model. Free of torch, so that options can be listed without importing it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from nmt_cli.errors import NmtError, option

if TYPE_CHECKING:
    from numpy.typing import NDArray

Weights = Mapping[str, "NDArray[Any]"]  # By the names of `Architecture.shapes`.

SIZES = ("encoder_layers", "decoder_layers", "width", "feed_forward", "heads")
ACTIVATIONS = ("relu", "swish", "gelu", "gelu_tanh")
SINUSOIDS = ("interleaved", "halves")


@dataclass(frozen=True)
class Architecture:
    vocab_size: int
    encoder_layers: int
    decoder_layers: int
    width: int
    feed_forward: int
    heads: int
    # The defaults are the paper's. Imported models have other values.
    activation: str = "relu"
    sinusoids: str = "interleaved"
    scale_embedding: bool = True
    output_bias: bool = False
    tied_output: bool = True
    source_vocab_size: int | None = None  # Gives the encoder an embedding of its own.

    def __post_init__(self) -> None:
        for name in ("vocab_size", *SIZES):
            if type(value := getattr(self, name)) is not int or value < 1:
                raise ValueError(f"{name} is {value!r}")
        if self.activation not in ACTIVATIONS or self.sinusoids not in SINUSOIDS:
            raise ValueError(f"it asks for {self.activation} and {self.sinusoids} sinusoids")
        if self.width % self.heads or self.width % 2:
            raise NmtError(
                f"{option('width')} must be even and a multiple of {option('heads')}: "
                f"{self.width} and {self.heads} do not fit."
            )

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The name and size of each weight, as `Transformer` has them."""
        width = self.width
        tables = {
            "embedding": self.vocab_size,
            "source_embedding": self.source_vocab_size,
            "output_embedding": None if self.tied_output else self.vocab_size,
        }
        shapes: dict[str, tuple[int, ...]] = {k: (n, width) for k, n in tables.items() if n}
        if self.output_bias:
            shapes["output_bias"] = (self.vocab_size,)
        modules: dict[str, tuple[int, ...]] = {
            "self_attention.query_key_value": (3 * width, width),
            "self_attention.output": (width, width),
            "self_attention_norm": (width,),
            "cross_attention.query": (width, width),
            "cross_attention.key_value": (2 * width, width),
            "cross_attention.output": (width, width),
            "cross_attention_norm": (width,),
            "feed_forward.expand": (self.feed_forward, width),
            "feed_forward.output": (width, self.feed_forward),
            "feed_forward_norm": (width,),
        }
        for stack, layers in (("encoder", self.encoder_layers), ("decoder", self.decoder_layers)):
            for layer in range(layers):
                for name, shape in modules.items():
                    if stack == "decoder" or not name.startswith("cross"):
                        shapes[f"{stack}.{layer}.{name}.weight"] = shape
                        shapes[f"{stack}.{layer}.{name}.bias"] = shape[:1]
        return shapes
