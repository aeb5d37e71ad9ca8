"""Export a model for transformers."""

from pathlib import Path
from typing import Any

import numpy as np

from nmt_cli.errors import NmtError, option
from nmt_cli.exchange.importing import FAMILIES
from nmt_cli.exchange.repository import CONFIG, MODEL_CARD, TOKENIZER_CONFIG
from nmt_cli.exchange.tensors import DTYPES
from nmt_cli.store import manifest
from nmt_cli.store.checkpoint import Checkpoint
from nmt_cli.store.tensor_file import write_safetensors
from nmt_cli.subwords.marian import Marian


def export(model: Checkpoint, folder: Path, precision: str, positions: int) -> None:
    if precision == "int8":
        raise NmtError(
            f"{option('precision', 'int8')} is for {option('to', 'ctranslate2')}. "
            "Use fp32, bf16 or fp16."
        )
    write_tokenizer(folder, model, positions)
    shape, subwords, dtype = model.config.architecture, model.subwords, np.dtype(DTYPES[precision])
    family = FAMILIES[shape.traits.exported_as]
    ids = {
        "pad_token_id": subwords.pad,
        "decoder_start_token_id": subwords.bos,
        "eos_token_id": subwords.eos,
    }
    config = family.export_config(shape, positions) | ids
    config |= {"is_encoder_decoder": True, "dtype": dtype.name, "nmt": _for_import(model)}
    manifest.write_json(folder / CONFIG, config)
    manifest.write_json(folder / "generation_config.json", ids | _search(model, positions))
    theirs = family.export_tensors(shape, model.weights)
    tensors = {name: array.astype(dtype, copy=False) for name, array in theirs.items()}
    write_safetensors(folder / "model.safetensors", tensors, {"format": "pt"})


def write_tokenizer(folder: Path, model: Checkpoint, longest: int) -> tuple[list[str], list[str]]:
    """Write the files that AutoTokenizer loads. Return its names for each side's ids."""
    subwords, languages = model.subwords, model.config.languages
    family = FAMILIES[model.config.architecture.traits.exported_as]
    own, names = family.write_tokenizer(folder, subwords)
    config = {
        "source_lang": languages.source,
        "target_lang": languages.target,
        "model_max_length": longest,
        "model_input_names": ["input_ids", "attention_mask"],
        "clean_up_tokenization_spaces": False,
        "split_special_tokens": True,  # A </s> in the text is text.
        "pad_token": subwords.pieces[subwords.pad],
        "unk_token": subwords.pieces[subwords.unk],
        "eos_token": subwords.pieces[subwords.eos],
    }
    manifest.write_json(folder / TOKENIZER_CONFIG, config | dict(own))
    if licence := model.config.training.licence:
        from huggingface_hub import metadata_save

        metadata_save(folder / MODEL_CARD, {"license": licence})
    return subwords.source_pieces if subwords.separate else names, names


def _search(model: Checkpoint, positions: int) -> dict[str, Any]:
    """Return settings for `generate` that forbid the tokens that our search forbids."""
    subwords, default = model.subwords, model.subwords.directions.default
    settings = {
        "forced_eos_token_id": subwords.eos,
        # transformers forces a first token after it applies this list, so tags may be on it.
        "bad_words_ids": [[token] for token in (*subwords.masked, *subwords.banned)],
        "begin_suppress_tokens": [subwords.eos],
        "renormalize_logits": bool(subwords.masked),
        "max_length": positions // 2,
        "num_beams": 5,
    }
    if default and default.target_prefix:
        (settings["forced_bos_token_id"],) = subwords.ids_of(default.target_prefix, "target")
    return settings


def _for_import(model: Checkpoint) -> dict[str, Any]:
    """Return what nmt import needs to give the same model back."""
    description = model.config.subwords
    ours: dict[str, Any] = {"max_source_length": model.config.max_source_length}
    as_marian = model.config.architecture.traits.exported_as == "marian"
    if as_marian and not isinstance(model.subwords, Marian):
        ours["subwords"] = description
    if "directions" in description:
        ours["directions"] = description["directions"]
    return ours
