"""The live view of a training run."""

import errno
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, Any, cast

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from nmt_cli.cli.views.display import Display, bar_line, clock, printable
from nmt_cli.cli.views.folder import chrf_name, describe_directions, describe_model, sparkline
from nmt_cli.reporting import MetricsRow, TrainingRow, ValidationRow


class _Terminal:
    """A stream that drops its text once the terminal has hung up, so that the run can save."""

    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> None:
        self._try(lambda: self._stream.write(text))

    def flush(self) -> None:
        self._try(self._stream.flush)

    def _try(self, output: Callable[[], object]) -> None:
        try:
            output()
        except OSError as error:
            if error.errno != errno.EIO:
                raise
            # Python flushes the stream at exit, and would turn a failure into status 120.
            with Path(os.devnull).open("w") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())


class TrainingView(Display):
    def __init__(self) -> None:
        super().__init__()
        self.console.file = cast(IO[str], _Terminal(self.console.file))
        self.training: TrainingRow | None = None
        self.validations: list[ValidationRow] = []

    def history(self, rows: Sequence[ValidationRow]) -> None:
        self.validations += rows

    def metrics(self, row: MetricsRow) -> None:
        first = self.training is None
        if isinstance(row, TrainingRow):
            self.training = row
        else:
            self.validations.append(row)
            line = describe_model(row)
            self.say(line[0].upper() + line[1:] + (" (best)" if row.best else ""))
            for line in describe_directions(row):
                self.say(line)
        if now := self.training:
            self.show(self._view(now), f"{_position(now)}, {_figures(now)}", urgent=first)

    def _view(self, now: TrainingRow) -> RenderableType:
        table = Table.grid(padding=(0, 2))
        table.add_column(style="dim", min_width=10)
        table.add_column(
            no_wrap=True, overflow="ellipsis", max_width=max(20, self.console.width - 13)
        )
        table.add_row("Now", Text(_figures(now)))
        if self.validations:
            curves = {
                "Valid BLEU": [row.valid_bleu for row in self.validations],
                "Valid loss": [row.valid_loss for row in self.validations],
            }
            if chrf := [row.valid_chrf for row in self.validations if row.valid_chrf is not None]:
                curves[f"Valid {chrf_name(self.validations[-1])}"] = chrf
            for label, values in curves.items():
                table.add_row(label, Text(f"{sparkline(values)} {values[-1]:.2f}", "cyan"))
            for sample in self.validations[-1].samples:
                table.add_row("Source", Text(printable(sample.source)))
                table.add_row("Model", Text(printable(sample.hypothesis), "green"))
        return Group(bar_line("Training", now.progress, _position(now)), table)


def _position(row: TrainingRow) -> str:
    left = "" if row.seconds_left is None else f", {clock(row.seconds_left)} left"
    return f"Step {row.step:,}, epoch {row.epoch:.1f}{left}"


def _figures(row: TrainingRow) -> str:
    loss = "non-finite" if row.loss is None else f"{row.loss:.3f}"
    return (
        f"loss {loss}, learning rate {row.learning_rate:.2e}, "
        f"{row.tokens_per_second:,.0f} target tokens/s"
    )
