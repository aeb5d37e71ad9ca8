"""The one model format: config.json, model.safetensors and the subword files."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec
from numpy.typing import NDArray

from nmt_cli.errors import DamagedError, option
from nmt_cli.model.architecture import Architecture, Weights
from nmt_cli.store import manifest, migration, writer
from nmt_cli.store.tensor_file import TensorFile, write_safetensors
from nmt_cli.store.training_record import TrainingRecord
from nmt_cli.subwords import FILE_NAMES, Subwords, SubwordsRecord, load_subwords
from nmt_cli.text.languages import Languages

CONFIG = "config.json"
WEIGHTS = "model.safetensors"
ADJUSTMENT = "adjustment.safetensors"
SHORTLIST = "shortlist.safetensors"  # An older model may have one. It is ours, and is not read.
_MISFIT = f"its tensors do not fit the architecture in {CONFIG}"
_REMEDY = "Copy the model again, or use another, such as one in its checkpoints."


@dataclass(frozen=True)
class Penalties:
    """The options of the search that training can fit. The defaults give the plain search."""

    alpha: float = 1.0
    end_penalty: float = 0.0
    repetition_penalty: float = 0.0


@dataclass(frozen=True)
class ModelConfig:
    architecture: Architecture
    languages: Languages
    subwords: SubwordsRecord
    max_source_length: int  # Longer lines are translated in parts.
    training: TrainingRecord
    penalties: dict[str, Penalties] = field(default_factory=dict)  # The keys are directions.

    @property
    def label_smoothing(self) -> float:
        plan = self.training.plan
        return plan.recipe.label_smoothing if plan else self.architecture.traits.label_smoothing

    def to_json(self) -> dict[str, Any]:
        """In JSON, the plan's fields lie directly in `training`, which omits what is unset."""
        fields = asdict(self)
        training = {name: value for name, value in fields["training"].items() if value}
        return fields | {"training": training.pop("plan", {}) | training}


@dataclass(frozen=True)
class Checkpoint:
    config: ModelConfig
    weights: Weights
    subwords: Subwords
    # Training's loss added this to the logits, so true probabilities need it too. Translating
    # leaves it out, which favours rare tokens.
    adjustment: NDArray[Any] | None = None


def owns(path: Path) -> bool:
    """Tell whether `path` is one of the files of a model folder or a run."""
    names = (CONFIG, "metrics.jsonl", *FILE_NAMES)
    named_so = path.name in names or path.suffix == ".safetensors"
    return named_so and manifest.has_keys(path.parent / CONFIG, "architecture")


def save(folder: Path, checkpoint: Checkpoint, facts: Mapping[str, Any]) -> None:
    """Write each file atomically. `facts`, such as the step, are stored with the weights."""
    for name, content in checkpoint.subwords.files.items():
        with writer.staged(folder / name) as path:
            path.write_bytes(content)
    save_config(folder, checkpoint.config)
    save_adjustment(folder, checkpoint.adjustment)
    save_tensors(folder / WEIGHTS, checkpoint.weights, facts)


def save_adjustment(folder: Path, adjustment: NDArray[Any] | None) -> None:
    if adjustment is None:
        (folder / ADJUSTMENT).unlink(missing_ok=True)
    else:
        save_tensors(folder / ADJUSTMENT, {"adjustment": adjustment}, {})


def _load_adjustment(folder: Path, vocab_size: int) -> NDArray[Any] | None:
    if not (folder / ADJUSTMENT).exists():
        return None
    return load_tensors(folder / ADJUSTMENT, {"adjustment": (vocab_size,)})["adjustment"]


def save_config(folder: Path, config: ModelConfig) -> None:
    with writer.staged(folder / CONFIG) as path:
        manifest.write_json(path, {"format_version": migration.MODEL_VERSION, **config.to_json()})


def load_config(folder: Path, option_name: str = "model") -> ModelConfig:
    if not (folder / CONFIG).is_file():
        raise DamagedError(
            f"{folder} is not a model folder: it has no {CONFIG}.",
            f"Run nmt train or nmt import first, or name the folder with {option(option_name)}.",
        )
    with manifest.reading(folder / CONFIG, _REMEDY):
        fields = manifest.parse((folder / CONFIG).read_bytes())
        if "model_type" in fields:
            raise DamagedError(
                f"{folder} is a Hugging Face model.", "Convert it first, with nmt import."
            )
        manifest.check_version(folder / CONFIG, fields, migration.MODEL_VERSION)
        migration.upgrade_config(fields)
        fields["architecture"] = Architecture(**fields["architecture"])  # It refuses unknown keys.
        if "recipe" in fields["training"]:
            fields["training"] = fields["training"] | {"plan": fields["training"]}
        return msgspec.convert(fields, ModelConfig)


def subwords_of(folder: Path, config: ModelConfig) -> Subwords:
    with manifest.reading(folder, _REMEDY):
        return load_subwords(folder, config.subwords)


def load(folder: Path) -> Checkpoint:
    """Read the whole model into memory, in the number types that were stored."""
    with open_lazily(folder) as model:
        return replace(model, weights=dict(model.weights))


@contextmanager
def open_lazily(folder: Path) -> Iterator[Checkpoint]:
    """Open the model. Until the block ends, each lookup of a weight reads it from the file."""
    config = load_config(folder)
    if not (folder / WEIGHTS).exists():
        raise DamagedError(
            f"{folder} has no {WEIGHTS}.", f"If it is training, it has not saved yet. {_REMEDY}"
        )
    subwords = subwords_of(folder, config)
    adjustment = _load_adjustment(folder, config.architecture.vocab_size)
    with TensorFile(folder / WEIGHTS, _REMEDY) as weights:
        with manifest.reading(weights.path, _REMEDY):
            if weights.shapes != config.architecture.shapes():
                raise ValueError(_MISFIT)
            if not weights.checksums:
                migration.check_weights_without_checksums(weights)
        yield Checkpoint(config, weights, subwords, adjustment)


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
