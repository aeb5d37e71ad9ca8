"""Models named hf:ID, which are imported once into the user's cache."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from nmt_cli.errors import NmtError
from nmt_cli.exchange.repository import (
    CONFIG,
    HUB_ID,
    NoSuchModelError,
    Repository,
    is_non_commercial,
)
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
    if not (folder := _folder(hub_id)).is_dir():  # It appears by a rename, once it is whole.
        _import_once(name, folder, reporter)
    return folder


def available(hub_ids: Iterable[str], may_download: bool, reporter: Reporter) -> Iterator[str]:
    """Yield those of the models that are stored, or that the hub has for commercial use too.

    A model that must be downloaded is announced first. The hub's refusals are kept, so that later
    runs make the same choice without it. If it cannot be reached, a stored model will do.
    """
    failure: NmtError | None = None
    for hub_id in hub_ids:
        if _folder(hub_id).is_dir():
            yield hub_id
        elif may_download and not failure and not _refusal(hub_id).exists():
            try:
                is_offered = _ask(hub_id, reporter)
            except NmtError as error:
                failure = error
                continue
            if is_offered:
                yield hub_id
    if failure:
        raise failure


def refusals_folder() -> Path:
    """It has a file for each model that the hub lacks, or has only for non-commercial use."""
    return cache_folder() / "unavailable"


def _ask(hub_id: str, reporter: Reporter) -> bool:
    """Announce the model if the hub offers it, and otherwise record the refusal."""
    repository = Repository(HUB_PREFIX + hub_id, reporter)
    try:
        repository.path(CONFIG)
    except NoSuchModelError:
        _record_refusal(hub_id)
        return False
    if is_non_commercial(licence := repository.licence()):
        reporter.note(f"Passing over {hub_id}, whose licence {licence} is non-commercial.")
        _record_refusal(hub_id)
        return False
    size = repository.size()
    megabytes = f"{size / 1e6:,.0f} MB" if size else "size unknown"
    reporter.note(f"Downloading {hub_id}: {megabytes}, licence {licence or 'unknown'}.")
    return True


def _record_refusal(hub_id: str) -> None:
    with suppress(OSError):  # A read-only cache costs only another question to the hub.
        refusals_folder().mkdir(parents=True, exist_ok=True)
        _refusal(hub_id).touch()


def _refusal(hub_id: str) -> Path:
    return refusals_folder() / _file_name(hub_id)


def _folder(hub_id: str) -> Path:
    """Return where the model is stored, or else where its import belongs."""
    stem = cache_folder() / "models" / _file_name(hub_id)
    # An older nmt that shares the cache would refuse our import, so the name has its version.
    folders = [Path(f"{stem}@{version}") for version in range(MODEL_VERSION, 4, -1)]
    return next(filter(Path.is_dir, [*folders, stem]), folders[0])


def _file_name(hub_id: str) -> str:
    return hub_id.replace("/", "--")  # No hub id holds two hyphens.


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
