"""The files of a Hugging Face model, in a folder or on the hub."""

import json
import re
import struct
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from nmt_cli.errors import DamagedError, NmtError
from nmt_cli.store import manifest

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
_REMEDY = "Download the whole model again; in a git clone, with git lfs pull."


class Repository:
    def __init__(self, source: str) -> None:
        self.source = source
        self.folder = Path(source) if Path(source).is_dir() else None
        if not self.folder and (Path(source).exists() or not _HUB_ID.fullmatch(source)):
            raise NmtError(
                f"{source} is neither a folder nor a hub id such as Helsinki-NLP/opus-mt-en-de."
            )
        self.name = self.folder.resolve().name if self.folder else source

    def find(self, name: str) -> Path | None:
        if self.folder:
            return self.folder / name if (self.folder / name).is_file() else None
        return _download(self.source, name)

    def path(self, name: str) -> Path:
        if not (path := self.find(name)):
            raise DamagedError(f"{self.source} has no {name}.", _REMEDY)
        return path

    def reading(self, name: str) -> AbstractContextManager[None]:
        return manifest.reading(Path(self.source, name), _REMEDY)

    def json(self, name: str) -> dict[str, Any]:
        with self.reading(name):
            return dict(json.loads(self.path(name).read_bytes()))

    def tensors(self) -> dict[str, Tensor]:
        for name in _WEIGHTS:
            if self.find(name):
                return self._load(name)
            if self.find(index := f"{name}.index.json"):
                with self.reading(index):
                    shards = sorted({Path(s).name for s in self.json(index)["weight_map"].values()})
                return {key: value for shard in shards for key, value in self._load(shard).items()}
        raise DamagedError(f"{self.source} has no {' or '.join(_WEIGHTS)}.", _REMEDY)

    def _load(self, name: str) -> dict[str, Tensor]:
        path = self.path(name)
        with self.reading(name), _as_value_errors():
            if name.endswith(".safetensors"):
                return load_file(path)
            tensors = torch.load(path, map_location="cpu", weights_only=True)
            return {key: value for key, value in tensors.items() if isinstance(value, Tensor)}


@contextmanager
def _as_value_errors() -> Iterator[None]:
    try:
        yield
    except UnpicklingError as error:  # torch's own message advises loading it unsafely.
        raise ValueError("it is not a file of tensors alone, so it is not safe to load") from error
    except (
        SafetensorError,
        RuntimeError,
        OSError,
        AttributeError,
        IndexError,
        struct.error,
    ) as error:
        raise ValueError("it is not a whole file of weights") from error


def _download(repository: str, name: str) -> Path | None:
    """Into the hub library's own cache, where an interrupted download goes on."""
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    try:
        return Path(hf_hub_download(repository, name))
    except errors.RemoteEntryNotFoundError:
        return None
    except errors.RepositoryNotFoundError as error:
        raise NmtError(
            f"{repository} is not a folder here, and the hub has no such model that is open to "
            "you. Check the name, or log in with: hf auth login"
        ) from error
    except Exception as error:  # It passes on those of its HTTP library, which changes.
        if not isinstance(try_to_load_from_cache(repository, name), str | None):
            return None  # Offline, and the cache knows that there is no such file.
        cause = str(error.__cause__ or error).strip().split("\n")[0]
        raise NmtError(
            f"Cannot get {name} of {repository} from the hub ({cause}). Check the connection, "
            "or download the model elsewhere and name its folder."
        ) from error
