"""Notices where one side of a corpus has shifted against the other.

Long sentences have long translations, and questions stay questions. Where a source fits the
target a few lines away better than its own, pair after pair, a line is missing on one side.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nmt_cli.corpus.reading.base import NumberedPair
from nmt_cli.errors import NmtError

MAX_OFFSET = 10
_WINDOW = 20_000
_OVERLAP = 500
_WORST_MISFIT = 4.0  # With this cap, a few odd pairs prove nothing.
_QUESTION_MISFIT = 3.0
_DOUBT = 0.3  # Each pair's gain is cut by this, so that chance does not add up.
_EVIDENCE = 60.0
_QUESTION_MARKS = ("?", "？", "؟")

_Shape = tuple[int, int, int, bool, bool]  # The line, both lengths, and whether each is a question.
_Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Shift:
    line: int
    offset: int  # A source's translation lies this many lines below it.
    until: int | None  # The line where the sides agree again, if that is near.


def watch_for_shift(
    pairs: Iterator[NumberedPair], on_shift: Callable[[Shift], None]
) -> Iterator[NumberedPair]:
    """Pass `pairs` through, and report the first shift among them."""
    window: list[_Shape] = []
    try:
        for pair in pairs:
            yield pair
            line, source, target = pair
            asks = source.endswith(_QUESTION_MARKS), target.endswith(_QUESTION_MARKS)
            window.append((line, len(source), len(target), *asks))
            if len(window) == _WINDOW:
                if _check(window, on_shift):
                    break
                del window[:-_OVERLAP]
        else:
            _check(window, on_shift)
    except NmtError:  # If the sides differ in length, this says where to look.
        _check(window, on_shift)
        raise
    yield from pairs


def _check(window: list[_Shape], on_shift: Callable[[Shift], None]) -> bool:
    if shift := len(window) > 2 * MAX_OFFSET and _find(np.array(window)):
        on_shift(shift)
    return bool(shift)


def _find(shapes: NDArray[np.int64]) -> Shift | None:
    stretches = []
    for offset, gains in _gains(shapes):
        total = np.concatenate([[0], gains.cumsum()])
        evidence = total - np.minimum.accumulate(total)
        if (proved := int((evidence > _EVIDENCE).argmax())) == 0:
            continue
        start = int(total[:proved].argmin())
        after = total[proved:]
        over = int((np.maximum.accumulate(after) - after > _EVIDENCE).argmax())
        until = int(shapes[proved + after[:over].argmax(), 0]) if over else None
        stretches.append((proved, Shift(int(shapes[start, 0]), offset, until)))
    return min(stretches, key=lambda stretch: stretch[0])[1] if stretches else None


def _gains(shapes: NDArray[np.int64]) -> Iterator[tuple[int, _Floats]]:
    """Yield each offset, and how much better each source fits the target there than its own."""
    _, sources, targets, source_asks, target_asks = shapes.T
    # The square root evens out the spread, which grows with length (Gale and Church 1993).
    source, target = (np.sqrt(side / max(side.mean(), 1)) for side in (sources, targets))
    offsets = range(-MAX_OFFSET, MAX_OFFSET + 1)
    errors = {offset: np.abs(source - np.roll(target, -offset)) for offset in offsets}
    spread = max(0.03, 1.5 * min(error.mean() for error in errors.values()))

    def misfit(offset: int) -> _Floats:
        lengths: _Floats = np.minimum((errors[offset] / spread) ** 2 / 2, _WORST_MISFIT)
        asks: _Floats = _QUESTION_MISFIT * (source_asks != np.roll(target_asks, -offset))
        return lengths + asks

    own = misfit(0)
    return ((offset, own - misfit(offset) - _DOUBT) for offset in offsets if offset)
