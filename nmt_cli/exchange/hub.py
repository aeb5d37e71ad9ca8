"""Models named hf:ID, which are imported once into the user's cache."""

import os
from pathlib import Path

from nmt_cli.errors import NmtError
from nmt_cli.exchange.repository import HUB_ID, HUB_PREFIX
from nmt_cli.reporting import Reporter
from nmt_cli.store.cache import cache_folder


def locate(model: str | os.PathLike[str], reporter: Reporter) -> Path:
    """The folder of a model that is named by its path, or as hf:ID."""
    if not (name := Path(model).as_posix()).startswith(HUB_PREFIX):
        return Path(model)
    if not HUB_ID.fullmatch(hub_id := name.removeprefix(HUB_PREFIX)):
        raise NmtError(f"{name} is not a hub id such as hf:google-t5/t5-small.")
    folder = cache_folder() / "models" / hub_id.replace("/", "--")  # No hub id holds two hyphens.
    if not folder.is_dir():  # It appears by a rename, once it is whole.
        _import_once(name, folder, reporter)
    return folder


def _import_once(name: str, folder: Path, reporter: Reporter) -> None:
    from filelock import FileLock

    from nmt_cli.exchange.importing import import_model
    from nmt_cli.store import writer

    with writer.writing(folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f".{folder.name}.lock")):
            if folder.is_dir():  # Another process has imported it meanwhile.
                return
            import_model(name, folder, None, reporter)
    reporter.note(f"Stored it in {folder}.")
