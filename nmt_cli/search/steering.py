"""Running the score processors of a batch, and keeping their states."""

from collections.abc import Sequence
from itertools import groupby, zip_longest
from typing import Any

from nmt_cli.engines.interface import Indices, Ints
from nmt_cli.search.processors.interface import Extensions, Processor


class Steering:
    def __init__(self) -> None:
        self.active = False  # Whether any row has been steered.
        self._processors: list[Sequence[Processor]] = []  # By row.
        self._states: list[dict[int, Any]] = []  # By row, then by processor. None is left out.

    def add_rows(self, count: int) -> None:
        self._processors += [()] * count
        self._states += [{}] * count

    def assign(self, row: int, processors: Sequence[Processor]) -> None:
        """From now on, these steer the row and its descendants."""
        self._processors[row] = processors
        self._states[row] = _without_none({n: each.start() for n, each in enumerate(processors)})
        self.active = self.active or bool(processors)

    def named(self) -> dict[int, set[int]]:
        """Return the tokens that the processors name, for the rows that have any."""
        named: dict[int, set[int]] = {}
        for row, states in enumerate(self._states if self.active else ()):
            for n, state in states.items():
                if tokens := self._processors[row][n].named(state):
                    named.setdefault(row, set()).update(tokens)
        return named

    def rescore(self, extensions: Extensions) -> None:
        """Call each processor once for each run of rows that has it, with views of those rows."""
        for n, column in enumerate(zip_longest(*self._processors)):
            end = 0
            for processor, run in groupby(column):
                rows = slice(end, end + len(list(run)))
                end = rows.stop
                if processor:
                    views: list[Any] = [x if x is None else x[rows] for x in extensions]
                    processor.rescore(Extensions(*views), [s.get(n) for s in self._states[rows]])

    def reorder(self, parents: Indices) -> None:
        rows = parents.tolist()
        self._processors = [self._processors[row] for row in rows]
        self._states = [self._states[row] for row in rows]
        self.active = any(self._processors)

    def extend(self, tokens: Ints) -> None:
        for row, states in enumerate(self._states):
            if states:
                own, token = self._processors[row], tokens.item(row)
                after = {n: own[n].after(state, token) for n, state in states.items()}
                self._states[row] = _without_none(after)


def _without_none(states: dict[int, Any]) -> dict[int, Any]:
    return {n: state for n, state in states.items() if state is not None}
