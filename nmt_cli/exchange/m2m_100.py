"""M2M-100, and NLLB-200, which has the same model with another tokenizer."""

import re
from pathlib import Path
from typing import Any

from nmt_cli.exchange import bart_layout
from nmt_cli.exchange.bart_layout import OUTPUT, SHARED, SOURCE, TARGET
from nmt_cli.exchange.family import Config
from nmt_cli.exchange.repository import Repository
from nmt_cli.exchange.tensors import PublishedTensors, unstack
from nmt_cli.exchange.tokenizers import files
from nmt_cli.model.architecture import Architecture, Weights
from nmt_cli.subwords import Subwords
from nmt_cli.subwords.directions import Directions, Group
from nmt_cli.subwords.published import MODEL, Published

DEFAULTS: Config = {
    "activation_function": "relu",
    "scale_embedding": True,
    "tie_word_embeddings": True,
    "pad_token_id": 1,
    "decoder_start_token_id": 2,
    "eos_token_id": 2,
}
_SENTENCEPIECE, _VOCABULARY = "sentencepiece.bpe.model", "vocab.json"
# It matches __de__ and deu_Latn, and not the vocabularies' runs of underscores.
_TAG = re.compile(r"__([^\W\d_][\w-]*)__|([a-z]{3}_[A-Z][a-z]{3})")
_FAIRSEQ_IDS = {"<s>": 0, "<pad>": 1, "</s>": 2, "<unk>": 3}
# No file of M2M-100 gives the ids of its tags. They follow the vocabulary in these orders.
_LANGUAGES = {
    "m2m100": (
        "af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga gd gl "
        "gu ha he hi hr ht hu hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml "
        "mn mr ms my ne nl no ns oc or pa pl ps pt ro ru sd si sk sl so sq sr ss su sv sw ta th "
        "tl tn tr uk ur uz vi wo xh yi yo zh zu"
    ),
    "wmt21": "en ha is ja cs ru zh de",
}

their_names = bart_layout.their_names
check_config = bart_layout.check_config


def read_subwords(repository: Repository, config: Config) -> Subwords:
    if repository.tokenizer_config.get("legacy_behaviour"):
        raise repository.unsupported("its language tags after the text (legacy_behaviour)")
    model, ids = files.read_tokenizer(repository, _SENTENCEPIECE, _TAG)
    if not ids and repository.find(_VOCABULARY):
        ids = repository.json(_VOCABULARY)
        files.check_coverage(repository, _VOCABULARY, ids, _SENTENCEPIECE, model)
        tags = _m2m_tags(repository.tokenizer_config.get("language_codes", "m2m100"))
        ids |= {tag: len(ids) + index for index, tag in enumerate(tags)}
    elif not ids:  # fairseq's ids are sentencepiece's plus one, and NLLB's tags follow.
        ids = {piece: index + 1 for piece, index in files.ids_of(model).items()} | _FAIRSEQ_IDS
        tags = [token for token in files.special_tokens(repository) if _TAG.fullmatch(token)]
        ids |= {tag: len(ids) + index for index, tag in enumerate(tags)}
        ids |= files.added_tokens(repository, _TAG)
    subwords = files.published(repository, config, model, ids, _TAG)
    matches = [m for index in subwords.controls if (m := _TAG.fullmatch(subwords.pieces[index]))]
    if not matches:
        raise repository.unsupported("a tokenizer with no language tags")
    form = "__{}__" if matches[0][1] else "{}"
    codes = tuple(code for match in matches if (code := match[1 if matches[0][1] else 2]))
    group = Group(codes, codes, (form.format("{source}"),), (form.format("{target}"),))
    subwords.directions = Directions((group,))
    return subwords


def read_architecture(config: Config, tensors: PublishedTensors) -> Architecture:
    if not config["tie_word_embeddings"]:
        raise tensors.repository.unsupported("untied embeddings (tie_word_embeddings)")
    tensors.tie(TARGET, [SHARED, SOURCE, TARGET, OUTPUT])
    # Older files hold the table of sinusoids, which transformers computes anew.
    tensors.drop(*(name for name in tensors if name.endswith(".embed_positions.weights")))
    return Architecture(
        vocab_size=config["vocab_size"],
        **bart_layout.read_sizes(config),
        family="m2m_100",
        pre_norm=True,
        sinusoids="fairseq",
        position_offset=config["pad_token_id"] + 1,
    )


def export_config(shape: Architecture, positions: int) -> dict[str, Any]:
    return {
        "model_type": "m2m_100",
        "architectures": ["M2M100ForConditionalGeneration"],
        "vocab_size": shape.vocab_size,
        **bart_layout.export_sizes(shape, positions),
    }


def export_tensors(shape: Architecture, weights: Weights) -> Weights:
    theirs = unstack(shape, weights, their_names)
    theirs[SHARED] = theirs.pop(TARGET)
    return theirs


def write_tokenizer(folder: Path, subwords: Subwords) -> tuple[Config, list[str]]:
    assert isinstance(subwords, Published)
    (folder / _SENTENCEPIECE).write_bytes(subwords.files[MODEL])
    group = subwords.directions.groups[0]
    direction = subwords.directions.default or group.direction(group.sources[0], group.targets[0])
    tags = [*direction.source_prefix, *direction.target_prefix]
    pieces = [piece for piece in subwords.vocabulary.pieces if piece is not None]
    for name in _LANGUAGES:
        if pieces[-len(theirs := _m2m_tags(name)) :] == theirs:
            files.write_vocabulary(folder / _VOCABULARY, pieces[: -len(theirs)])
            config: dict[str, Any] = {"tokenizer_class": "M2M100Tokenizer", "language_codes": name}
            config |= {"extra_special_tokens": theirs}
            source, target = (tag.strip("_") for tag in tags)
            return config | {"src_lang": source, "tgt_lang": target}, subwords.pieces
    # This also serves an M2M-100 with added tokens, which M2M100Tokenizer could not number.
    files.write_tokenizer_json(folder, subwords)
    special = [subwords.pieces[i] for i in subwords.controls if _TAG.fullmatch(subwords.pieces[i])]
    return {
        "tokenizer_class": "NllbTokenizer",
        "additional_special_tokens": special,
        "mask_token": "<mask>" if "<mask>" in subwords.pieces else None,
        "src_lang": tags[0],
        "tgt_lang": tags[1],
    }, subwords.pieces


def _m2m_tags(name: str) -> list[str]:
    return [f"__{code}__" for code in _LANGUAGES[name].split()]
