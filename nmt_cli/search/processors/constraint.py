"""A constraint on how a hypothesis starts. The search chooses among the ways that it leaves."""

from dataclasses import dataclass

Path = tuple[frozenset[int], ...]  # For each place, the tokens that may stand there.


@dataclass(frozen=True)
class Constraint:
    """A hypothesis must follow one of `paths` to its end. After that it is free."""

    paths: tuple[Path, ...]

    def allowed(self) -> frozenset[int]:
        return frozenset[int]().union(*(path[0] for path in self.paths))

    def after(self, token: int) -> "Constraint | None":
        """For an allowed token."""
        rests = tuple(path[1:] for path in self.paths if token in path[0])
        return Constraint(rests) if all(rests) else None
