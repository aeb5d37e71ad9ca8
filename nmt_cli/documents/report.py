"""What a run has done to its files."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from nmt_cli.documents.review.rows import Flagged
from nmt_cli.errors import NmtError


class Written(NamedTuple):
    source: Path
    output: Path
    segments: int  # This many were translated in this run.
    from_memory: int
    flagged: int


class Stale(NamedTuple):
    """An output that a run would change. The counts are of its units."""

    output: Path
    exists: bool
    missing: int = 0
    stale: int = 0


@dataclass
class Report:
    written: list[Written] = field(default_factory=list)
    unchanged: list[Path] = field(default_factory=list)
    failed: dict[Path, NmtError] = field(default_factory=dict)  # The keys are the sources.
    skipped: list[Path] = field(default_factory=list)  # These are in other formats.
    adopted: list[Path] = field(default_factory=list)  # People had translated this running text.
    copied: list[Path] = field(default_factory=list)
    removed: list[Path] = field(default_factory=list)  # Their sources have gone.
    orphaned: list[Path] = field(default_factory=list)  # These stay, as people have edited them.
    stale: list[Stale] = field(default_factory=list)  # Only a check has any.
    flagged: list[Flagged] = field(default_factory=list)  # The worst comes first.
    reviews: list[Path] = field(default_factory=list)
    corrections_left: int = 0  # This many in the review lists could not be taken.

    @contextmanager
    def attempt(self, source: Path) -> Iterator[None]:
        """Note the error of one file, so that the others can go on."""
        try:
            yield
        except NmtError as error:
            self.failed[source] = error

    def add(self, other: "Report") -> None:
        """Take in the report of one direction, in which a file may have been written twice."""
        written = {file.output: file for file in reversed(other.written)}
        self.written += reversed(written.values())
        changed = written.keys() | {file.output for file in other.stale}
        self.unchanged += (path for path in dict.fromkeys(other.unchanged) if path not in changed)
        for source, error in other.failed.items():
            earlier = self.failed.get(source, error)
            is_same = str(earlier) == str(error)
            self.failed[source] = error if is_same else NmtError(f"{earlier}\n{error}")
        self.adopted += other.adopted
        self.copied += other.copied
        self.removed += other.removed
        self.orphaned += other.orphaned
        self.stale += other.stale
