"""A constraint on how a hypothesis starts. The search chooses among the paths that it allows."""

from dataclasses import dataclass

from nmt_cli.search.processors.interface import Extensions, Processor

Path = tuple[frozenset[int], ...]  # For each position, the tokens that may stand there.
Paths = tuple[Path, ...]


@dataclass(frozen=True)
class Constraint(Processor):
    """A hypothesis must follow one of `paths` to its end. Its state is what is left of them."""

    paths: Paths

    def start(self) -> Paths:
        return self.paths

    def named(self, state: Paths) -> frozenset[int]:
        return frozenset[int]().union(*(path[0] for path in state))

    def rescore(self, extensions: Extensions, states: list[Paths | None]) -> None:
        for row, paths in enumerate(states):
            if paths is not None:
                extensions.restrict(row, self.named(paths))

    def after(self, state: Paths, token: int) -> Paths | None:
        rests = tuple(path[1:] for path in state if token in path[0])
        return rests if all(rests) else None
