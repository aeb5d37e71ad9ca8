"""The options of a search, checked before any work."""

from dataclasses import dataclass
from numbers import Integral, Real

from nmt_cli.errors import NmtError, option

MAX_BEAM = 256
MAX_ALPHA = 10.0
DEFAULT_ALPHA = {"average": 1.0, "wu": 0.6, "none": 0.0}
_MAX_CAP = 1 << 31


@dataclass(frozen=True)
class SearchOptions:
    beam: int = 5
    nbest: int = 1
    length_norm: str = "average"
    alpha: float | None = None
    max_length: int | None = None
    batch_size: int | None = None

    def __post_init__(self) -> None:
        check_whole(beam=self.beam, nbest=self.nbest)
        check_whole(max_length=self.max_length or 0, batch_size=self.batch_size or 0)
        if not 1 <= self.beam <= MAX_BEAM:
            raise NmtError(f"{option('beam')} must be from 1 to {MAX_BEAM}, not {self.beam}.")
        if not 1 <= self.nbest <= self.beam:
            raise NmtError(
                f"{option('nbest')} must be from 1 to the beam's width, which is {self.beam}, "
                f"not {self.nbest}. Raise {option('beam')} or lower {option('nbest')}."
            )
        if self.max_length is not None and self.max_length < 2:
            raise NmtError(
                f"{option('max_length')} must be at least 2: one token and end-of-sentence."
            )
        if self.batch_size is not None and self.batch_size < 1:
            raise NmtError(f"{option('batch_size')} must be at least 1.")
        if self.length_norm not in list(DEFAULT_ALPHA):
            kinds = ", ".join(DEFAULT_ALPHA)
            raise NmtError(f"{option('length_norm')} is one of {kinds}, not {self.length_norm!r}.")
        if self.alpha is not None and not (
            isinstance(self.alpha, Real) and 0 <= self.alpha <= MAX_ALPHA
        ):
            raise NmtError(
                f"{option('alpha')} must be from 0 to {MAX_ALPHA:g}, not {self.alpha!r}."
            )

    def cap(self, source_length: int) -> int:
        """The paper's source length + 50, or twice the source where that is more."""
        return min(self.max_length or source_length + max(50, source_length), _MAX_CAP)

    def score(self, logprob: float, length: int) -> float:
        """After length normalisation."""
        if self.length_norm == "none":
            return logprob
        alpha = DEFAULT_ALPHA[self.length_norm] if self.alpha is None else self.alpha
        divisor = length if self.length_norm == "average" else (5 + length) / 6
        return float(logprob / divisor**alpha)


def check_whole(**numbers: object) -> None:
    for name, number in numbers.items():
        if not isinstance(number, Integral):
            raise NmtError(f"{option(name)} must be a whole number, not {number!r}.")
