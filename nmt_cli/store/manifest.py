"""The JSON file that gives a folder's format version and contents."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from nmt_cli.errors import DamagedError, NmtError

_MAX_BYTES = 1 << 24
_MAX_DEPTH = 32


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    path.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def write(path: Path, version: int, content: dict[str, Any]) -> None:
    write_json(path, {"format_version": version, **content})


def parse(text: bytes | str) -> dict[str, Any]:
    """A JSON object, shallow enough that copying or printing it cannot exhaust the stack."""
    with suppress(RecursionError):
        content = json.loads(text)
        if not isinstance(content, dict):
            raise ValueError("it is not a JSON object")
        level: list[Any] = [content]
        for _ in range(_MAX_DEPTH):
            groups = (item.values() if isinstance(item, dict) else item for item in level)
            level = [item for group in groups for item in group if isinstance(item, dict | list)]
        if not level:
            return content
    raise ValueError(f"it is nested more than {_MAX_DEPTH} levels deep")


def read(path: Path, newest_version: int) -> dict[str, Any]:
    content = parse(path.read_bytes())
    if (version := content["format_version"]) > newest_version:
        raise NmtError(
            f"{path} has format version {version}, and this nmt reads up to version "
            f"{newest_version}. Upgrade nmt to open it."
        )
    del content["format_version"]
    return content


def has_keys(path: Path, *keys: str) -> bool:
    """Whether `path` is one of our manifests, rather than someone's file of the same name."""
    try:
        with path.open("rb") as file:
            content = parse(file.read(_MAX_BYTES))
    except (OSError, ValueError):
        return False
    return {"format_version", *keys} <= content.keys()


@contextmanager
def reading(path: Path, remedy: str) -> Iterator[None]:
    """Turn whatever a missing, truncated or edited file raises into one clear error."""
    try:
        yield
    except FileNotFoundError as error:
        raise DamagedError(f"{error.filename or path} is missing.", remedy) from error
    except (ValueError, KeyError, TypeError, EOFError, OverflowError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise DamagedError(f"{path} is damaged ({cause}).", remedy) from error
