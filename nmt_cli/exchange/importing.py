"""A Hugging Face Marian model as one of ours."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from nmt_cli.errors import NmtError
from nmt_cli.exchange import marian_weights
from nmt_cli.exchange.marian_weights import ACTIVATIONS, BIAS, OUTPUT, SHARED, SOURCE, TARGET
from nmt_cli.exchange.repository import Repository
from nmt_cli.exchange.tokenizer_export import TOKENIZER_CONFIG
from nmt_cli.exchange.tokenizer_import import read_subwords
from nmt_cli.model.architecture import Architecture
from nmt_cli.model.transformer import Transformer, sinusoids
from nmt_cli.store.checkpoint import Checkpoint, ModelConfig
from nmt_cli.text.languages import UNNAMED, Languages

_DEFAULTS: dict[str, Any] = {  # MarianConfig's, for the keys that a config.json may leave out.
    "activation_function": "gelu",
    "scale_embedding": False,
    "share_encoder_decoder_embeddings": True,
    "tie_word_embeddings": True,
    "max_position_embeddings": 1024,
    "eos_token_id": 0,
}


def import_model(source: str, languages: Languages | None = None) -> Checkpoint:
    repository = Repository(source)
    config = _DEFAULTS | repository.json("config.json")
    with repository.reading("config.json"):
        _check_supported(config, source)
        tokenizer = repository.json(TOKENIZER_CONFIG) if repository.find(TOKENIZER_CONFIG) else {}
        shared = config["share_encoder_decoder_embeddings"]
        target_size = (not shared and config.get("decoder_vocab_size")) or config["vocab_size"]
        subwords = read_subwords(repository, config, tokenizer, target_size)
        tensors = _untie(repository.tensors(), config)
        shape = _architecture(config, tensors, target_size)
        longest = min(config["max_position_embeddings"], tokenizer.get("model_max_length") or 512)
        longest = config.get("nmt", {}).get("max_source_length", longest - 1)
    with repository.reading(""):
        model = marian_weights.from_marian(shape, tensors)
    _check_nothing_is_lost(model, tensors, source)
    named = tokenizer.get("source_lang"), tokenizer.get("target_lang")
    languages = languages or (Languages(*map(str, named)) if all(named) else UNNAMED)
    training = {"imported_from": repository.name}
    return Checkpoint(
        ModelConfig(shape, languages, subwords.describe(), longest, training),
        model.weights(),
        subwords,
    )


def _check_supported(config: Mapping[str, Any], source: str) -> None:
    if "format_version" in config:
        raise NmtError(f"{source} is an nmt model already. Use it with --model {source}")
    if (kind := config.get("model_type")) != "marian":
        classes = ", ".join(config.get("architectures") or [])
        raise NmtError(
            f"{source} is a model of type {kind or 'unknown'}{classes and f' ({classes})'}. "
            "nmt imports Marian models only, such as those of OPUS-MT."
        )
    if config["activation_function"] not in ACTIVATIONS:
        raise _unsupported(source, f"the activation {config['activation_function']}")
    if config.get("normalize_before"):
        raise _unsupported(source, "pre-norm layers (normalize_before)")
    for size in ("ffn_dim", "attention_heads"):
        if config[f"encoder_{size}"] != config[f"decoder_{size}"]:
            raise _unsupported(source, f"an encoder_{size} other than its decoder_{size}")


def _untie(tensors: dict[str, Tensor], config: Mapping[str, Any]) -> dict[str, Tensor]:
    """Each embedding under its own name. A file has a tied one under any of its names."""
    shared, tied = config["share_encoder_decoder_embeddings"], config["tie_word_embeddings"]
    if tied:  # The output's own copy comes last, because it may be stale.
        names = [SHARED, SOURCE, TARGET, OUTPUT] if shared else [TARGET, OUTPUT]
        if copies := [tensors.pop(name) for name in names if name in tensors]:
            tensors[TARGET] = copies[0]
    elif SHARED in tensors:
        embedding = tensors.pop(SHARED)
        tensors = {SOURCE: embedding, TARGET: embedding} | tensors
    if BIAS in tensors and not tensors[BIAS].any():
        del tensors[BIAS]
    return tensors


def _architecture(
    config: Mapping[str, Any], tensors: Mapping[str, Tensor], target_size: int
) -> Architecture:
    one_embedding = config["share_encoder_decoder_embeddings"] and SOURCE not in tensors
    return Architecture(
        vocab_size=target_size,
        encoder_layers=config["encoder_layers"],
        decoder_layers=config["decoder_layers"],
        width=config["d_model"],
        feed_forward=config["encoder_ffn_dim"],
        heads=config["encoder_attention_heads"],
        activation=ACTIVATIONS[config["activation_function"]],
        sinusoids="halves",
        scale_embedding=config["scale_embedding"],
        output_bias=BIAS in tensors,
        tied_output=config["tie_word_embeddings"],
        source_vocab_size=None if one_embedding else config["vocab_size"],
    )


def _check_nothing_is_lost(model: Transformer, tensors: Mapping[str, Tensor], source: str) -> None:
    used = {name for ours in model.state_dict() for name in marian_weights.their_names(ours)}
    for name in sorted(tensors.keys() - used):
        if not name.endswith(".embed_positions.weight"):
            raise _unsupported(source, f"the tensor {name}")
        stored = tensors[name].float()  # Older files hold the sinusoids, perhaps in 16 bits.
        ours = sinusoids(torch.arange(len(stored)), model.shape)
        if stored.shape != ours.shape or not stored.allclose(ours, atol=0.01):
            raise _unsupported(source, f"positions that are not sinusoids ({name})")


def _unsupported(source: str, what: str) -> NmtError:
    return NmtError(f"{source} has {what}, which nmt's model cannot express.")
