"""The one model format: config.json, model.safetensors and the subword files."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from nmt_cli.errors import DamagedError, option
from nmt_cli.model.architecture import Architecture, Weights
from nmt_cli.store import manifest, writer
from nmt_cli.store.tensor_file import TensorFile, write_safetensors
from nmt_cli.subwords import FILE_NAMES, Subwords, load_subwords
from nmt_cli.text.languages import Languages

FORMAT_VERSION = 4
CONFIG = "config.json"
WEIGHTS = "model.safetensors"
SHORTLIST = "shortlist.safetensors"
_MISFIT = f"its tensors do not fit the architecture in {CONFIG}"
_REMEDY = "Copy the model again, or use another, such as one in its checkpoints."


@dataclass(frozen=True)
class Penalties:
    """Options of the search. The defaults are the plain one's."""

    alpha: float = 1.0
    end_penalty: float = 0.0
    repetition_penalty: float = 0.0


@dataclass(frozen=True)
class ModelConfig:
    architecture: Architecture
    languages: Languages
    subwords: dict[str, Any]
    max_source_length: int  # Longer lines are translated in parts.
    training: dict[str, Any]
    penalties: dict[str, Penalties] = field(default_factory=dict)  # Fitted, by direction.

    @property
    def label_smoothing(self) -> float:
        published = 0.0 if self.architecture.relative_buckets else 0.1  # T5 was trained with none.
        return float(self.training.get("recipe", {}).get("label_smoothing", published))


@dataclass(frozen=True)
class Checkpoint:
    config: ModelConfig
    weights: Weights
    subwords: Subwords


@dataclass(frozen=True)
class OpenCheckpoint(Checkpoint):
    weights: TensorFile


def owns(path: Path) -> bool:
    """Whether `path` is one of the files of a model folder or a run."""
    names = (CONFIG, "metrics.jsonl", *FILE_NAMES)
    named_so = path.name in names or path.suffix == ".safetensors"
    return named_so and manifest.has_keys(path.parent / CONFIG, "architecture")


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


def load_config(folder: Path, option_name: str = "model") -> ModelConfig:
    if not (folder / CONFIG).is_file():
        raise DamagedError(
            f"{folder} is not a model folder: it has no {CONFIG}.",
            f"Run nmt train or nmt import first, or name the folder with {option(option_name)}.",
        )
    with manifest.reading(folder / CONFIG, _REMEDY):
        if "model_type" in manifest.parse((folder / CONFIG).read_bytes()):
            raise DamagedError(
                f"{folder} is a Hugging Face model.", "Convert it first, with nmt import."
            )
        fields = manifest.read(folder / CONFIG, FORMAT_VERSION)
        return ModelConfig(
            architecture=Architecture(**fields["architecture"]),
            languages=Languages(*fields["languages"]),
            subwords={**fields["subwords"], "size": int(fields["subwords"]["size"])},
            max_source_length=int(fields["max_source_length"]),
            training=dict(fields["training"]),
            penalties=msgspec.convert(fields.get("penalties", {}), dict[str, Penalties]),
        )


def subwords_of(folder: Path, config: ModelConfig) -> Subwords:
    with manifest.reading(folder, _REMEDY):
        return load_subwords(folder, config.subwords)


def load(folder: Path) -> Checkpoint:
    """The whole model, in memory of its own and in the number types that were stored."""
    with open_lazily(folder) as model:
        return Checkpoint(model.config, dict(model.weights), model.subwords)


@contextmanager
def open_lazily(folder: Path) -> Iterator[OpenCheckpoint]:
    """The model, with weights that are read at each lookup until the block ends."""
    config = load_config(folder)
    if not (folder / WEIGHTS).exists():
        raise DamagedError(
            f"{folder} has no {WEIGHTS}.", f"If it is training, it has not saved yet. {_REMEDY}"
        )
    subwords = subwords_of(folder, config)
    with TensorFile(folder / WEIGHTS, _REMEDY) as weights:
        with manifest.reading(weights.path, _REMEDY):
            _check_weights(weights, config.architecture)
        yield OpenCheckpoint(config, weights, subwords)


def _check_weights(weights: TensorFile, architecture: Architecture) -> None:
    if weights.shapes != architecture.shapes():
        raise ValueError(_MISFIT)
    if not weights.checksums:  # Versions 1 and 2. No working model has a norm that scales by 0.
        scales = (weights[name] for name in weights if name.endswith("norm.weight"))
        if weights.ends_in_zeros() or not all(scale.any() for scale in scales):
            raise ValueError("part of it is zeros")


def weights_checksum(model: Path) -> str:
    weights = model / WEIGHTS
    with manifest.reading(weights, "Name another model."), weights.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def save_tensors(path: Path, tensors: Weights, facts: Mapping[str, Any]) -> None:
    with writer.staged(path) as aside:
        write_safetensors(aside, tensors, {"facts": json.dumps(facts)})


def load_tensors(path: Path, shapes: Mapping[str, tuple[int, ...]] | None = None) -> Weights:
    """With `shapes`, the file must hold tensors of exactly those names and sizes."""
    with TensorFile(path, _REMEDY) as file, manifest.reading(path, _REMEDY):
        if shapes and file.shapes != shapes:
            raise ValueError(_MISFIT)
        return dict(file)


def load_facts(path: Path) -> dict[str, Any]:
    with TensorFile(path, _REMEDY) as file, manifest.reading(path, _REMEDY):
        return manifest.parse(file.metadata.get("facts", "{}"))
