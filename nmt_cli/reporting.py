"""How the library tells its caller what it is doing, without printing."""

from typing import Any

Record = dict[str, Any]  # One row of metrics.jsonl.


class Reporter:
    """Ignores everything. A front end overrides what it wants to show."""

    def note(self, message: str) -> None:
        """A choice was made for the user."""

    def warn(self, message: str) -> None:
        """The work goes on, but the result may not be what the user expects."""

    def progress(self, task: str, done: int, total: int | None, unit: str) -> None:
        """`task` has come this far. A new task ends the one before it."""

    def metrics(self, record: Record) -> None:
        """Training or validation has new figures."""
