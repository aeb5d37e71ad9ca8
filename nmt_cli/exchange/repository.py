"""The files of a Hugging Face model, in a folder or on the hub."""

import io
import re
from contextlib import AbstractContextManager
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from nmt_cli.errors import DamagedError, NmtError
from nmt_cli.reporting import Reporter
from nmt_cli.store import manifest
from nmt_cli.store.identity import HUB_PREFIX

HUB_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
CONFIG, TOKENIZER_CONFIG = "config.json", "tokenizer_config.json"
MODEL_CARD = "README.md"
REMEDY = "Download the whole model again; in a git clone, with git lfs pull."
WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")


class NoSuchModelError(NmtError):
    def __init__(self, hub_id: str) -> None:
        super().__init__(
            f"{hub_id} is not a folder here, and the hub has no such model that is open "
            "to you. Check the name, or log in with: hf auth login"
        )


class Repository:
    def __init__(self, source: str, reporter: Reporter) -> None:
        """`source` is a folder or a hub id. With hf: before it, it is never taken for a folder."""
        self.source = source.removeprefix(HUB_PREFIX)
        marked = source.startswith(HUB_PREFIX)
        self.folder = Path(source) if not marked and Path(source).is_dir() else None
        on_hub = marked or ("/" in source and not Path(source).exists())
        if not self.folder and not (on_hub and HUB_ID.fullmatch(self.source)):
            raise NmtError(f"{source} is neither a folder nor a hub id such as google-t5/t5-small.")
        self.name = self.folder.resolve().name if self.folder else self.source
        self._download = cache(lambda name: _download(self.source, name, reporter))

    def find(self, name: str) -> Path | None:
        if self.folder:
            return self.folder / name if (self.folder / name).is_file() else None
        return self._download(name)

    def path(self, name: str) -> Path:
        if not (path := self.find(name)):
            raise DamagedError(f"{self.source} has no {name}.", REMEDY)
        return path

    def reading(self, name: str) -> AbstractContextManager[None]:
        return manifest.reading(Path(self.source, name), REMEDY)

    def json(self, name: str) -> dict[str, Any]:
        with self.reading(name):
            return manifest.parse(self.path(name).read_bytes())

    def optional_json(self, name: str) -> dict[str, Any]:
        return self.json(name) if self.find(name) else {}

    @cached_property
    def tokenizer_config(self) -> dict[str, Any]:
        return self.optional_json(TOKENIZER_CONFIG)

    def licence(self) -> str | None:
        """Return the licence as the model card names it, such as apache-2.0."""
        if not (card := self.find(MODEL_CARD)):
            return None
        from huggingface_hub import metadata_load

        try:
            fields = metadata_load(card) or {}
        except Exception:  # Its YAML library has its own errors. A bad card is no reason to stop.
            return None
        name = fields.get("license_name") or fields.get("license")
        return ", ".join(map(str, name)) if isinstance(name, list) else name and str(name)

    def size(self) -> int | None:
        """Return the bytes of a hub model's weights, if it tells them, without a download."""
        return next(filter(None, (_size(self.source, name) for name in WEIGHT_FILES)), None)

    def unsupported(self, what: str) -> NmtError:
        return NmtError(f"{self.source} has {what}, which nmt cannot run.")


def is_non_commercial(licence: str | None) -> bool:
    return bool(re.search(r"(?i)\bnc\b|non-?commercial", licence or ""))


def _size(repository: str, name: str) -> int | None:
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    try:
        return get_hf_file_metadata(hf_hub_url(repository, name)).size
    except Exception:  # The file is missing, or the download will report what is wrong.
        return None


def _download(repository: str, name: str, reporter: Reporter) -> Path | None:
    """Download into the hub library's own cache, where an interrupted download can go on."""
    from huggingface_hub import constants, errors, hf_hub_download, try_to_load_from_cache

    try:
        return Path(hf_hub_download(repository, name, tqdm_class=_progress_bar(name, reporter)))
    except Exception as error:  # The library lets its HTTP client's errors through.
        # A mirror of the hub answers with a bare status, which the library takes for a fault.
        answer = error if isinstance(error, errors.HfHubHTTPError) else error.__cause__
        status = answer.response.status_code if isinstance(answer, errors.HfHubHTTPError) else None
        if name == CONFIG and status in (401, 403, 404):
            raise NoSuchModelError(repository) from error
        known_absent = not isinstance(try_to_load_from_cache(repository, name), str | None)
        if status == 404 or known_absent or (constants.HF_HUB_OFFLINE and name != CONFIG):
            return None
        cause = str(error.__cause__ or error).strip().split("\n")[0]
        raise NmtError(
            f"Cannot get {name} of {repository} from the hub ({cause}). Check the connection, "
            "or download the model elsewhere and name its folder."
        ) from error


def _progress_bar(name: str, reporter: Reporter) -> Any:
    """The hub library reports only through tqdm. This bar draws nothing, and tells `reporter`."""
    from huggingface_hub.utils.tqdm import tqdm

    class Bar(tqdm):
        def __init__(self, total: int | None = None, initial: int = 0, **_: object) -> None:
            base: Any = super()  # Only some releases have types for it.
            base.__init__(total=total, initial=initial, file=io.StringIO())

        def display(self, *_: object, **__: object) -> None:
            if megabytes := (self.total or 0) // 10**6:
                reporter.progress(f"Downloading {name}", int(self.n) // 10**6, megabytes, "MB")

    return Bar
