"""The one model format: config.json, model.safetensors and the subword files."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from nmt_cli import storage
from nmt_cli.corpus.languages import Languages
from nmt_cli.errors import DamagedError, NmtError
from nmt_cli.model.architecture import Architecture
from nmt_cli.model.transformer import Transformer
from nmt_cli.subwords import Subwords, load_subwords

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
    model: Transformer
    subwords: Subwords


@dataclass(frozen=True)
class Lexicon:
    """What a sentence's vocabulary shortlist is drawn from."""

    common: Tensor  # The entries that every sentence gets, end-of-sentence first.
    translations: Tensor  # A row of further entries for each source token, filled with -1.

    def entries_for(self, source: Sequence[int]) -> Tensor:
        entries: Tensor = self.translations[list(source)].unique()
        return entries[entries >= 0].long()


def save(folder: Path, checkpoint: Checkpoint, facts: Mapping[str, Any]) -> None:
    """Write into `folder`, each file whole. `facts`, such as the step, travel with the weights."""
    for name, content in checkpoint.subwords.files.items():
        with storage.staged(folder / name) as path:
            path.write_bytes(content)
    save_config(folder, checkpoint.config)
    save_tensors(folder / WEIGHTS, checkpoint.model.state_dict(), facts)


def save_config(folder: Path, config: ModelConfig) -> None:
    with storage.staged(folder / CONFIG) as path:
        storage.write_manifest(path, FORMAT_VERSION, asdict(config))


def load_config(folder: Path, option: str = "--model") -> ModelConfig:
    if not (folder / CONFIG).is_file():
        raise DamagedError(
            f"{folder} is not a model folder: it has no {CONFIG}.",
            f"Run nmt train or nmt import first, or name the folder with {option}.",
        )
    with storage.reading(folder / CONFIG, _REMEDY):
        if "model_type" in json.loads((folder / CONFIG).read_bytes()):
            raise DamagedError(
                f"{folder} is a Hugging Face model.", "Convert it first, with nmt import."
            )
        fields = storage.read_manifest(folder / CONFIG, FORMAT_VERSION)
        return ModelConfig(
            architecture=Architecture(**fields["architecture"]),
            languages=Languages(*fields["languages"]),
            subwords=dict(fields["subwords"]),
            max_source_length=int(fields["max_source_length"]),
            training=dict(fields["training"]),
        )


def subwords_of(folder: Path, config: ModelConfig) -> Subwords:
    with storage.reading(folder, _REMEDY):
        return load_subwords(folder, config.subwords)


def empty_weights(shape: Architecture) -> dict[str, Tensor]:
    """The names and sizes of the weights, in tensors that take no memory."""
    with torch.device("meta"):
        return Transformer(shape).state_dict()


def load(folder: Path) -> Checkpoint:
    """The model comes on the CPU, in fp32 and evaluation mode."""
    config = load_config(folder)
    if not (folder / WEIGHTS).exists():
        raise DamagedError(
            f"{folder} has no {WEIGHTS}.", f"If it is training, it has not saved yet. {_REMEDY}"
        )
    subwords = subwords_of(folder, config)
    expected = empty_weights(config.architecture)
    model = Transformer.from_weights(config.architecture, load_tensors(folder / WEIGHTS, expected))
    return Checkpoint(config, model.float(), subwords)


def save_lexicon(folder: Path, config: ModelConfig, lexicon: Lexicon) -> None:
    save_tensors(folder / SHORTLIST, vars(lexicon), config.subwords)


def load_lexicon(folder: Path, config: ModelConfig) -> Lexicon:
    remedy = "Learn it with nmt shortlist, or translate with --no-shortlist."
    with storage.reading(folder / SHORTLIST, remedy), _open(folder / SHORTLIST) as file:
        if json.loads((file.metadata() or {})["facts"]) != config.subwords:
            raise ValueError("it is of another vocabulary")
        return Lexicon(file.get_tensor("common"), file.get_tensor("translations"))


def average(folders: Sequence[Path]) -> Checkpoint:
    """The mean of the models' weights, reading one model at a time."""
    first = load(folders[0])
    sums = first.model.state_dict()
    for folder in folders[1:]:
        if replace(load_config(folder), training=first.config.training) != first.config:
            raise NmtError(
                f"{folder} and {folders[0]} differ in shape or vocabulary. "
                "Average checkpoints of one run."
            )
        for name, tensor in load_tensors(folder / WEIGHTS, like=sums).items():
            sums[name] += tensor
    for tensor in sums.values():
        tensor /= len(folders)
    return first


def save_tensors(path: Path, tensors: Mapping[str, Tensor], facts: Mapping[str, Any]) -> None:
    with storage.staged(path) as aside:
        write_safetensors(aside, tensors, {"facts": json.dumps(facts)})


def write_safetensors(path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str]) -> None:
    path.touch()
    mode = path.stat().st_mode
    try:
        save_file(dict(tensors), path, metadata)
    except SafetensorError as error:  # Its name for a full disk.
        raise OSError(str(error)) from error
    path.chmod(mode)  # safetensors ignores the umask, and leaves the file to its owner alone.


def load_tensors(path: Path, like: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Read tensors that must have the names and shapes of `like`."""
    with storage.reading(path, _REMEDY), _open(path) as file:
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if {k: v.shape for k, v in tensors.items()} != {k: v.shape for k, v in like.items()}:
            raise ValueError(f"its tensors do not fit the architecture in {CONFIG}")
        return tensors


def load_facts(path: Path) -> dict[str, Any]:
    with storage.reading(path, _REMEDY), _open(path) as file:
        return dict(json.loads((file.metadata() or {}).get("facts", "{}")))


def _open(path: Path) -> Any:
    try:
        return safe_open(path, "pt")
    except SafetensorError as error:
        raise ValueError(str(error)) from error
