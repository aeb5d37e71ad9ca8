"""Our tensors under the names of transformers' MarianMTModel, and back."""

import re
from collections.abc import Mapping
from dataclasses import replace

import torch
from torch import Tensor

from nmt_cli.model.architecture import Architecture
from nmt_cli.model.transformer import Transformer

ACTIVATIONS = {  # Theirs to ours.
    "relu": "relu",
    "swish": "swish",
    "silu": "swish",
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
}
SHARED, OUTPUT, BIAS = "model.shared.weight", "lm_head.weight", "final_logits_bias"
SOURCE, TARGET = (f"model.{stack}.embed_tokens.weight" for stack in ("encoder", "decoder"))

_TABLES = {
    "embedding": TARGET,
    "source_embedding": SOURCE,
    "output_embedding": OUTPUT,
    "output_bias": BIAS,
}
_MODULES = {  # One of ours may be several of theirs, stacked.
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


def their_names(ours: str) -> list[str]:
    if ours in _TABLES:
        return [_TABLES[ours]]
    stack, layer, *module, kind = ours.split(".")
    return [f"model.{stack}.layers.{layer}.{name}.{kind}" for name in _MODULES[".".join(module)]]


def from_marian(shape: Architecture, theirs: Mapping[str, Tensor]) -> Transformer:
    """Raises KeyError for a missing tensor, and ValueError for one of another size."""
    weights = {}
    for name, size in shape.shapes().items():
        parts = [theirs[part].float() for part in their_names(name)]
        rows = (1, size[0]) if name == "output_bias" else (size[0] // len(parts),)
        if any(part.shape != (*rows, *size[1:]) for part in parts):
            raise ValueError(f"{their_names(name)[0]} has another size than config.json says")
        weights[name] = torch.cat(parts).view(size).numpy()
    return Transformer.from_weights(shape, weights)


def to_marian(model: Transformer) -> dict[str, Tensor]:
    """Each tensor once: transformers ties the others as the configuration says."""
    shape = model.shape
    theirs: dict[str, Tensor] = {}
    for name, tensor in _in_halves(model).state_dict().items():
        names = their_names(name)
        theirs |= dict(zip(names, tensor.chunk(len(names)), strict=True))
    theirs[BIAS] = theirs.get(BIAS, torch.zeros(shape.vocab_size))[None]
    if shape.tied_output and not shape.source_vocab_size:
        theirs[SHARED] = theirs.pop(TARGET)
    return theirs


def _in_halves(model: Transformer) -> Transformer:
    """The same function with Marian's sinusoids: the states' columns only change places."""
    if model.shape.sinusoids == "halves":
        return model
    order = torch.arange(model.shape.width).view(-1, 2).T.flatten()
    weights = model.state_dict()
    for name, tensor in weights.items():
        if re.search(r"(\.output|_norm)\.", name):  # These write the states.
            weights[name] = tensor[order]
        elif tensor.dim() == 2:  # These read them, or are embeddings.
            weights[name] = tensor[:, order]
    return Transformer.from_weights(
        replace(model.shape, sinusoids="halves"), {k: x.numpy() for k, x in weights.items()}
    )
