"""Says whether a training pair is kept, or why not."""

from enum import IntEnum


class PairStatus(IntEnum):
    KEPT = 0
    EMPTY = 1
    TOO_LONG = 2
    RATIO = 3
    DUPLICATE = 4
    OVERLAP = 5  # Its source is also in the validation or test set.
    HELD_OUT = 6

    @property
    def key(self) -> str:
        return self.name.lower()
