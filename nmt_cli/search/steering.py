"""Running the score processors of a batch, and keeping their states."""

from collections.abc import Sequence
from itertools import groupby, zip_longest
from typing import Any

from nmt_cli.engines.interface import Indices, Ints
from nmt_cli.search.processors.interface import Extensions, Processor

_States = dict[int, Any]  # The keys index a row's processors. A state of None is left out.


class Steering:
    def __init__(self) -> None:
        self.rows: dict[int, tuple[Sequence[Processor], _States]] = {}  # Unsteered rows are absent.

    def start(self, row: int, processors: Sequence[Processor]) -> None:
        """From now on, these processors steer the row and its descendants."""
        if processors:
            states = {n: processor.start() for n, processor in enumerate(processors)}
            self.rows[row] = processors, _without_none(states)

    def named(self) -> dict[int, set[int]]:
        """Return the tokens that the processors name, for the rows that have any."""
        named: dict[int, set[int]] = {}
        for row, (processors, states) in self.rows.items():
            for n, state in states.items():
                if tokens := processors[n].named(state):
                    named.setdefault(row, set()).update(tokens)
        return named

    def rescore(self, extensions: Extensions) -> None:
        """Call each processor once for each run of rows that has it, with views of those rows."""
        every_row = [self.rows.get(row, ((), {})) for row in range(len(extensions.tokens))]
        processors, states = zip(*every_row, strict=True)
        for n, nth_processors in enumerate(zip_longest(*processors)):
            end = 0
            for processor, run in groupby(nth_processors):
                rows = slice(end, end + len(list(run)))
                end = rows.stop
                if processor:
                    views: list[Any] = [x if x is None else x[rows] for x in extensions]
                    processor.rescore(Extensions(*views), [own.get(n) for own in states[rows]])

    def reorder(self, parents: Indices) -> None:
        if old := self.rows:
            self.rows = {row: old[p] for row, p in enumerate(parents.tolist()) if p in old}

    def extend(self, tokens: Ints) -> None:
        for row, (processors, states) in self.rows.items():
            if states:
                after = {n: processors[n].after(states[n], tokens.item(row)) for n in states}
                self.rows[row] = processors, _without_none(after)


def _without_none(states: _States) -> _States:
    return {n: state for n, state in states.items() if state is not None}
