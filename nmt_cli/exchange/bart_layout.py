"""The names of tensors and settings that transformers gives both Marian and M2M-100, after BART."""

from typing import Any

from nmt_cli.exchange.family import ACTIVATIONS, Config, their_activation
from nmt_cli.exchange.repository import Repository
from nmt_cli.model.architecture import Architecture

SHARED, OUTPUT, BIAS = "model.shared.weight", "lm_head.weight", "final_logits_bias"
SOURCE, TARGET = (f"model.{stack}.embed_tokens.weight" for stack in ("encoder", "decoder"))

_TABLES = {
    "embedding": TARGET,
    "source_embedding": SOURCE,
    "output_embedding": OUTPUT,
    "output_bias": BIAS,
}
_MODULES = {
    "self_attention.query_key_value": ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    "self_attention.output": ["self_attn.out_proj"],
    "self_attention_norm": ["self_attn_layer_norm"],
    "cross_attention.query": ["encoder_attn.q_proj"],
    "cross_attention.key_value": ["encoder_attn.k_proj", "encoder_attn.v_proj"],
    "cross_attention.output": ["encoder_attn.out_proj"],
    "cross_attention_norm": ["encoder_attn_layer_norm"],
    "feed_forward.expand": ["fc1"],
    "feed_forward.output": ["fc2"],
    "feed_forward_norm": ["final_layer_norm"],
}
_SETTINGS = {  # It maps our names to theirs.
    "encoder_layers": "encoder_layers",
    "decoder_layers": "decoder_layers",
    "width": "d_model",
    "feed_forward": "encoder_ffn_dim",
    "heads": "encoder_attention_heads",
    "scale_embedding": "scale_embedding",
    "tied_output": "tie_word_embeddings",
}


def their_names(ours: str, shape: Architecture) -> list[str]:
    if ours in _TABLES:
        return [_TABLES[ours]]
    stack, *path, kind = ours.split(".")
    if not path:
        return [f"model.{stack.removesuffix('_norm')}.layer_norm.{kind}"]
    modules = _MODULES[".".join(path[1:])]
    return [f"model.{stack}.layers.{path[0]}.{module}.{kind}" for module in modules]


def check_config(repository: Repository, config: Config) -> None:
    if config["activation_function"] not in ACTIVATIONS:
        raise repository.unsupported(f"the activation {config['activation_function']}")
    for size in ("ffn_dim", "attention_heads"):
        if config[f"encoder_{size}"] != config[f"decoder_{size}"]:
            raise repository.unsupported(f"an encoder_{size} other than its decoder_{size}")


def read_sizes(config: Config) -> dict[str, Any]:
    fields = {ours: config[theirs] for ours, theirs in _SETTINGS.items()}
    return fields | {"activation": ACTIVATIONS[config["activation_function"]]}


def export_sizes(shape: Architecture, positions: int) -> dict[str, Any]:
    return {theirs: getattr(shape, ours) for ours, theirs in _SETTINGS.items()} | {
        "activation_function": their_activation(shape),
        "decoder_ffn_dim": shape.feed_forward,
        "decoder_attention_heads": shape.heads,
        "max_position_embeddings": positions,
    }
