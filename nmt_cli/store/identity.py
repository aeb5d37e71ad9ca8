"""Telling one model from another, without loading it."""

import os
from collections.abc import Sequence
from pathlib import Path

HUB_PREFIX = "hf:"


def identify(models: Sequence[str | os.PathLike[str]]) -> str | None:
    """Return a hub model's name, or a digest of a folder's weights. A missing folder gives None."""
    names = [Path(model).as_posix() for model in models]
    identities = [name if name.startswith(HUB_PREFIX) else _digest(Path(name)) for name in names]
    return " ".join(identities) if all(identities) else None


def _digest(folder: Path) -> str:
    from nmt_cli.store.checkpoint import WEIGHTS  # A hub model's name needs no slow import.
    from nmt_cli.store.tensor_file import TensorFile

    if not (folder / WEIGHTS).is_file():
        return ""
    with TensorFile(folder / WEIGHTS, "Copy the model again.") as file:
        return file.fingerprint[:16]
