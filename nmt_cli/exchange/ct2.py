"""Export for CTranslate2, through its own description of a Transformer."""

from pathlib import Path
from typing import Any

import numpy as np

from nmt_cli.errors import option
from nmt_cli.exchange.huggingface import write_tokenizer
from nmt_cli.model.architecture import Architecture, Weights
from nmt_cli.model.packages import require
from nmt_cli.store.checkpoint import Checkpoint

_ACTIVATIONS = {"relu": "RELU", "swish": "SWISH", "gelu": "GELU", "gelu_tanh": "GELUTanh"}
_QUANTIZATIONS = {"fp32": None, "bf16": "bfloat16", "fp16": "float16", "int8": "int8"}
_NEVER = -1e4  # This bias bans a token, as CTranslate2's models have no such list. It fits fp16.


def export(model: Checkpoint, folder: Path, precision: str, positions: int) -> None:
    require("ctranslate2", option("to", "ctranslate2"))
    from ctranslate2.specs import Activation, TransformerSpec

    shape, subwords = model.config.architecture, model.subwords
    weights = {name: array.astype(np.float32, copy=False) for name, array in model.weights.items()}
    source_names, names = write_tokenizer(folder, model, positions)
    spec = TransformerSpec.from_config(
        (shape.encoder_layers, shape.decoder_layers),
        shape.heads,
        pre_norm=shape.pre_norm,
        activation=Activation[_ACTIVATIONS[shape.activation]],
        ffn_glu=shape.gated,
        relative_attention_bias=bool(shape.relative_buckets),
        rms_norm=shape.norm == "rms",
    )
    spec.encoder.embeddings[0].weight = weights.get("source_embedding", weights["embedding"])
    spec.decoder.embeddings.weight = weights["embedding"]
    _set_stack(spec.encoder, "encoder", shape, weights, positions)
    _set_stack(spec.decoder, "decoder", shape, weights, positions)
    bias = np.array(weights.get("output_bias", np.zeros(shape.vocab_size, np.float32)))
    bias[[*subwords.masked, *subwords.banned]] = _NEVER
    spec.decoder.projection.weight = weights.get("output_embedding", weights["embedding"])
    spec.decoder.projection.bias = bias
    if shape.scale_output:
        spec.decoder.scale_outputs = shape.width**-0.5

    spec.register_source_vocabulary(source_names)
    spec.register_target_vocabulary(names)
    spec.config.layer_norm_epsilon = shape.norm_epsilon
    spec.config.unk_token, spec.config.eos_token = names[subwords.unk], names[subwords.eos]
    # Start from the token's own row, which CTranslate2's Marian converter takes to be zero.
    spec.config.bos_token = spec.config.decoder_start_token = names[subwords.bos]
    spec.validate()
    spec.optimize(_QUANTIZATIONS[precision])
    spec.save(str(folder))


def _set_stack(stack: Any, name: str, shape: Architecture, weights: Weights, length: int) -> None:
    stack.scale_embeddings = shape.scale_embedding
    if shape.sinusoids != "none":
        require("torch", option("to", "ctranslate2"))
        import torch

        from nmt_cli.model.transformer import sinusoids

        stack.position_encodings.encodings = sinusoids(torch.arange(length), shape).numpy()
    if shape.pre_norm:
        _set_norm(stack.layer_norm, f"{name}_norm", weights)
    for index, layer in enumerate(stack.layer):
        ours, attention = f"{name}.{index}", layer.self_attention
        _set_attention(attention, f"{ours}.self_attention", shape, weights)
        if shape.relative_buckets:
            attention.relative_attention_bias = weights[f"{name}_position_bias"]
            attention.relative_attention_max_distance = np.int32(shape.relative_distance)
        if name == "decoder":
            _set_attention(layer.attention, f"{ours}.cross_attention", shape, weights)
        _set_feed_forward(layer.ffn, f"{ours}.feed_forward", shape, weights)


def _set_attention(block: Any, name: str, shape: Architecture, weights: Weights) -> None:
    """CTranslate2 fuses the same projections as we do."""
    inputs = ["query", "key_value"] if name.endswith("cross_attention") else ["query_key_value"]
    for linear, part in zip(block.linear, [*inputs, "output"], strict=True):
        _set_linears([linear], f"{name}.{part}", weights)
    _set_norm(block.layer_norm, f"{name}_norm", weights)
    if not shape.scale_attention:
        block.queries_scale = 1.0


def _set_feed_forward(block: Any, name: str, shape: Architecture, weights: Weights) -> None:
    expand = [block.linear_0, block.linear_0_noact] if shape.gated else [block.linear_0]
    _set_linears(expand, f"{name}.expand", weights)
    _set_linears([block.linear_1], f"{name}.output", weights)
    _set_norm(block.layer_norm, f"{name}_norm", weights)


def _set_linears(linears: list[Any], name: str, weights: Weights) -> None:
    """Split our stacked weight and bias among `linears`."""
    for kind in ("weight", "bias"):
        if (array := weights.get(f"{name}.{kind}")) is not None:
            for linear, part in zip(linears, np.split(array, len(linears)), strict=True):
                setattr(linear, kind, part)


def _set_norm(norm: Any, name: str, weights: Weights) -> None:
    norm.gamma = weights[f"{name}.weight"]
    if f"{name}.bias" in weights:
        norm.beta = weights[f"{name}.bias"]
