"""What translating and scoring return."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Hypothesis:
    text: str
    logprob: float  # Natural log, summed over the tokens.
    length: int  # Generated tokens, end-of-sentence included.
    score: float  # `logprob` after length normalisation.


@dataclass(frozen=True)
class Translation:
    source: str
    hypotheses: list[Hypothesis]  # Best first.
    parts: int = 1  # More than one if the source was too long for the model and was split.

    @property
    def text(self) -> str:
        return self.hypotheses[0].text


@dataclass(frozen=True)
class Score:
    logprob: float
    length: int
    score: float
    tokens: list[str]
    token_logprobs: list[float]
