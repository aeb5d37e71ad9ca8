"""Marian: OPUS-MT, and the form in which the models that we train are exported."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nmt_cli.exchange import bart_layout
from nmt_cli.exchange.bart_layout import BIAS, OUTPUT, SHARED, SOURCE, TARGET
from nmt_cli.exchange.family import Config, special_ids
from nmt_cli.exchange.repository import CONFIG, Repository
from nmt_cli.exchange.tensors import PublishedTensors, unstack
from nmt_cli.exchange.tokenizers import files
from nmt_cli.exchange.tokenizers.lossless import tokenizer_json
from nmt_cli.model.architecture import Architecture, Weights
from nmt_cli.store import manifest
from nmt_cli.subwords import Subwords, file_names, load_subwords
from nmt_cli.subwords.marian import LANGUAGE_CODE, Marian
from nmt_cli.subwords.published import Published, Vocabulary

DEFAULTS: Config = {
    "activation_function": "gelu",
    "scale_embedding": False,
    "share_encoder_decoder_embeddings": True,
    "tie_word_embeddings": True,
    "max_position_embeddings": 1024,
    "eos_token_id": 0,
}
_MODELS = ("source.spm", "target.spm")
_VOCABULARY, _TARGET_VOCABULARY = "vocab.json", "target_vocab.json"

their_names = bart_layout.their_names


def check_config(repository: Repository, config: Config) -> None:
    bart_layout.check_config(repository, config)
    if config.get("normalize_before"):
        raise repository.unsupported("pre-norm layers (normalize_before)")


def read_subwords(repository: Repository, config: Config) -> Subwords:
    if description := config.get("nmt", {}).get("subwords"):  # nmt export wrote this model.
        for name in file_names(description["kind"]):
            repository.path(name)  # This downloads the file.
        with repository.reading(""):
            return load_subwords(repository.path(CONFIG).parent, description)

    models = {name: files.read_sentencepiece(repository, name) for name in _MODELS}
    added = files.added_tokens(repository, LANGUAGE_CODE)
    codes = {token: index for token, index in added.items() if LANGUAGE_CODE.fullmatch(token)}

    def read(name: str, codes: dict[str, int], size: int, model: str) -> Vocabulary:
        ids = repository.json(name) | codes
        vocabulary = files.vocabulary(repository, name, ids, size)
        files.check_coverage(repository, name, ids, model, models[model])
        return vocabulary

    size, separate = _target_size(config), repository.tokenizer_config.get("separate_vocabs")
    source = read(_VOCABULARY, codes, config["vocab_size"], "source.spm")
    if separate or (separate is None and repository.find(_TARGET_VOCABULARY)):
        target = read(_TARGET_VOCABULARY, {}, size, "target.spm")
    else:
        target = read(_VOCABULARY, codes, size, "target.spm")
    pad, bos, eos = special_ids(config, size)
    return Marian.of(models, source, replace(target, eos=eos), pad, bos)


def read_architecture(config: Config, tensors: PublishedTensors) -> Architecture:
    shared, tied = config["share_encoder_decoder_embeddings"], config["tie_word_embeddings"]
    if tied:  # The output's own copy comes last, because it may be stale.
        tensors.tie(TARGET, [SHARED, SOURCE, TARGET, OUTPUT] if shared else [TARGET, OUTPUT])
    elif SHARED in tensors:
        tensors.alias(SOURCE, SHARED)
        tensors.alias(TARGET, SHARED)
        tensors.drop(SHARED)
    if BIAS in tensors and not tensors.read(BIAS).any():
        tensors.drop(BIAS)
    _drop_sinusoids(tensors, config["d_model"])
    return Architecture(
        vocab_size=_target_size(config),
        **bart_layout.read_sizes(config),
        family="marian",
        sinusoids="halves",
        output_bias=BIAS in tensors,
        source_vocab_size=None if shared and SOURCE not in tensors else config["vocab_size"],
    )


def export_config(shape: Architecture, positions: int) -> dict[str, Any]:
    return {
        "model_type": "marian",
        "architectures": ["MarianMTModel"],
        "vocab_size": shape.source_vocab_size or shape.vocab_size,
        "decoder_vocab_size": shape.vocab_size,
        "share_encoder_decoder_embeddings": not shape.source_vocab_size,
        **bart_layout.export_sizes(shape, positions),
    }


def export_tensors(shape: Architecture, weights: Weights) -> Weights:
    """Store each tensor once, since transformers ties the others as the configuration says."""
    if shape.sinusoids == "interleaved":
        weights = _for_sinusoids_in_halves(weights, shape.width)
    theirs = unstack(shape, weights, their_names)
    theirs[BIAS] = theirs.get(BIAS, np.zeros(shape.vocab_size, np.float32))[None]
    if shape.tied_output and not shape.source_vocab_size:
        theirs[SHARED] = theirs.pop(TARGET)
    return theirs


def write_tokenizer(folder: Path, subwords: Subwords) -> tuple[Config, list[str]]:
    if not isinstance(subwords, Marian):
        subwords.save(folder)  # nmt import reads these.
        if isinstance(subwords, Published):  # It was trained on another model's subwords.
            files.write_tokenizer_json(folder, subwords)
            return {"tokenizer_class": files.GENERIC_CLASS}, subwords.pieces
        content, names = tokenizer_json(subwords)
        manifest.write_json(folder / files.TOKENIZER_JSON, content)
        return {"tokenizer_class": files.GENERIC_CLASS, "bos_token": names[subwords.bos]}, names
    for name in _MODELS:
        (folder / name).write_bytes(subwords.files[name])
    files.write_vocabulary(folder / _VOCABULARY, subwords.source.pieces)
    if subwords.separate:
        files.write_vocabulary(folder / _TARGET_VOCABULARY, subwords.target.pieces)
    config = {"tokenizer_class": "MarianTokenizer", "separate_vocabs": subwords.separate}
    return config, subwords.pieces


def _target_size(config: Config) -> int:
    own = not config["share_encoder_decoder_embeddings"] and config.get("decoder_vocab_size")
    return int(own or config["vocab_size"])


def _drop_sinusoids(tensors: PublishedTensors, width: int) -> None:
    """Drop the table of positions that older files hold, perhaps in 16 bits, if it is sinusoids."""
    for name in tensors:
        if name.endswith(".embed_positions.weight"):
            stored = tensors.take(name).astype(np.float32)
            angles = np.arange(len(stored))[:, None] / 10000 ** (np.arange(0, width, 2) / width)
            table = np.hstack([np.sin(angles), np.cos(angles)])
            if stored.shape != table.shape or not np.allclose(stored, table, atol=0.01):
                raise tensors.repository.unsupported(f"positions that are not sinusoids ({name})")


def _for_sinusoids_in_halves(weights: Weights, width: int) -> Weights:
    """Permute the states' columns, so that the model computes the same with Marian's sinusoids."""
    order = np.arange(width).reshape(-1, 2).T.flatten()
    moved = dict(weights)
    for name, array in weights.items():
        if re.search(r"(\.output|_norm)\.", name):  # These write the states.
            moved[name] = array[order]
        elif array.ndim == 2:  # These read them, or are embeddings.
            moved[name] = array[:, order]
    return moved
