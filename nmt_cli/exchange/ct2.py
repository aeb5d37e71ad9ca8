"""Export for CTranslate2, through its own description of a Transformer."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from nmt_cli.errors import NmtError
from nmt_cli.exchange.tokenizer_export import write_tokenizer
from nmt_cli.model.transformer import Transformer, sinusoids
from nmt_cli.store.checkpoint import Checkpoint

_ACTIVATIONS = {"relu": "RELU", "swish": "SWISH", "gelu": "GELU", "gelu_tanh": "GELUTanh"}
_QUANTIZATIONS = {"fp32": None, "bf16": "bfloat16", "fp16": "float16", "int8": "int8"}
_NEVER = -1e4  # A bias that bans a token, since a model there has no list of them. It fits fp16.


def export(model: Checkpoint, folder: Path, precision: str, positions: int) -> None:
    if find_spec("ctranslate2") is None:
        raise NmtError("--to ctranslate2 needs an extra package: pip install ctranslate2")
    from ctranslate2.specs import Activation, TransformerSpec

    shape, subwords = model.config.architecture, model.subwords
    network = Transformer.from_weights(shape, model.weights)
    source_names, names = write_tokenizer(folder, model, positions)
    spec = TransformerSpec.from_config(
        (shape.encoder_layers, shape.decoder_layers),
        shape.heads,
        pre_norm=False,
        activation=Activation[_ACTIVATIONS[shape.activation]],
    )
    _set_stacks(spec, network, sinusoids(torch.arange(positions), shape))
    bias = network.masked_bias(torch.tensor(subwords.masked + subwords.banned), _NEVER)
    _set_linear(spec.decoder.projection, network.output_weight, bias)
    spec.register_source_vocabulary(source_names)
    spec.register_target_vocabulary(names)
    spec.config.unk_token, spec.config.eos_token = names[subwords.unk], names[subwords.eos]
    # From the start token's own row, which its converter for Marian would take to be zero.
    spec.config.bos_token = spec.config.decoder_start_token = names[subwords.bos]
    spec.validate()
    spec.optimize(_QUANTIZATIONS[precision])
    spec.save(str(folder))


def _set_stacks(spec: Any, network: Transformer, positions: Tensor) -> None:
    spec.encoder.embeddings[0].weight = network.source_weight.detach()
    spec.decoder.embeddings.weight = network.embedding.detach()
    for stack, layers in ((spec.encoder, network.encoder), (spec.decoder, network.decoder)):
        stack.scale_embeddings = network.shape.scale_embedding
        stack.position_encodings.encodings = positions
        for theirs, ours in zip(stack.layer, layers, strict=True):
            _set_block(theirs.self_attention, theirs.self_attention.linear, ours, "self_attention")
            _set_block(theirs.ffn, [theirs.ffn.linear_0, theirs.ffn.linear_1], ours, "feed_forward")
            if stack is spec.decoder:
                _set_block(theirs.attention, theirs.attention.linear, ours, "cross_attention")


def _set_block(block: Any, linears: list[Any], layer: nn.Module, name: str) -> None:
    """It fuses the projections as we do, and has them in the same order."""
    ours = (
        module for module in layer.get_submodule(name).modules() if isinstance(module, nn.Linear)
    )
    for theirs, linear in zip(linears, ours, strict=True):
        _set_linear(theirs, linear.weight, linear.bias)
    block.layer_norm.gamma = layer.get_parameter(f"{name}_norm.weight").detach()
    block.layer_norm.beta = layer.get_parameter(f"{name}_norm.bias").detach()


def _set_linear(theirs: Any, weight: Tensor, bias: Tensor | None) -> None:
    theirs.weight = weight.detach()
    if bias is not None:
        theirs.bias = bias.detach()
