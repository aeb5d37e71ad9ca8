"""The weights of a Hugging Face model as numpy arrays, read one at a time."""

import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from nmt_cli.errors import DamagedError
from nmt_cli.exchange.repository import REMEDY, WEIGHT_FILES, Repository
from nmt_cli.model.architecture import Architecture, Weights
from nmt_cli.model.packages import require
from nmt_cli.reporting import Reporter
from nmt_cli.store.tensor_file import TensorFile

DTYPES = {"fp32": np.float32, "fp16": np.float16, "bf16": ml_dtypes.bfloat16}

Array = NDArray[Any]
Names = Callable[[str, Architecture], list[str]]  # It is a family's `their_names`.


class PublishedTensors:
    """A safetensors file is read a tensor at a time. A pickle can only be read whole."""

    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self._places: dict[str, tuple[Weights, str]] = {}  # Each is a file, and the name in it.
        for name in _weight_files(repository):
            path = repository.path(name)
            with repository.reading(name):
                file = TensorFile(path, REMEDY) if name.endswith(".safetensors") else _pickle(path)
            self._places |= {key: (file, key) for key in file}

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._places))

    def __contains__(self, name: str) -> bool:
        return name in self._places

    def read(self, name: str) -> Array:
        file, key = self._places[name]
        array = file[key]
        if array.dtype == np.float64:
            return array.astype(np.float32)
        if array.dtype not in DTYPES.values():
            raise self.repository.unsupported(f"quantised weights ({name} is {array.dtype})")
        return array

    def take(self, name: str) -> Array:
        array = self.read(name)
        self.drop(name)
        return array

    def drop(self, *names: str) -> None:
        for name in names:
            self._places.pop(name, None)

    def alias(self, name: str, original: str) -> None:
        self._places.setdefault(name, self._places[original])

    def tie(self, name: str, copies: Sequence[str]) -> None:
        """Keep the first of `copies` that exists, as `name`. A file may hold any of them."""
        found = [self._places.pop(copy) for copy in copies if copy in self._places]
        if found:
            self._places[name] = found[0]

    def differ(self, one: str, other: str) -> bool:
        if one not in self or other not in self:
            return False
        return not np.array_equal(self.read(one), self.read(other))


class ConvertedWeights(Mapping[str, Array]):
    """Our weights, each made from a family's tensors when it is looked up. Look each up once."""

    def __init__(
        self, tensors: PublishedTensors, shape: Architecture, their_names: Names, reporter: Reporter
    ) -> None:
        self._tensors, self._reporter, self._done = tensors, reporter, 0
        self._sizes = shape.shapes()
        self._names = {ours: their_names(ours, shape) for ours in self._sizes}
        needed = {name for names in self._names.values() for name in names}
        if unused := set(tensors) - needed:  # Leaving one out would change the model.
            raise tensors.repository.unsupported(f"the tensor {min(unused)}")
        if missing := needed - set(tensors):
            raise DamagedError(f"{tensors.repository.source} lacks {min(missing)}.", REMEDY)

    def __iter__(self) -> Iterator[str]:
        return iter(self._sizes)

    def __len__(self) -> int:
        return len(self._sizes)

    def __getitem__(self, ours: str) -> Array:
        size, names = self._sizes[ours], self._names[ours]
        parts = [self._tensors.take(name) for name in names]
        rows = (1, size[0]) if ours == "output_bias" else (size[0] // len(parts),)
        with self._tensors.repository.reading(""):
            if any(part.shape != (*rows, *size[1:]) for part in parts):
                raise ValueError(f"{names[0]} has another size than config.json says")
        self._done += 1
        self._reporter.progress("Converting", self._done, len(self), "tensors")
        return (np.concatenate(parts) if len(parts) > 1 else parts[0]).reshape(size)


def unstack(shape: Architecture, weights: Weights, their_names: Names) -> dict[str, Array]:
    """Return our weights under a family's names."""
    theirs: dict[str, Array] = {}
    for ours, array in weights.items():
        names = their_names(ours, shape)
        theirs |= zip(names, np.split(array, len(names)), strict=True)
    return theirs


def _weight_files(repository: Repository) -> list[str]:
    for name in WEIGHT_FILES:
        if repository.find(name):
            return [name]
        if repository.find(index := f"{name}.index.json"):
            with repository.reading(index):
                return sorted({Path(s).name for s in repository.json(index)["weight_map"].values()})
    raise DamagedError(f"{repository.source} has no {' or '.join(WEIGHT_FILES)}.", REMEDY)


def _pickle(path: Path) -> Weights:
    require("torch", f"Reading {path.name}")
    import torch

    def read(tensor: torch.Tensor) -> Array:
        if tensor.dtype == torch.bfloat16:  # torch cannot hand this type to numpy.
            bits = tensor.detach().view(torch.int16).numpy()
            return np.asarray(bits.view(ml_dtypes.bfloat16))
        return tensor.detach().numpy()

    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
        return {k: read(v) for k, v in content.items() if isinstance(v, torch.Tensor)}
    except UnpicklingError as error:  # torch's own message advises loading it unsafely.
        raise ValueError("it is not a file of tensors alone, so it is not safe to load") from error
    except (RuntimeError, OSError, AttributeError, IndexError, struct.error) as error:
        raise ValueError("it is not a whole file of weights") from error
