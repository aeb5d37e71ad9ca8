"""Reading and writing the tokenizer files that the families share."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sentencepiece import SentencePieceProcessor

from nmt_cli.errors import NmtError
from nmt_cli.exchange.family import Config, special_ids
from nmt_cli.exchange.repository import Repository
from nmt_cli.exchange.tokenizers import sentencepiece_json
from nmt_cli.store import manifest
from nmt_cli.subwords.published import Published, Vocabulary

TOKENIZER_JSON = "tokenizer.json"
GENERIC_CLASS = "PreTrainedTokenizerFast"  # It takes a tokenizer.json as it is.
_USUAL_SPECIAL = {"<pad>", "<unk>", "<s>", "</s>", "<mask>"}
# A healthy vocabulary lacks under 1% of the pieces, and one for another model lacks most.
_MOST_MISSING = 0.1


def read_sentencepiece(repository: Repository, name: str) -> bytes:
    model = repository.path(name).read_bytes()
    with repository.reading(name):
        try:
            SentencePieceProcessor().load_from_serialized_proto(model)
        except RuntimeError as error:
            raise ValueError("it is not a whole sentencepiece model") from error
    return model


def read_tokenizer(
    repository: Repository, name: str, tags: re.Pattern[str]
) -> tuple[bytes, dict[str, int]]:
    """Return the sentencepiece model `name`, and the ids from tokenizer.json if it exists.

    transformers 5 saves only tokenizer.json, so the model may have to be rebuilt from it.
    """
    content = repository.optional_json(TOKENIZER_JSON)
    added = added_tokens(repository, tags, content.get("added_tokens", []))
    if not content:
        return read_sentencepiece(repository, name), {}
    with repository.reading(TOKENIZER_JSON):
        ids = sentencepiece_json.ids_of(content)
        if repository.find(name):
            model = read_sentencepiece(repository, name)
            check_coverage(repository, TOKENIZER_JSON, ids, name, model)
        else:
            model = sentencepiece_json.to_sentencepiece(content, repository.unsupported)
    return model, added | ids


def added_tokens(
    repository: Repository, tags: re.Pattern[str], more: Sequence[Mapping[str, Any]] = ()
) -> dict[str, int]:
    """Return the ids of added special tokens and tags. Refuse any other added token."""
    listed = repository.tokenizer_config.get("added_tokens_decoder", {})
    tokens = [*({**token, "id": int(index)} for index, token in listed.items()), *more]
    added = {token["content"]: token["id"] for token in tokens}
    added = repository.optional_json("added_tokens.json") | added
    special = {token["content"] for token in tokens if token.get("special")} | _USUAL_SPECIAL
    if words := [token for token in added.keys() - special if not tags.fullmatch(token)]:
        raise repository.unsupported(f"the added token {min(words)}")
    return added


def special_tokens(repository: Repository) -> list[str]:
    """List the additional special tokens in order, under any key that transformers has used."""
    settings = repository.optional_json("special_tokens_map.json"), repository.tokenizer_config
    keys = "additional_special_tokens", "extra_special_tokens"
    tokens: list[Any] = next((file[key] for file in settings for key in keys if file.get(key)), [])
    return list(map(_content, tokens))


def ids_of(model: bytes) -> dict[str, int]:
    processor = SentencePieceProcessor(model_proto=model)
    return {processor.id_to_piece(index): index for index in range(len(processor))}


def vocabulary(repository: Repository, name: str, ids: Mapping[str, int], size: int) -> Vocabulary:
    """Build a vocabulary from the `ids` in the file `name`, for an embedding of `size` rows."""
    with repository.reading(name):
        pieces: list[str | None] = [None] * size
        for piece, index in ids.items():
            if not 0 <= index < size or pieces[index] is not None:
                raise ValueError(f"the id of {piece!r} is taken, or past the model's {size:,}")
            pieces[index] = piece
        settings = repository.tokenizer_config
        unk, eos = settings.get("unk_token", "<unk>"), settings.get("eos_token", "</s>")
        return Vocabulary(pieces, ids[_content(unk)], ids[_content(eos)])


def published(
    repository: Repository,
    config: Config,
    model: bytes,
    ids: Mapping[str, int],
    tags: re.Pattern[str],
) -> Published:
    """`tags` matches the family's control tokens."""
    size, processor = config["vocab_size"], SentencePieceProcessor(model_proto=model)
    pad, bos, eos = special_ids(config, size)
    # A tokenizer may name special tokens that the model has no row for, and gaps in its ids.
    ids = {
        piece: index
        for piece, index in ids.items()
        if not re.fullmatch(r"<unused-\d+>", piece)
        and (index < size or not (tags.fullmatch(piece) or piece in _USUAL_SPECIAL))
    }
    special = {*_USUAL_SPECIAL, *special_tokens(repository)}
    controls = [
        index
        for piece, index in ids.items()
        if piece in special
        or tags.fullmatch(piece)
        or processor.is_control(processor.piece_to_id(piece))
    ]
    known = replace(vocabulary(repository, "", ids, size), eos=eos)
    return Published.of(model, known, pad, bos, controls)


def check_coverage(
    repository: Repository, name: str, ids: Mapping[str, int], model_name: str, model: bytes
) -> None:
    pieces = ids_of(model).keys() - _USUAL_SPECIAL
    if (share := len(pieces - ids.keys()) / len(pieces)) > _MOST_MISSING:
        raise NmtError(
            f"The {name} of {repository.source} lacks {share:.0%} of the pieces in its "
            f"{model_name}, so the model could not read or write that text. The two files do "
            "not belong together: use another copy of the model, or another model."
        )


def write_vocabulary(path: Path, pieces: Sequence[str | None]) -> None:
    manifest.write_json(path, {piece: i for i, piece in enumerate(pieces) if piece is not None})


def write_tokenizer_json(folder: Path, subwords: Published) -> None:
    manifest.write_json(folder / TOKENIZER_JSON, sentencepiece_json.from_sentencepiece(subwords))


def _content(token: str | Mapping[str, Any]) -> str:
    return token if isinstance(token, str) else str(token["content"])
