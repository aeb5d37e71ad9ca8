"""The options of a search, checked before any work."""

from dataclasses import dataclass
from numbers import Integral, Real

from nmt_cli.errors import NmtError, option

MAX_BEAM = 256
MAX_ALPHA = 10
DEFAULT_ALPHA = {"average": 1.0, "wu": 0.6, "none": 0.0}
_MAX_CAP = 1 << 31
_MBR_TEMPERATURE = 0.5  # At 1, label smoothing puts a stray token into most samples.


@dataclass(frozen=True)
class SearchOptions:
    beam: int = 5
    nbest: int = 1
    length_norm: str = "average"
    alpha: float | None = None
    max_length: int | None = None
    batch_size: int | None = None
    sample: bool = False
    mbr: int | None = None
    temperature: float | None = None
    top_k: int | None = None
    top_p: float | None = None
    seed: int = 1
    end_penalty: float | None = None
    repetition_penalty: float | None = None

    def __post_init__(self) -> None:
        check_whole(beam=self.beam, nbest=self.nbest, seed=self.seed)
        check_whole(max_length=self.max_length or 0, batch_size=self.batch_size or 0)
        check_whole(mbr=self.mbr or 0, top_k=self.top_k or 0)
        self._check_ranges()
        if not self.sampler and not 1 <= self.nbest <= self.beam:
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

    def _check_ranges(self) -> None:
        ranges = {
            "beam": (1, MAX_BEAM),
            "alpha": (0, MAX_ALPHA),
            "mbr": (1, MAX_BEAM),
            "temperature": (0.001, 100),
            "top_k": (1, _MAX_CAP),
            "top_p": (0.001, 1),
            "end_penalty": (0, 100),
            "repetition_penalty": (0, 100),
            "seed": (0, 2**32 - 1),
        }
        if self.sampler:
            ranges["nbest"] = 1, self.mbr or MAX_BEAM
        for name, (least, most) in ranges.items():
            if (value := getattr(self, name)) is None:
                continue
            if not (isinstance(value, Real) and least <= float(value) <= most):
                raise NmtError(f"{option(name)} must be from {least} to {most:,}, not {value!r}.")
            if name in ("temperature", "top_k", "top_p") and not self.sampler:
                raise NmtError(
                    f"{option(name)} is for sampling. Add {option('sample', True)} or "
                    f"{option('mbr', 16)}."
                )
            if name.endswith("penalty") and value and self.sampler:
                raise NmtError(f"{option(name)} is for beam search, and not for sampling.")

    @property
    def sampler(self) -> bool:
        """Say whether the search draws its tokens."""
        return bool(self.sample or self.mbr)

    @property
    def sampling_temperature(self) -> float:
        return self.temperature or (1.0 if self.sample else _MBR_TEMPERATURE)

    @property
    def leaves_penalties(self) -> bool:
        """Say whether the penalties that training has fitted may be used."""
        given = self.alpha, self.end_penalty, self.repetition_penalty
        return self.length_norm == "average" and given == (None,) * 3 and not self.sampler

    @property
    def width(self) -> int:
        """Return how many hypotheses a sentence's search ends with."""
        return self.mbr or (self.nbest if self.sample else self.beam)

    def cap(self, source_length: int) -> int:
        """Return the paper's source length + 50, or twice the source where that is more."""
        return min(self.max_length or source_length + max(50, source_length), _MAX_CAP)

    def score(self, logprob: float, length: int) -> float:
        """Apply length normalisation."""
        if self.length_norm == "none":
            return logprob
        alpha = DEFAULT_ALPHA[self.length_norm] if self.alpha is None else self.alpha
        divisor = length if self.length_norm == "average" else (5 + length) / 6
        return float(logprob / divisor**alpha)


def check_whole(**numbers: object) -> None:
    for name, number in numbers.items():
        if not isinstance(number, Integral):
            raise NmtError(f"{option(name)} must be a whole number, not {number!r}.")
