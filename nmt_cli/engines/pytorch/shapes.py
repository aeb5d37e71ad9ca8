"""A graph has fixed sizes, so a step is padded to those of one that has been captured."""

from collections.abc import Iterable
from operator import ge
from typing import NamedTuple

_TOLERANCE = 1.5  # A graph is reused if it takes at most this many times as long as a new one.


class StepShape(NamedTuple):
    rows: int
    places: int  # The cache has one for each group of rows.
    width: int  # The most rows in a group.
    source_columns: int
    target_columns: int
    k: int
    named: int
    whole: bool

    def cost(self) -> float:
        """Estimate a step's time, in rows, from the arithmetic and memory traffic of `big`."""
        cached_tokens = self.places * (self.source_columns + self.target_columns)
        return 800 + self.rows + self.places * self.width / 16 + cached_tokens / 64


# These are the least of each size. Fused attention needs a multiple of 16 columns.
_SMALLEST = 64, 4, 1, 32, 64, 8, 8


def round_up(size: int, smallest: int = 1) -> int:
    """Round up to 1, 2, 4, ... 64, and then to 96, 128, 192, 256, 384 and so on."""
    power = 1 << (size - 1).bit_length()
    if power > 64 and size <= power * 3 // 4:
        return power * 3 // 4
    return max(smallest, power)


def choose_shape(needed: StepShape, captured: Iterable[StepShape]) -> StepShape:
    expected = needed.source_columns * min(needed.width, 2)  # A beam's targets grow this far.
    ample = needed._replace(target_columns=max(needed.target_columns, expected))
    new = StepShape._make([*map(round_up, ample, _SMALLEST), needed.whole])
    fitting = [shape for shape in captured if all(map(ge, shape, needed))]
    best = min(fitting, key=StepShape.cost, default=new)
    return best if best.cost() <= _TOLERANCE * new.cost() else new
