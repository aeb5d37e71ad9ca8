"""The one model format: config.json, model.safetensors and the subword files."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  Importing it gives numpy its bfloat16.
import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from nmt_cli.errors import DamagedError, NmtError
from nmt_cli.model.architecture import Architecture, Weights
from nmt_cli.store import manifest, writer
from nmt_cli.subwords import FILE_NAMES, Subwords, load_subwords
from nmt_cli.text.languages import Languages

FORMAT_VERSION = 2
CONFIG = "config.json"
WEIGHTS = "model.safetensors"
SHORTLIST = "shortlist.safetensors"
_REMEDY = "Copy the model again, or name another with --model, such as one in its checkpoints."


@dataclass(frozen=True)
class ModelConfig:
    architecture: Architecture
    languages: Languages
    subwords: dict[str, Any]
    max_source_length: int  # Longer lines are translated in parts.
    training: dict[str, Any]


@dataclass(frozen=True)
class Checkpoint:
    config: ModelConfig
    weights: Weights
    subwords: Subwords


def is_model_folder(folder: Path) -> bool:
    return manifest.has_keys(folder / CONFIG, "architecture")


def owns(path: Path) -> bool:
    """Whether `path` is one of the files of a model folder or a run."""
    names = (CONFIG, "metrics.jsonl", *FILE_NAMES)
    return (path.name in names or path.suffix == ".safetensors") and is_model_folder(path.parent)


def save(folder: Path, checkpoint: Checkpoint, facts: Mapping[str, Any]) -> None:
    """Write into `folder`, each file whole. `facts`, such as the step, travel with the weights."""
    for name, content in checkpoint.subwords.files.items():
        with writer.staged(folder / name) as path:
            path.write_bytes(content)
    save_config(folder, checkpoint.config)
    save_tensors(folder / WEIGHTS, checkpoint.weights, facts)


def save_config(folder: Path, config: ModelConfig) -> None:
    with writer.staged(folder / CONFIG) as path:
        manifest.write(path, FORMAT_VERSION, asdict(config))


def load_config(folder: Path, option: str = "--model") -> ModelConfig:
    if not (folder / CONFIG).is_file():
        raise DamagedError(
            f"{folder} is not a model folder: it has no {CONFIG}.",
            f"Run nmt train or nmt import first, or name the folder with {option}.",
        )
    with manifest.reading(folder / CONFIG, _REMEDY):
        if "model_type" in json.loads((folder / CONFIG).read_bytes()):
            raise DamagedError(
                f"{folder} is a Hugging Face model.", "Convert it first, with nmt import."
            )
        fields = manifest.read(folder / CONFIG, FORMAT_VERSION)
        return ModelConfig(
            architecture=Architecture(**fields["architecture"]),
            languages=Languages(*fields["languages"]),
            subwords=dict(fields["subwords"]),
            max_source_length=int(fields["max_source_length"]),
            training=dict(fields["training"]),
        )


def subwords_of(folder: Path, config: ModelConfig) -> Subwords:
    with manifest.reading(folder, _REMEDY):
        return load_subwords(folder, config.subwords)


def load(folder: Path) -> Checkpoint:
    config = load_config(folder)
    if not (folder / WEIGHTS).exists():
        raise DamagedError(
            f"{folder} has no {WEIGHTS}.", f"If it is training, it has not saved yet. {_REMEDY}"
        )
    subwords = subwords_of(folder, config)
    return Checkpoint(
        config, load_tensors(folder / WEIGHTS, config.architecture.shapes()), subwords
    )


def average(folders: Sequence[Path]) -> Checkpoint:
    """The mean of the models' weights, reading one model at a time."""
    first = load(folders[0])
    sums = {name: array.astype(np.float32) for name, array in first.weights.items()}
    for folder in folders[1:]:
        other = load(folder)
        if replace(other.config, training=first.config.training) != first.config:
            raise NmtError(
                f"{folder} and {folders[0]} differ in shape or vocabulary. "
                "Average checkpoints of one run."
            )
        for name, array in other.weights.items():
            sums[name] += array
    for array in sums.values():
        array /= len(folders)
    return replace(first, weights=sums)


def save_tensors(path: Path, tensors: Weights, facts: Mapping[str, Any]) -> None:
    with writer.staged(path) as aside:
        write_safetensors(aside, tensors, {"facts": json.dumps(facts)})


def write_safetensors(path: Path, tensors: Weights, metadata: dict[str, str]) -> None:
    path.touch()
    mode = path.stat().st_mode
    try:
        save_file({name: np.asarray(a, order="C") for name, a in tensors.items()}, path, metadata)
    except SafetensorError as error:  # Its name for a full disk.
        raise OSError(str(error)) from error
    path.chmod(mode)  # safetensors ignores the umask, and leaves the file to its owner alone.


def load_tensors(path: Path, shapes: Mapping[str, tuple[int, ...]] | None = None) -> Weights:
    """With `shapes`, the file must hold tensors of exactly those names and sizes."""
    with manifest.reading(path, _REMEDY), _open(path) as file:
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if shapes and {name: tensor.shape for name, tensor in tensors.items()} != shapes:
            raise ValueError(f"its tensors do not fit the architecture in {CONFIG}")
        return tensors


def load_facts(path: Path) -> dict[str, Any]:
    with manifest.reading(path, _REMEDY), _open(path) as file:
        return dict(json.loads((file.metadata() or {}).get("facts", "{}")))


def _open(path: Path) -> Any:
    try:
        return safe_open(path, "np")
    except SafetensorError as error:
        raise ValueError(str(error)) from error
