"""Progress and messages on standard error: live in a terminal, plain lines in a log."""

import json
import re
import sys
import time
from datetime import timedelta
from typing import Self

from rich.console import Console, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from nmt_cli.reporting import Reporter

LOG_SECONDS = 30


def printable(text: str) -> str:
    """Users' text must not reach a terminal as an escape sequence."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", text)


def clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def json_line(record: object) -> str:
    return json.dumps(record, ensure_ascii=False)


def bar_line(label: str, share: float | None, figures: str) -> Table:
    line = Table.grid(padding=(0, 1))
    bar = ProgressBar(total=None if share is None else 1, completed=share or 0, width=24)
    line.add_row(Text(label, "bold"), bar, Text(figures))
    return line


class Display(Reporter):
    def __init__(self, bars: bool = True) -> None:
        self.console = Console(file=sys.stderr, markup=False, highlight=False, emoji=False)
        self.bars = bars
        self.live = Live(
            console=self.console, transient=True, redirect_stdout=False, redirect_stderr=False
        )
        self._task = ""
        self._logged = self._updated = self._task_start = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.live.stop()

    def say(self, message: str, style: str = "") -> None:
        self.console.print(Text(printable(message), style), soft_wrap=True)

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
        self.show(bar_line(task, done / total if total else None, figures), f"{task}: {figures}")

    def show(self, view: RenderableType, line: str, urgent: bool = False) -> None:
        """`view` goes to a terminal. A log gets `line`, now and then."""
        if not self.bars:
            return
        if self.console.is_interactive:
            self.live.update(view)
            self.live.start(refresh=True)
        elif urgent or time.monotonic() - self._logged >= LOG_SECONDS:
            self._logged = time.monotonic()
            self.say(line)
