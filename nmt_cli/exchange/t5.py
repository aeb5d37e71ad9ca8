"""T5: also Flan-T5, mT5 and MADLAD-400."""

import re
from pathlib import Path
from typing import Any

from nmt_cli.exchange.family import ACTIVATIONS, Config, their_activation
from nmt_cli.exchange.repository import Repository
from nmt_cli.exchange.tensors import PublishedTensors, unstack
from nmt_cli.exchange.tokenizers import files
from nmt_cli.model.architecture import Architecture, Weights
from nmt_cli.subwords import Subwords
from nmt_cli.subwords.base import SPACE
from nmt_cli.subwords.directions import Directions, Group
from nmt_cli.subwords.published import MODEL, Published

DEFAULTS: Config = {
    "d_kv": 64,
    "relative_attention_num_buckets": 32,
    "relative_attention_max_distance": 128,
    "layer_norm_epsilon": 1e-6,
    "pad_token_id": 0,
    "decoder_start_token_id": 0,
    "eos_token_id": 1,
}
_SENTENCEPIECE = "spiece.model"
# It matches sentinels and MADLAD's tags. Tags such as <2Latn> and <2en_xx_simple> are no language.
_CONTROL = re.compile(rf"{SPACE}?<(extra_id_\d+|2([^\W\d][\w-]*)?)>")
_LANGUAGE_TAG = re.compile(r"<2([a-z]{2,3}([_-][A-Z][a-z]{3})?([_-][A-Z]{2})?)>")
_TASK = re.compile(r"translation_(\w+)_to_(\w+)")

_SHARED, _OUTPUT = "shared.weight", "lm_head.weight"
_COPIES = [_SHARED, "encoder.embed_tokens.weight", "decoder.embed_tokens.weight"]
_POSITION_BIAS = "{}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
# The first T5 models were saved with this, and have never used it.
_UNUSED = "decoder.block.0.layer.1.EncDecAttention.relative_attention_bias.weight"
_SINGLE = {
    "embedding": _SHARED,
    "output_embedding": _OUTPUT,
    **{f"{s}_norm.weight": f"{s}.final_layer_norm.weight" for s in ("encoder", "decoder")},
    **{f"{s}_position_bias": _POSITION_BIAS.format(s) for s in ("encoder", "decoder")},
}
_MODULES = {
    "self_attention.query_key_value": ["SelfAttention.q", "SelfAttention.k", "SelfAttention.v"],
    "self_attention.output": ["SelfAttention.o"],
    "cross_attention.query": ["EncDecAttention.q"],
    "cross_attention.key_value": ["EncDecAttention.k", "EncDecAttention.v"],
    "cross_attention.output": ["EncDecAttention.o"],
    "feed_forward.expand": ["DenseReluDense.wi"],
    "feed_forward.output": ["DenseReluDense.wo"],
}
_SETTINGS = {  # It maps our names to theirs.
    "vocab_size": "vocab_size",
    "encoder_layers": "num_layers",
    "width": "d_model",
    "feed_forward": "d_ff",
    "heads": "num_heads",
    "head_size": "d_kv",
    "norm_epsilon": "layer_norm_epsilon",
    "relative_buckets": "relative_attention_num_buckets",
    "relative_distance": "relative_attention_max_distance",
}


def check_config(repository: Repository, config: Config) -> None:
    if _feed_forward(config)[1] not in ACTIVATIONS:
        raise repository.unsupported(f"the feed-forward layer {config['feed_forward_proj']}")
    for name in config.get("architectures") or []:
        if not name.endswith(("ForConditionalGeneration", "WithLMHeadModel")):
            raise repository.unsupported(f"the architecture {name}")


