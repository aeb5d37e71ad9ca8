"""The user's cache. All of it can be made again, so it may be deleted at any time."""

import os
from pathlib import Path


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nmt"
