"""The options of a search, checked before any work. Free of torch."""

from dataclasses import dataclass
from numbers import Integral, Real

from nmt_cli.errors import NmtError

MAX_BEAM = 256
MAX_ALPHA = 10.0
DEFAULT_ALPHA = {"average": 1.0, "wu": 0.6, "none": 0.0}


def check_whole(**numbers: object) -> None:
    for name, number in numbers.items():
        if not isinstance(number, Integral):
            raise NmtError(f"{name} must be a whole number, not {number!r}.")


@dataclass(frozen=True)
class LengthNorm:
    kind: str = "average"
    alpha: float | None = None

    def __post_init__(self) -> None:
        if self.kind not in DEFAULT_ALPHA:
            raise NmtError(
                f"--length-norm is one of {', '.join(DEFAULT_ALPHA)}, not {self.kind!r}."
            )
        if self.alpha is not None and not (
            isinstance(self.alpha, Real) and 0 <= self.alpha <= MAX_ALPHA
        ):
            raise NmtError(f"--alpha must be from 0 to {MAX_ALPHA:g}, not {self.alpha!r}.")

    def __call__(self, logprob: float, length: int) -> float:
        if self.kind == "none":
            return logprob
        alpha = DEFAULT_ALPHA[self.kind] if self.alpha is None else self.alpha
        return float(logprob / (length if self.kind == "average" else (5 + length) / 6) ** alpha)


@dataclass(frozen=True)
class SearchSettings:
    beam: int
    nbest: int
    max_length: int | None
    batch_size: int | None

    def __post_init__(self) -> None:
        check_whole(beam=self.beam, nbest=self.nbest)
        check_whole(max_length=self.max_length or 0, batch_size=self.batch_size or 0)
        if not 1 <= self.beam <= MAX_BEAM:
            raise NmtError(f"--beam must be from 1 to {MAX_BEAM}, not {self.beam}.")
        if not 1 <= self.nbest <= self.beam:
            raise NmtError(
                f"--nbest must be from 1 to the beam's width, which is {self.beam}, "
                f"not {self.nbest}. Raise --beam or lower --nbest."
            )
        if self.max_length is not None and self.max_length < 2:
            raise NmtError("--max-length must be at least 2: one token and end-of-sentence.")
        if self.batch_size is not None and self.batch_size < 1:
            raise NmtError("--batch-size must be at least 1.")

    def cap(self, source_length: int) -> int:
        """The paper's source length + 50, or twice the source where that is more."""
        return self.max_length or source_length + max(50, source_length)
