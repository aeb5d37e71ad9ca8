"""Export as transformers' MarianMTModel."""

from pathlib import Path
from typing import Any

from nmt_cli.errors import NmtError
from nmt_cli.exchange.marian_weights import ACTIVATIONS, to_marian
from nmt_cli.exchange.tokenizer_export import write_tokenizer
from nmt_cli.model.hardware import DTYPES
from nmt_cli.model.transformer import Transformer
from nmt_cli.store import checkpoint, manifest
from nmt_cli.store.checkpoint import Checkpoint
from nmt_cli.subwords import KINDS


def export(model: Checkpoint, folder: Path, precision: str, positions: int) -> None:
    if precision == "int8":
        raise NmtError("--precision int8 is for --to ctranslate2. Use fp32, bf16 or fp16.")
    write_tokenizer(folder, model, positions)
    subwords, dtype = model.subwords, DTYPES[precision]
    ids = {
        "pad_token_id": subwords.pad,
        "decoder_start_token_id": subwords.bos,
        "eos_token_id": subwords.eos,
        "forced_eos_token_id": subwords.eos,
    }
    sizes = {"max_position_embeddings": positions, "dtype": str(dtype).removeprefix("torch.")}
    manifest.write_json(folder / "config.json", _config(model) | sizes | ids)
    search = {
        "bad_words_ids": [[token] for token in (*subwords.masked, *subwords.banned)],
        "begin_suppress_tokens": [subwords.eos],
        "renormalize_logits": bool(subwords.masked),
        "max_length": positions // 2,
        "num_beams": 5,
    }
    manifest.write_json(folder / "generation_config.json", ids | search)
    theirs = to_marian(Transformer.from_weights(model.config.architecture, model.weights))
    tensors = {
        name: x.numpy().astype(str(dtype).removeprefix("torch.")) for name, x in theirs.items()
    }
    checkpoint.write_safetensors(folder / "model.safetensors", tensors, {"format": "pt"})


def _config(model: Checkpoint) -> dict[str, Any]:
    shape = model.config.architecture
    ours: dict[str, Any] = {"max_source_length": model.config.max_source_length}  # For nmt import.
    if model.subwords.kind in KINDS:
        ours["subwords"] = model.config.subwords
    return {
        "model_type": "marian",
        "architectures": ["MarianMTModel"],
        "is_encoder_decoder": True,
        "vocab_size": shape.source_vocab_size or shape.vocab_size,
        "decoder_vocab_size": shape.vocab_size,
        "share_encoder_decoder_embeddings": not shape.source_vocab_size,
        "tie_word_embeddings": shape.tied_output,
        "scale_embedding": shape.scale_embedding,
        "activation_function": next(k for k, v in ACTIVATIONS.items() if v == shape.activation),
        "d_model": shape.width,
        "encoder_layers": shape.encoder_layers,
        "decoder_layers": shape.decoder_layers,
        "encoder_ffn_dim": shape.feed_forward,
        "decoder_ffn_dim": shape.feed_forward,
        "encoder_attention_heads": shape.heads,
        "decoder_attention_heads": shape.heads,
        "nmt": ours,
    }
