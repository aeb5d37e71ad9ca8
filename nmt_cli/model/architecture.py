"""The shape of a model. Free of torch, so that options can be listed without importing it."""

from dataclasses import asdict, dataclass

from nmt_cli.errors import NmtError


@dataclass(frozen=True)
class Architecture:
    vocab_size: int
    encoder_layers: int
    decoder_layers: int
    width: int
    feed_forward: int
    heads: int

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if type(value) is not int or value < 1:
                raise ValueError(f"{name} is {value!r}")
        if self.width % self.heads or self.width % 2:
            raise NmtError(
                f"--width must be even and a multiple of --heads: "
                f"{self.width} and {self.heads} do not fit."
            )
