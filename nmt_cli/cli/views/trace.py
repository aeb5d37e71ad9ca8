"""The picture of a search that `translate --trace` draws."""

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from nmt_cli.cli.views.display import printable
from nmt_cli.translation.results import Extension, Trace

_PREFIX_CHARACTERS = 48  # Of a longer prefix, only the end is shown: hypotheses differ there.


def trace_view(trace: Trace) -> Group:
    source = Text.assemble(("Source  ", "bold"), printable(trace.source))
    return Group(source, _steps(trace), _ranking(trace))


def _steps(trace: Trace) -> Table:
    table = _table("Step", "Beam", "Logprob", left=("Fate", "So far", "Next"))
    for number, step in enumerate(trace.steps, 1):
        ended = sum(extension.ended for extension in step.kept)
        beam = str(len(step.kept)) + (f" → {len(step.kept) - ended}" if ended else "")
        rows = [(e, *(("ends", "green") if e.ended else ("kept", ""))) for e in step.kept]
        rows += [(extension, "pruned", "dim") for extension in step.pruned]
        for index, (extension, fate, style) in enumerate(rows):
            heading = ("", "") if index else (str(number), beam)
            logprob = f"{extension.logprob:.3f}"
            table.add_row(*heading, logprob, fate, *_path(extension), style=style)
        table.add_section()
    return table


def _path(extension: Extension) -> tuple[Text, Text]:
    prefix = extension.prefix
    if len(prefix) > _PREFIX_CHARACTERS:
        prefix = "…" + prefix[1 - _PREFIX_CHARACTERS :]
    return Text(printable(prefix)), Text(printable(extension.token), "cyan")


def _ranking(trace: Trace) -> Table:
    """Rank the hypotheses by their normalised score. The raw rank is by log-probability."""
    table = _table("Rank", "Score", "Raw rank", "Logprob", "Length", left=("Hypothesis",))
    for rank, h in enumerate(trace.hypotheses, 1):
        raw = 1 + sum(other.logprob > h.logprob for other in trace.hypotheses)
        figures = str(rank), f"{h.score:.3f}", str(raw), f"{h.logprob:.3f}", str(h.length)
        table.add_row(*figures, Text(printable(h.text)), style="bold" if rank == 1 else "")
    return table


def _table(*figures: str, left: tuple[str, ...]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for name in figures:
        table.add_column(name, justify="right", no_wrap=True)
    for name in left:
        table.add_column(name, overflow="fold")
    return table
