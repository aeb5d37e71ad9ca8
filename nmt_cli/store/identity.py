"""Telling one model from another, without loading it."""

import os
from collections.abc import Sequence
from pathlib import Path

from nmt_cli.text.languages import AUTO

HUB_PREFIX = "hf:"


def is_auto(model: str | os.PathLike[str]) -> bool:
    """Tell whether this asks for a published model. A model folder named auto is that model."""
    return os.fspath(model) == AUTO and not Path(model, "config.json").exists()


def identify(models: Sequence[str | os.PathLike[str]]) -> str | None:
    """Return a hub model's name, or a digest of a folder's weights. A missing folder gives None."""
    names = [Path(model).as_posix() for model in models]
    identities = [
        name if name.startswith(HUB_PREFIX) or is_auto(name) else _digest(Path(name))
        for name in names
    ]
    return " ".join(identities) if all(identities) else None


def _digest(folder: Path) -> str:
    from nmt_cli.store.checkpoint import WEIGHTS  # A hub model's name needs no slow import.
    from nmt_cli.store.tensor_file import TensorFile

    if not (folder / WEIGHTS).is_file():
        return ""
    with TensorFile(folder / WEIGHTS, "Copy the model again.") as file:
        return file.fingerprint[:16]
