"""Constrained search, with dynamic beam allocation (Post and Vilar 2018).

A hypothesis that places a term pays for it at once, and would lose to those that put it off. So
hypotheses compete only with those that have come as far, and each such bank gets its places.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from nmt_cli.engines.interface import Floats, Ints

Tokens = tuple[int, ...]


class Constraint(Protocol):
    """What a hypothesis has still to do."""

    @property
    def bank(self) -> tuple[int, ...]:
        """Higher for one that has come further."""

    def wanted(self) -> Sequence[int]:
        """The tokens that would take it further."""

    def after(self, token: int) -> "Constraint | None":
        """None if the token may not come next."""


@dataclass(frozen=True)
class Phrases:
    """Each must appear, in any order and in one of its forms, before the sentence may end."""

    unmet: tuple[frozenset[Tokens], ...]
    eos: int
    avoided: frozenset[Tokens] = frozenset()  # These must not appear, but as part of a phrase.
    begun: Tokens = ()  # The last tokens, as far as they start a form of an unmet phrase.
    recent: Tokens = ()  # The same for an avoided one.

    @property
    def bank(self) -> tuple[int, ...]:
        return -len(self.unmet), len(self.begun)

    def wanted(self) -> Sequence[int]:
        forms, at = (form for phrase in self.unmet for form in phrase), len(self.begun)
        return sorted({form[at] for form in forms if form[:at] == self.begun})

    def after(self, token: int) -> "Phrases | None":
        if token == self.eos:
            return None if self.unmet else self
        unmet, begun = self.unmet, _overlap((*self.begun, token), self.unmet)
        recent = () if begun else _overlap((*self.recent, token), [self.avoided])
        if recent in self.avoided:
            return None
        for index, phrase in enumerate(unmet):
            if begun in phrase:
                return Phrases(unmet[:index] + unmet[index + 1 :], self.eos, self.avoided)
        return Phrases(unmet, self.eos, self.avoided, begun, recent)


def allocate(
    states: Sequence[Constraint], tokens: Ints, totals: Floats, places: int
) -> dict[int, Constraint]:
    """Choose among one sentence's extensions, [rows, C]. Returns their states by flat index.

    The best of each bank comes first, from the highest bank down, then each one's second best.
    """
    taken, seen, ranked = Counter[tuple[int, ...]](), set(), []
    order = np.argsort(-totals, axis=None, kind="stable")[: (totals > -np.inf).sum()]
    for index, token in zip(order.tolist(), tokens.take(order).tolist(), strict=True):
        row = index // totals.shape[1]
        if (row, token) not in seen and (state := states[row].after(token)):
            ranked.append((-taken[state.bank], state.bank, index, state))
            taken[state.bank] += 1
        seen.add((row, token))
    ranked.sort(key=lambda entry: entry[:2], reverse=True)
    return {index: state for _, _, index, state in ranked[:places]}


def _overlap(tokens: Tokens, phrases: Sequence[frozenset[Tokens]]) -> Tokens:
    """The longest end of `tokens` that some form starts with."""
    while tokens and not any(form[: len(tokens)] == tokens for each in phrases for form in each):
        tokens = tokens[1:]
    return tokens
