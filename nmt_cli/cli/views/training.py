"""The live view of a training run."""

from collections.abc import Sequence
from typing import TypeVar

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from nmt_cli.cli.views.display import Display, bar_line, clock, printable
from nmt_cli.reporting import Record

_BLOCKS = "▁▂▃▄▅▆▇█"

Item = TypeVar("Item")


def thin(items: Sequence[Item], most: int) -> list[Item]:
    """Evenly spaced items, the first and the last among them."""
    if len(items) <= most:
        return list(items)
    return [items[round(index * (len(items) - 1) / (most - 1))] for index in range(most)]


def sparkline(values: Sequence[float]) -> str:
    low, span = min(values), max(values) - min(values) or 1
    return "".join(_BLOCKS[round((value - low) / span * 7)] for value in thin(values, 40))


def describe_model(record: Record) -> str:
    """Which weights these are, and how they validated."""
    name = f"step {record['step']:,}"
    if "averaged" in record:
        name = f"the average of {len(record['averaged'])} checkpoints up to {name}"
    elif record["step"] == 0:
        name += ", as given"
    if "valid_bleu" not in record:
        return f"{name}, not validated"
    return f"{name}, validation BLEU {record['valid_bleu']:.2f}, loss {record['valid_loss']:.3f}"


class TrainingView(Display):
    def __init__(self) -> None:
        super().__init__()
        self.training: Record = {}
        self.validations: list[Record] = []

    def metrics(self, record: Record) -> None:
        first = not self.training
        if "valid_bleu" not in record:
            self.training = record
        else:
            self.validations.append(record)
            if record.get("earlier"):
                return
            line = describe_model(record)
            self.say(line[0].upper() + line[1:] + (" (best)" if record["best"] else ""))
        if self.training:
            self.show(self._view(), f"{self._position()}, {self._figures()}", urgent=first)

    def _position(self) -> str:
        record = self.training
        left = "" if record["seconds_left"] is None else f", {clock(record['seconds_left'])} left"
        return f"Step {record['step']:,}, epoch {record['epoch']:.1f}{left}"

    def _figures(self) -> str:
        record = self.training
        loss = "non-finite" if record["loss"] is None else f"{record['loss']:.3f}"
        return (
            f"loss {loss}, learning rate {record['learning_rate']:.2e}, "
            f"{record['tokens_per_second']:,.0f} target tokens/s"
        )

    def _view(self) -> RenderableType:
        table = Table.grid(padding=(0, 2))
        table.add_column(style="dim", min_width=10)
        table.add_column(
            no_wrap=True, overflow="ellipsis", max_width=max(20, self.console.width - 13)
        )
        table.add_row("Now", Text(self._figures()))
        if self.validations:
            for label, key in (("Valid BLEU", "valid_bleu"), ("Valid loss", "valid_loss")):
                values = [record[key] for record in self.validations]
                table.add_row(label, Text(f"{sparkline(values)} {values[-1]:.2f}", "cyan"))
            for sample in self.validations[-1]["samples"]:
                table.add_row("Source", Text(printable(sample["source"])))
                table.add_row("Model", Text(printable(sample["hypothesis"]), "green"))
        return Group(bar_line("Training", self.training["progress"], self._position()), table)
