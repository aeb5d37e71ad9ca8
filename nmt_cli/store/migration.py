"""Turn what earlier format versions stored into what today's store, without writing anything."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nmt_cli.store.tensor_file import TensorFile

MODEL_VERSION, DATA_VERSION = 5, 4

_BLOCK_TOKENS = 1 << 20


def upgrade_config(fields: dict[str, Any]) -> None:
    """Bring the content of a model's config.json up to date, in place."""
    if fields["format_version"] >= 5:
        return
    fields["architecture"]["family"] = _family(dict(fields["architecture"]))
    if "recipe" in (training := fields["training"]):
        # Other settings that came later default to the paper's, which is how those runs trained.
        training["recipe"] = {"metric": "bleu"} | training["recipe"]
        if rate := training["recipe"].pop("subword_dropout", 0):
            training["retired"] = {"subword_dropout": rate}


def upgrade_data(fields: dict[str, Any]) -> None:
    """Bring the content of a data.json up to date, in place."""
    if fields["format_version"] < 3:
        fields["xxh3"] = {}
    if fields["format_version"] < 4:  # Each split had one direction, and no synthetic pairs.
        fields["sections"] = {
            split: [{"languages": fields["languages"], "pairs": pairs}] if pairs else []
            for split, pairs in dict(fields["pairs"]).items()
        }


def upgrade_run_state(fields: dict[str, Any]) -> None:
    """Before version 5, an empty object stood for a validation that had not been made."""
    fields.update({key: fields[key] or None for key in ("latest", "best")})


def check_weights_without_checksums(weights: TensorFile) -> None:
    """Look for the zeros that a copy leaves if it reserves its space and then breaks off."""
    tail = np.fromfile(weights.path, np.uint8, offset=weights.path.stat().st_size * 99 // 100)
    scales = (weights[name] for name in weights if name.endswith("norm.weight"))
    if not tail.any() or not all(scale.any() for scale in scales):
        raise ValueError("part of it is zeros")


def check_tokens_without_checksums(side: str, tokens: NDArray[Any], lengths: NDArray[Any]) -> None:
    """Require that every sentence ends with the same token, and has it nowhere else."""
    ends, eos = np.cumsum(lengths, dtype=np.int64), tokens[-1]
    blocks = np.array_split(tokens, 1 + len(tokens) // _BLOCK_TOKENS)
    count = sum(np.count_nonzero(block == eos) for block in blocks)
    counts_agree = ends[-1] == len(tokens) and count == len(lengths)
    if not (counts_agree and lengths.all() and (tokens[ends - 1] == eos).all()):
        raise ValueError(f"train.{side}.tokens and train.{side}.lengths do not agree")


def _family(shape: dict[str, Any]) -> str:
    """Tell the family from the shape, since versions 1 to 4 did not name it."""
    if shape.get("relative_buckets"):
        return "t5"
    if shape.get("pre_norm"):
        return "m2m_100"
    return "marian" if shape.get("sinusoids") == "halves" else "nmt"
