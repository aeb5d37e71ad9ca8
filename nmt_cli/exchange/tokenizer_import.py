"""Subwords from the tokenizer files of a Hugging Face model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sentencepiece import SentencePieceProcessor

from nmt_cli.errors import NmtError
from nmt_cli.exchange.repository import Repository
from nmt_cli.exchange.tokenizer_export import MODELS, TARGET_VOCABULARY, VOCABULARY
from nmt_cli.subwords import KINDS, Subwords, load_subwords
from nmt_cli.subwords.marian import LANGUAGE_CODE, Marian, Vocabulary

_ADDED = "added_tokens.json"


def read_subwords(
    repository: Repository, config: Mapping[str, Any], tokenizer: Mapping[str, Any], size: int
) -> Subwords:
    """`config` and `tokenizer` are the two configurations. `size` is the target's."""
    if description := config.get("nmt", {}).get("subwords"):  # An export of a model of ours.
        paths = [repository.path(name) for name in KINDS[description["kind"]].file_names]
        with repository.reading(""):
            return load_subwords(paths[0].parent, description)

    models = {name: _read_sentencepiece(repository, name) for name in MODELS}
    codes = _added_codes(repository, tokenizer)
    source = _read_vocabulary(repository, VOCABULARY, config["vocab_size"], tokenizer, codes)
    if tokenizer.get("separate_vocabs") or (
        "separate_vocabs" not in tokenizer and repository.find(TARGET_VOCABULARY)
    ):
        target = _read_vocabulary(repository, TARGET_VOCABULARY, size, tokenizer, {})
    else:
        target = _read_vocabulary(repository, VOCABULARY, size, tokenizer, codes)
    pad, bos, eos = (_read_id(config, role, size) for role in ("pad", "decoder_start", "eos"))
    if pad == eos:
        raise ValueError("pad_token_id is eos_token_id, so no translation could end")
    return Marian.of(models, source, replace(target, eos=eos), pad, bos)


def _read_sentencepiece(repository: Repository, name: str) -> bytes:
    model = repository.path(name).read_bytes()
    with repository.reading(name):
        try:
            SentencePieceProcessor().load_from_serialized_proto(model)
        except RuntimeError as error:
            raise ValueError("it is not a whole sentencepiece model") from error
    return model


def _added_codes(repository: Repository, tokenizer: Mapping[str, Any]) -> dict[str, int]:
    """transformers cuts added tokens out of the text first. Special ones stay text here."""
    listed = tokenizer.get("added_tokens_decoder", {})
    special = {token["content"] for token in listed.values() if token.get("special")}
    added = {token["content"]: int(index) for index, token in listed.items()}
    added |= repository.json(_ADDED) if repository.find(_ADDED) else {}
    codes = {token: index for token, index in added.items() if LANGUAGE_CODE.fullmatch(token)}
    if others := added.keys() - codes.keys() - special - {"<pad>", "<unk>", "</s>"}:
        raise NmtError(
            f"{repository.source} has the added token {min(others)}, "
            "which nmt's subwords cannot express."
        )
    return codes


def _read_vocabulary(
    repository: Repository,
    name: str,
    size: int,
    tokenizer: Mapping[str, Any],
    codes: dict[str, int],
) -> Vocabulary:
    ids = repository.json(name) | codes
    with repository.reading(name):
        pieces: list[str | None] = [None] * size
        for piece, index in ids.items():
            if not 0 <= index < size or pieces[index] is not None:
                raise ValueError(f"the id of {piece!r} is taken, or past the model's {size:,}")
            pieces[index] = piece
        unk, eos = tokenizer.get("unk_token", "<unk>"), tokenizer.get("eos_token", "</s>")
        unk, eos = (token if isinstance(token, str) else token["content"] for token in (unk, eos))
        return Vocabulary(pieces, ids[unk], ids[eos])


def _read_id(config: Mapping[str, Any], role: str, size: int) -> int:
    value = config[f"{role}_token_id"]
    value = value[0] if isinstance(value, list) and len(value) == 1 else value
    if type(value) is not int or not 0 <= value < size:
        raise ValueError(f"{role}_token_id is {value!r}, not one id below {size:,}")
    return value
