"""Finds and reads parallel text, and prepares a data folder from it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from nmt_cli.corpus.reading.base import BilingualFile, ReadOptions


class Catalogues(Protocol):
    """It reads programs' catalogues as corpora. Their formats lie in a layer above this one."""

    def are_sides(self, source: Path, target: Path) -> bool: ...

    def open_corpus(self, paths: Sequence[Path], options: "ReadOptions") -> "BilingualFile": ...


catalogues: Callable[[], Catalogues]  # The package's root, which is above all layers, sets this.
