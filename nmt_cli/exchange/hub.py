"""Models named hf:ID, which are imported once into the user's cache."""

import os
from pathlib import Path

from nmt_cli.errors import NmtError
from nmt_cli.exchange.repository import HUB_ID
from nmt_cli.reporting import Reporter
from nmt_cli.store.cache import cache_folder
from nmt_cli.store.identity import HUB_PREFIX
from nmt_cli.store.migration import MODEL_VERSION


def locate(model: str | os.PathLike[str], reporter: Reporter) -> Path:
    """Return the folder of a model that is named by its path, or as hf:ID."""
    if not (name := Path(model).as_posix()).startswith(HUB_PREFIX):
        return Path(model)
    if not HUB_ID.fullmatch(hub_id := name.removeprefix(HUB_PREFIX)):
        raise NmtError(f"{name} is not a hub id such as hf:google-t5/t5-small.")
    stem = cache_folder() / "models" / hub_id.replace("/", "--")  # No hub id holds two hyphens.
    # An older nmt that shares the cache would refuse our import, so the name has its version.
    folders = [Path(f"{stem}@{version}") for version in range(MODEL_VERSION, 4, -1)]
    for folder in [*folders, stem]:
        if folder.is_dir():  # It appears by a rename, once it is whole.
            return folder
    _import_once(name, folders[0], reporter)
    return folders[0]


def _import_once(name: str, folder: Path, reporter: Reporter) -> None:
    from nmt_cli.exchange.importing import import_model
    from nmt_cli.store import writer

    with writer.writing(folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with writer.locked(folder.with_name(f".{folder.name}.lock")):
            if folder.is_dir():  # Another process has imported it meanwhile.
                return
            import_model(name, folder, None, reporter)
    reporter.note(f"Stored it in {folder}.")
