"""The picture that `translate --alignment` draws: each word above its source words."""

from collections.abc import Iterator
from itertools import cycle

from rich.cells import cell_len
from rich.console import Group
from rich.text import Text

from nmt_cli.cli.views.display import printable
from nmt_cli.translation.results import Translation

_COLOURS = ("cyan", "green", "magenta", "yellow", "blue", "red")


def alignment_view(result: Translation, width: int) -> Group:
    """A source word has one colour, in the source line and wherever it is translated."""
    links = result.hypotheses[0].alignment or []
    words = sorted({(start, end) for start, end, _, _ in links})
    colours = dict(zip(words, cycle(_COLOURS), strict=False))
    source = Text(printable(result.source.replace("\t", " ")))
    for word, colour in colours.items():
        source.stylize(colour, *word)
    rows, lines = [Text(), Text(), Text()], [source]
    for target, linked in _columns(result, links):
        under = Text(" ").join(
            Text(printable(result.source[a:b]), colours[a, b]) for a, b in linked
        )
        style = colours[linked[0]] if linked else "dim"
        cells = Text(printable(target), style), Text("│" if linked else "", style), under
        size = max(cell_len(cell.plain) for cell in cells) + 2
        if rows[0] and rows[0].cell_len + size > width:
            lines, rows = [*lines, Text(), *rows], [Text(), Text(), Text()]
        for row, cell in zip(rows, cells, strict=True):
            row.append_text(cell).append(" " * (size - cell.cell_len))
    return Group(*lines, Text(), *rows, Text()) if links else Group()


def _columns(
    result: Translation, links: list[list[int]]
) -> Iterator[tuple[str, list[tuple[int, int]]]]:
    """Yield each word of the translation, with the ranges of its source words."""
    sources, at = dict[tuple[int, int], list[tuple[int, int]]](), 0
    for source_start, source_end, start, end in links:
        sources.setdefault((start, end), []).append((source_start, source_end))
    for (start, end), linked in sorted(sources.items()):
        yield from ((word, []) for word in result.text[at:start].split())
        yield result.text[start:end], linked
        at = end
    yield from ((word, []) for word in result.text[at:].split())
