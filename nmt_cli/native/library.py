"""Loads the kernels that suit this CPU."""

import ctypes
import os
from functools import cache
from pathlib import Path

from nmt_cli.errors import NmtError
from nmt_cli.native import targets


class Library:
    """Its calls release Python's lock."""

    def __init__(self, path: Path) -> None:
        functions = ctypes.CDLL(str(path))
        self.run, self.help = functions.nmt_run, functions.nmt_help
        self.run.restype = self.help.restype = None
        self.attend, self.add_norm = functions.nmt_attend, functions.nmt_add_norm
        self.cross_entropy, self.multiply = functions.nmt_cross_entropy, functions.nmt_multiply
        self.best_level = functions.nmt_best_level
        self.has_fast_int16 = functions.nmt_has_fast_int16
        self.short_sum_words: int = functions.nmt_short_sum_words()


def fields(kind: type, names: str) -> list[tuple[str, type]]:
    """List a structure's fields of one type, for ctypes."""
    return [(name, kind) for name in names.split()]


@cache
def load(level: str) -> Library:
    return Library(targets.library_path(level))


def usable_levels() -> list[str]:
    """List the built instruction sets that this CPU runs, with the best last."""
    if not targets.library_path("plain").exists():
        return []
    runnable = list(targets.levels())[: load("plain").best_level() + 1]
    return [level for level in runnable if targets.library_path(level).exists()]


def chosen_level() -> str | None:
    """Return the instruction set to use, or None if all is left to torch."""
    usable, forced = usable_levels(), os.environ.get("NMT_ENGINE")
    if forced and forced not in (*usable, "torch"):
        raise NmtError(
            f"NMT_ENGINE is {forced!r}, and this machine runs {', '.join([*usable, 'torch'])}."
        )
    if forced == "torch" or not usable:
        return None
    return forced or usable[-1]
