"""Penalties for ending and for repeating a token, which weak models do too readily."""

from dataclasses import dataclass

from nmt_cli.search.processors.interface import Extensions, Processor

REPETITION_WINDOW = 12  # A token is a repeat if it is among this many before it.


@dataclass(frozen=True)
class Penalties(Processor):
    end: float
    repetition: float

    extra_candidates = REPETITION_WINDOW

    def rescore(self, extensions: Extensions, states: list[None]) -> None:
        recent = extensions.history[:, -REPETITION_WINDOW:]
        is_repeat = (extensions.tokens[:, :, None] == recent[:, None]).any(2)
        extensions.bonuses[is_repeat] -= self.repetition
        extensions.bonuses[:, 0] -= self.end
