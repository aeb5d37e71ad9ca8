"""The JSON file that gives a folder's format version and contents."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from nmt_cli.errors import DamagedError, NmtError

_MAX_BYTES = 1 << 24
_FAULTS = ValueError, KeyError, TypeError, EOFError, OverflowError, RecursionError, SafetensorError


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    path.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def parse(text: bytes | str) -> dict[str, Any]:
    content = json.loads(text)
    if not isinstance(content, dict):
        raise ValueError("it is not a JSON object")
    return content


def check_version(path: Path, content: Mapping[str, Any], newest_version: int) -> None:
    if (version := content["format_version"]) > newest_version:
        raise NmtError(
            f"{path} has format version {version}, and this nmt reads up to version "
            f"{newest_version}. Upgrade nmt to open it."
        )


def has_keys(path: Path, *keys: str) -> bool:
    """Tell whether `path` is one of our manifests, rather than someone's file of that name."""
    try:
        with path.open("rb") as file:
            content = parse(file.read(_MAX_BYTES))
    except (OSError, ValueError, RecursionError):
        return False
    return {"format_version", *keys} <= content.keys()


@contextmanager
def reading(path: Path, remedy: str) -> Iterator[None]:
    """Turn whatever a missing, truncated or edited file raises into one clear error."""
    try:
        yield
    except FileNotFoundError as error:
        raise DamagedError(f"{error.filename or path} is missing.", remedy) from error
    except _FAULTS as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise DamagedError(f"{path} is damaged ({cause}).", remedy) from error
