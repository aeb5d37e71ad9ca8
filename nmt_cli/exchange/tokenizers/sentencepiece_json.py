"""A sentencepiece model as a tokenizer.json, and back."""

import base64
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from nmt_cli.errors import NmtError
from nmt_cli.exchange.tokenizers.lossless import added_token, appending, replacing
from nmt_cli.subwords import model_proto
from nmt_cli.subwords.base import RESERVED, SPACE
from nmt_cli.subwords.published import MODEL, Published

Json = Mapping[str, Any]

_BYTES = frozenset(RESERVED[-256:])
_METASPACE = {"type": "Metaspace", "replacement": SPACE, "prepend_scheme": "always"}


def ids_of(content: Json) -> dict[str, int]:
    vocabulary = content["model"]["vocab"]
    if isinstance(vocabulary, dict):
        return vocabulary
    return {piece: index for index, (piece, _) in enumerate(vocabulary)}


def to_sentencepiece(content: Json, unsupported: Callable[[str], NmtError]) -> bytes:
    """Rebuild the sentencepiece model that a tokenizer.json was made from."""
    model, proto = content["model"], model_proto.parse()
    steps = [*_steps(content.get("normalizer")), *_steps(content.get("pre_tokenizer"))]
    for step in steps:
        if step["type"] == "Precompiled":
            charsmap = base64.b64decode(step["precompiled_charsmap"])
            proto.normalizer_spec.precompiled_charsmap = charsmap
        elif not _only_handles_spaces(step):
            raise unsupported(f"a tokenizer.json with the step {step['type']}")
    if not any(step["type"] == "Metaspace" for step in steps):
        raise unsupported("a tokenizer.json with no Metaspace step")

    kind = model.get("type", "Unigram")
    if kind == "Unigram":
        scores, unk = dict(model["vocab"]), model["vocab"][model["unk_id"]][0]
    elif kind == "BPE":
        # sentencepiece makes the best-scoring piece first, as tokenizers does the earliest merge.
        merged = [m.replace(" ", "") if isinstance(m, str) else "".join(m) for m in model["merges"]]
        ranked = dict.fromkeys([*merged, *(p for p in model["vocab"] if len(p) == 1)])
        scores, unk = {piece: -rank for rank, piece in enumerate(ranked)}, model["unk_token"]
        proto.trainer_spec.model_type = proto.trainer_spec.BPE
    else:
        raise unsupported(f"a tokenizer.json with a {kind} model")

    types = proto.SentencePiece
    special = {token["content"] for token in content.get("added_tokens", [])}
    proto.trainer_spec.byte_fallback = fallback = bool(model.get("byte_fallback"))
    proto.pieces.add(piece=unk, type=types.UNKNOWN)
    for piece in sorted(_BYTES) if fallback else ():
        proto.pieces.add(piece=piece, type=types.BYTE)
    for piece, score in scores.items():
        if piece != unk and piece not in _BYTES:
            piece_type = types.CONTROL if piece in special else types.NORMAL
            proto.pieces.add(piece=piece, score=score, type=piece_type)
    return bytes(proto.SerializeToString())


def from_sentencepiece(subwords: Published) -> dict[str, Any]:
    proto, names = model_proto.parse(subwords.files[MODEL]), subwords.pieces
    scores = {piece.piece: piece.score for piece in proto.pieces}
    ids = {name: index for index, name in enumerate(names)}
    model: dict[str, Any] = {"byte_fallback": proto.trainer_spec.byte_fallback}
    if proto.trainer_spec.model_type == proto.trainer_spec.BPE:
        known = scores.keys() & ids.keys()
        merges = [
            (piece[:cut], piece[cut:])
            for piece in sorted(known, key=lambda piece: (-scores[piece], ids[piece]))
            for cut in range(1, len(piece))
            if piece[:cut] in known and piece[cut:] in known
        ]
        model |= {"type": "BPE", "vocab": ids, "merges": merges}
        model |= {"unk_token": names[subwords.unk], "fuse_unk": True}
    else:
        vocabulary = [(name, scores.get(name, 0.0)) for name in names]
        model |= {"type": "Unigram", "vocab": vocabulary, "unk_id": subwords.unk}

    normalizers = replacing([(r"\A\s+|\s+\z", ""), (r"\s+", " ")])
    if charsmap := proto.normalizer_spec.precompiled_charsmap:
        encoded = base64.b64encode(charsmap).decode()
        normalizers.insert(0, {"type": "Precompiled", "precompiled_charsmap": encoded})
    special = sorted({subwords.pad, subwords.unk, subwords.eos, *subwords.controls})
    decoders = [*replacing([(SPACE, " ")]), {"type": "ByteFallback"}, {"type": "Fuse"}]
    return {
        "version": "1.0",
        "added_tokens": [added_token(names[index], index, special=True) for index in special],
        "normalizer": {"type": "Sequence", "normalizers": normalizers},
        "pre_tokenizer": _METASPACE,
        "model": model,
        "post_processor": appending(names[subwords.eos], subwords.eos),
        "decoder": {"type": "Sequence", "decoders": [*decoders, *replacing([(r"\A ", "")])]},
    }


def _steps(step: Json | None) -> Iterator[Json]:
    if step and step["type"] == "Sequence":
        for inner in step.get("normalizers") or step.get("pretokenizers") or []:
            yield from _steps(inner)
    elif step:
        yield step


def _only_handles_spaces(step: Json) -> bool:
    """Tell whether the step only does to spaces what sentencepiece does by itself."""
    if step["type"] == "Replace":
        return step["pattern"].get("Regex") in (" {2,}", r"\s+", r"\A\s+|\s+\z")
    if step["type"] == "Metaspace":
        return step.get("prepend_scheme") != "never" and bool(step.get("add_prefix_space", True))
    return step["type"] in ("Strip", "WhitespaceSplit")
