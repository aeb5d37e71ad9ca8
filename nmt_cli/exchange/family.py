"""What the file of each family provides."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

from nmt_cli.exchange.repository import Repository
from nmt_cli.exchange.tensors import Tensors
from nmt_cli.model.architecture import Architecture, Weights
from nmt_cli.subwords import Subwords

Config = Mapping[str, Any]  # A config.json of transformers.

ACTIVATIONS = {  # Theirs to ours.
    "relu": "relu",
    "swish": "swish",
    "silu": "swish",
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
}


class Family(Protocol):
    DEFAULTS: Config  # Those of transformers, for the keys that a config.json may leave out.

    def check_config(self, repository: Repository, config: Config) -> None:
        """Refuse what cannot be run, before any weights are downloaded."""

    def read_subwords(self, repository: Repository, config: Config) -> Subwords: ...

    def read_architecture(self, config: Config, tensors: Tensors) -> Architecture:
        """Also leaves in `tensors` only the weights, each under the name of `their_names`."""

    def their_names(self, ours: str, shape: Architecture) -> list[str]:
        """One of our weights may be several of theirs, stacked."""

    def export_config(self, shape: Architecture, positions: int) -> dict[str, Any]: ...

    def export_tensors(self, shape: Architecture, weights: Weights) -> Weights: ...

    def write_tokenizer(self, folder: Path, subwords: Subwords) -> tuple[Config, list[str]]:
        """Returns its part of tokenizer_config.json, and its names for the target's ids."""


def their_activation(shape: Architecture) -> str:
    return next(theirs for theirs, ours in ACTIVATIONS.items() if ours == shape.activation)


def token_id(config: Config, role: str, size: int) -> int:
    value = config[f"{role}_token_id"]
    value = value[0] if isinstance(value, list) and len(value) == 1 else value
    if type(value) is not int or not 0 <= value < size:
        raise ValueError(f"{role}_token_id is {value!r}, not one id below {size:,}")
    return value


def special_ids(config: Config, size: int) -> tuple[int, int, int]:
    """Padding, the decoder's start, and end-of-sentence."""
    pad, bos, eos = (token_id(config, role, size) for role in ("pad", "decoder_start", "eos"))
    if pad == eos:
        raise ValueError("pad_token_id is eos_token_id, so no translation could end")
    return pad, bos, eos
