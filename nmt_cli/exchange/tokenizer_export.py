"""Subwords as the files that transformers' AutoTokenizer loads."""

from pathlib import Path

from nmt_cli.exchange.tokenizer_json import tokenizer_json
from nmt_cli.store import manifest
from nmt_cli.store.checkpoint import Checkpoint
from nmt_cli.subwords.marian import Marian

TOKENIZER_CONFIG = "tokenizer_config.json"
MODELS = ("source.spm", "target.spm")
VOCABULARY, TARGET_VOCABULARY = "vocab.json", "target_vocab.json"


def write_tokenizer(folder: Path, model: Checkpoint, longest: int) -> tuple[list[str], list[str]]:
    """Returns the names that it has for the source's and the target's tokens, by id."""
    subwords, languages = model.subwords, model.config.languages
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
    if isinstance(subwords, Marian):
        config |= {"tokenizer_class": "MarianTokenizer", "separate_vocabs": subwords.separate}
        _write_marian(folder, subwords)
        names = subwords.source_pieces, subwords.pieces
    else:
        content, pieces = tokenizer_json(subwords)
        config |= {"tokenizer_class": "PreTrainedTokenizerFast", "bos_token": pieces[subwords.bos]}
        manifest.write_json(folder / "tokenizer.json", content)
        subwords.save(folder)
        names = pieces, pieces
    manifest.write_json(folder / TOKENIZER_CONFIG, config)
    return names


def _write_marian(folder: Path, subwords: Marian) -> None:
    for name in MODELS:
        (folder / name).write_bytes(subwords.files[name])
    sides = {VOCABULARY: subwords.source}
    sides |= {TARGET_VOCABULARY: subwords.target} if subwords.separate else {}
    for name, side in sides.items():
        ids = {piece: index for index, piece in enumerate(side.pieces) if piece is not None}
        manifest.write_json(folder / name, ids)
