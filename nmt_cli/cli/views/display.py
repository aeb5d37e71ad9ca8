"""Progress and messages on standard error: live in a terminal, plain lines in a log."""

import json
import os
import re
import sys
import time
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Self

from nmt_cli.reporting import Reporter

if TYPE_CHECKING:  # rich is slow to import, so each function imports it when it draws.
    from rich.console import Console, RenderableType
    from rich.live import Live
    from rich.table import Table

LOG_SECONDS = 30
_FORCE_TERMINAL = ("FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE")  # rich reads these.
# These are the control characters, Unicode's line breaks, and those that change the direction.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Replace control characters, so users' text cannot act as a terminal's escape sequence."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", text)


def one_line(message: str) -> str:
    """Spell out control characters, so a file's name can neither fake a line nor reorder one."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), message)


def clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def json_line(record: object) -> str:
    line = json.dumps(record, ensure_ascii=False)
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", line)


def bar_line(label: str, share: float | None, figures: str) -> "Table":
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    line = Table.grid(padding=(0, 1))
    bar = ProgressBar(total=None if share is None else 1, completed=share or 0, width=24)
    line.add_row(Text(one_line(label), "bold"), bar, Text(figures))
    return line


class Display(Reporter):
    def __init__(self, bars: bool = True) -> None:
        self.bars = bars
        self._live: Live | None = None
        self._task = ""
        self._logged = self._updated = self._task_start = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()

    @cached_property
    def console(self) -> "Console":
        from rich.console import Console

        return Console(file=sys.stderr, markup=False, highlight=False, emoji=False)

    def say(self, message: str, style: str = "") -> None:
        message = one_line(message)
        if "console" in vars(self) or (style and _may_be_terminal()):
            self.console.print(message, style=style, soft_wrap=True)
        else:
            print(message, file=sys.stderr, flush=True)

    def note(self, message: str) -> None:
        self.say(message)

    def warn(self, message: str) -> None:
        self.say(f"Warning: {message}", "yellow")

    def progress(self, task: str, done: int, total: int | None, unit: str) -> None:
        now = time.monotonic()
        if task != self._task:
            self._task, self._task_start = task, now
        elif now - self._updated < 0.1:
            return
        self._updated = now
        speed = done / max(now - self._task_start, 1e-3)
        figures = f"{done:,}{f'/{total:,}' if total else ''} {unit}, {speed:,.0f}/s"
        if total and done:
            figures += f", {clock(max(0, total - done) / speed)} left"
        if self._draws():
            self._draw(bar_line(task, done / total if total else None, figures))
        else:
            self._log(f"{task}: {figures}")

    def show(self, view: "RenderableType", line: str, urgent: bool = False) -> None:
        """Draw `view` in a terminal. In a log, print `line` if it is urgent or a line is due."""
        if self._draws():
            self._draw(view)
        else:
            self._log(line, urgent)

    def _draws(self) -> bool:
        return self.bars and _may_be_terminal() and self.console.is_interactive

    def _draw(self, view: "RenderableType") -> None:
        from rich.live import Live

        self._live = self._live or Live(
            console=self.console, transient=True, redirect_stdout=False, redirect_stderr=False
        )
        self._live.update(view)
        self._live.start(refresh=True)

    def _log(self, line: str, urgent: bool = False) -> None:
        if self.bars and (urgent or time.monotonic() - self._logged >= LOG_SECONDS):
            self._logged = time.monotonic()
            self.say(line)


def _may_be_terminal() -> bool:
    """Rule out a terminal without importing rich, which would come to the same answer."""
    return sys.stderr.isatty() or any(map(os.environ.get, _FORCE_TERMINAL))
