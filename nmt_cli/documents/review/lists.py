"""A review list's file, which is read before a run and written after it."""

from functools import reduce
from operator import and_
from pathlib import Path

from nmt_cli.documents import files
from nmt_cli.documents.review import page
from nmt_cli.documents.review.rows import Flagged, by_urgency
from nmt_cli.documents.review.sheet import Sheet
from nmt_cli.errors import NmtError, option


class ReviewList:
    def __init__(self, path: Path, force: bool) -> None:
        self.path = path
        self._is_page = path.suffix.lower() in page.SUFFIXES
        if not (self._is_page or path.suffix.lower() == ".csv"):
            raise NmtError(f"{option('review')} takes a name that ends in .csv or .html.")
        self._rows, self._modes = list[Flagged](), list[int]()
        self._old = files.read(path) if path.is_file() else None
        sheet = Sheet.read(path, self._old) if self._old and not self._is_page else None
        self.is_foreign = bool(self._old and not (sheet or page.is_ours(self._old) or force))
        self.sheet = sheet or Sheet()

    def add(self, rows: list[Flagged], modes: list[int]) -> None:
        """`modes` are the permissions of the rows' sources."""
        self._rows += rows
        self._modes += modes

    def write(self, has_memory: bool) -> None:
        rows = by_urgency(self._rows)
        content = page.write(rows) if self._is_page else self.sheet.write(rows, has_memory)
        if self._modes and content != self._old:
            files.write(self.path, content, reduce(and_, self._modes), self._old)
