"""What translating, scoring and tracing return."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Hypothesis:
    text: str
    logprob: float  # Natural log, summed over the tokens.
    length: int  # Generated tokens, end-of-sentence included.
    score: float  # `logprob` after length normalisation.
    # On request, each linked pair of words has its source's start and end, and its target's.
    alignment: list[list[int]] | None = None
    flags: list[str] = field(default_factory=list)  # They say what to check in it.


@dataclass(frozen=True)
class Translation:
    source: str
    hypotheses: list[Hypothesis]  # Best first.
    parts: int = 1  # It is more than `sentences` if a sentence was too long, and was split.
    sentences: int = 1  # It is more than 1 only with `split_sentences`, or blocks of HTML.
    flags: list[str] = field(default_factory=list)  # What to check in the best hypothesis.
    origin: str = "model"  # It is "memory" for an exact match, and "adapted" after a close one.
    language: str | None = None  # This is the source's language, if it was detected.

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


@dataclass(frozen=True)
class Extension:
    prefix: str  # The hypothesis so far.
    token: str  # The subword that would follow it.
    logprob: float  # It covers the prefix and the token.
    ended: bool  # Whether the token is end-of-sentence.


@dataclass(frozen=True)
class TraceStep:
    kept: list[Extension]  # One for each place in the beam, best first.
    pruned: list[Extension]  # The best few of the others.


@dataclass(frozen=True)
class Trace:
    source: str
    steps: list[TraceStep]
    hypotheses: list[Hypothesis]  # All that finished, best first.
