"""The shape of a model. Free of torch, so that options can be listed without importing it."""

from dataclasses import dataclass

from nmt_cli.errors import NmtError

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
                f"--width must be even and a multiple of --heads: "
                f"{self.width} and {self.heads} do not fit."
            )
