"""The user's cache: what can be made again, and so may be deleted at any time."""

import os
from pathlib import Path


def cache_folder() -> Path:
    """It may not exist yet."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nmt"