def read_subwords(repository: Repository, config: Config) -> Subwords:
    model, ids = files.read_tokenizer(repository, _SENTENCEPIECE, _CONTROL)
    subwords = files.published(repository, config, model, ids or files.ids_of(model), _CONTROL)
    segment = subwords.segmenters["source"].model.encode_as_pieces
    if tags := [match for piece in subwords.pieces if (match := _LANGUAGE_TAG.fullmatch(piece))]:
        # A source is "<2de> text", so sentencepiece puts a space before the tag.
        prefix = (SPACE, "<2{target}>")
        groups = [Group((), tuple(tag[1] for tag in tags), prefix)]
    else:
        groups = [
            Group((task[1],), (task[2],), tuple(segment(settings.get("prefix", ""))))
            for name, settings in (config.get("task_specific_params") or {}).items()
            if (task := _TASK.fullmatch(name))
        ]
    subwords.directions = Directions(tuple(groups))
    return subwords


def read_architecture(config: Config, tensors: PublishedTensors) -> Architecture:
    if tensors.differ(*_COPIES[1:]):
        raise tensors.repository.unsupported("different embeddings in its encoder and decoder")
    tensors.drop(_UNUSED)
    tensors.tie(_SHARED, _COPIES)
    # transformers 5 saves every T5 as tied, so only the tensors tell.
    tied = not tensors.differ(_SHARED, _OUTPUT)
    if tied:
        tensors.tie(_SHARED, [_SHARED, _OUTPUT])
    scaled = config.get("scale_decoder_outputs", config.get("tie_word_embeddings", True))
    gated, activation = _feed_forward(config)
    return Architecture(
        **{ours: config[theirs] for ours, theirs in _SETTINGS.items()},
        decoder_layers=config.get("num_decoder_layers") or config["num_layers"],
        activation=ACTIVATIONS[activation],
        family="t5",
        gated=gated,
        pre_norm=True,
        norm="rms",
        linear_bias=False,
        sinusoids="none",
        scale_embedding=False,
        scale_attention=False,
        scale_output=scaled and config["model_type"] == "t5",
        tied_output=tied,
    )


def their_names(ours: str, shape: Architecture) -> list[str]:
    if ours in _SINGLE:
        return [_SINGLE[ours]]
    stack, layer, *path, _ = ours.split(".")
    blocks = ["self_attention", *["cross_attention"] * (stack == "decoder"), "feed_forward"]
    block = blocks.index(path[0].removesuffix("_norm"))
    modules = _MODULES.get(".".join(path), ["layer_norm"])
    if shape.gated and path[-1] == "expand":
        modules = [f"{modules[0]}_0", f"{modules[0]}_1"]
    return [f"{stack}.block.{layer}.layer.{block}.{module}.weight" for module in modules]


def export_config(shape: Architecture, positions: int) -> dict[str, Any]:
    activation = their_activation(shape)
    feed_forward = f"gated-{activation}" if shape.gated else activation
    return {
        "model_type": "t5",
        "architectures": ["T5ForConditionalGeneration"],
        **{theirs: getattr(shape, ours) for ours, theirs in _SETTINGS.items()},
        "num_decoder_layers": shape.decoder_layers,
        "feed_forward_proj": feed_forward.replace("gated-gelu_new", "gated-gelu"),
        "tie_word_embeddings": shape.scale_output,  # transformers 4 reads the scaling from it.
    }


def export_tensors(shape: Architecture, weights: Weights) -> Weights:
    theirs = unstack(shape, weights, their_names)
    if shape.tied_output and not shape.scale_output:
        theirs[_OUTPUT] = theirs[_SHARED]
    return theirs


def write_tokenizer(folder: Path, subwords: Subwords) -> tuple[Config, list[str]]:
    assert isinstance(subwords, Published)
    (folder / _SENTENCEPIECE).write_bytes(subwords.files[MODEL])
    files.write_tokenizer_json(folder, subwords)
    # T5Tokenizer would assume T5's own ids, and would drop the byte fallback of mT5.
    return {"tokenizer_class": files.GENERIC_CLASS}, subwords.pieces


def _feed_forward(config: Config) -> tuple[bool, str]:
    """Return whether the layer is gated, and transformers' name for its activation."""
    kind = config.get("feed_forward_proj", "relu" if config["model_type"] == "t5" else "gated-gelu")
    activation = "gelu_new" if kind == "gated-gelu" else kind.removeprefix("gated-")
    return kind.startswith("gated-"), activation
