"""What the file of each family provides."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

from nmt_cli.exchange.repository import Repository
from nmt_cli.exchange.tensors import PublishedTensors
from nmt_cli.model.architecture import Architecture, Weights
from nmt_cli.subwords import Subwords

Config = Mapping[str, Any]  # It is the content of a config.json of transformers.

ACTIVATIONS = {  # It maps their names to ours.
    "relu": "relu",
    "swish": "swish",
    "silu": "swish",
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
}


class Family(Protocol):
    DEFAULTS: Config  # transformers assumes these for keys that a config.json leaves out.

    def check_config(self, repository: Repository, config: Config) -> None:
        """Refuse what cannot be run, before any weights are downloaded."""

    def read_subwords(self, repository: Repository, config: Config) -> Subwords: ...

    def read_architecture(self, config: Config, tensors: PublishedTensors) -> Architecture:
        """Also leave in `tensors` only the weights, each under its name from `their_names`."""

    def their_names(self, ours: str, shape: Architecture) -> list[str]:
        """One of our weights may be several of theirs, stacked."""

    def export_config(self, shape: Architecture, positions: int) -> dict[str, Any]: ...

    def export_tensors(self, shape: Architecture, weights: Weights) -> Weights: ...

    def write_tokenizer(self, folder: Path, subwords: Subwords) -> tuple[Config, list[str]]:
        """Return the family's part of tokenizer_config.json, and its names for the target ids."""


def their_activation(shape: Architecture) -> str:
    return next(theirs for theirs, ours in ACTIVATIONS.items() if ours == shape.activation)


def special_ids(config: Config, size: int) -> tuple[int, int, int]:
    """Return the ids of padding, the decoder's start, and end-of-sentence."""
    ids = []
    for key in ("pad_token_id", "decoder_start_token_id", "eos_token_id"):
        value = config[key]
        value = value[0] if isinstance(value, list) and len(value) == 1 else value
        if type(value) is not int or not 0 <= value < size:
            raise ValueError(f"{key} is {value!r}, not one id below {size:,}")
        ids.append(value)
    pad, bos, eos = ids
    if pad == eos:
        raise ValueError("pad_token_id is eos_token_id, so no translation could end")
    return pad, bos, eos
