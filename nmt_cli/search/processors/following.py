"""Steering a search towards approved translations of similar sources.

Each hypothesis has a position in each translation. The token at that position gets a head start,
and leaving the translation or skipping its tokens has a cost. All amounts are in nats.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple, Self

from nmt_cli.search.processors.interface import NO_TOKEN, Extensions, Processor

_WORDS_AHEAD = 3  # A hypothesis may go on at this many of the next words.
_LEAST_TRUST = 0.3  # It may not go on at a word that is trusted less.
_LONGEST_JUMP = 6  # A short token that stands further ahead than this is a coincidence.
_AFTER_ONE_TOKEN = 0.8  # One token in common is weak evidence, so the next word gains less.
_IN_STEP = 2  # After this many tokens in common, a hypothesis is following the translation.


class GuideToken(NamedTuple):
    id: int
    trust: float  # It is 1 if the token's source words are unchanged, and 0 if they are gone.
    head_start: float
    starts_word: bool
    is_distinctive: bool  # A hypothesis that writes it jumps to this place, however far.


class Position(NamedTuple):
    next: int  # This is the index of the token that the translation has next.
    run: int  # The hypothesis ends with this many of the translation's tokens, up to `_IN_STEP`.


class Offers(NamedTuple):
    """What a guide adds to each next token's score, and takes from it, at one position."""

    named: dict[int, tuple[float, float]]  # Each of these tokens has a head start and a cost.
    cost: float  # Any other token costs this.


@dataclass(eq=False)
class Guide:
    """One approved translation, which ends with end-of-sentence."""

    tokens: Sequence[GuideToken]
    share: float  # The shares of a search's guides add up to 1.
    leaving_cost: float
    mid_word_cost: float  # Leaving in the middle of a word costs this much more.
    skipping_cost: float  # Each trusted token that is left out costs this.
    _offers: dict[Position, Offers] = field(default_factory=dict, init=False)

    def offers(self, position: Position) -> Offers:
        if position not in self._offers:
            self._offers[position] = self._make_offers(*position)
        return self._offers[position]

    def after(self, position: Position, token: int) -> Position:
        """Return where a hypothesis is in the translation once it has written `token`."""
        at = position.next
        if self.tokens[at].id == token:
            return Position(min(at + 1, len(self.tokens) - 1), min(position.run + 1, _IN_STEP))
        if places := [index for index, own in enumerate(self.tokens[:-1]) if own.id == token]:
            # A place ahead is likelier than one behind.
            place = min(places, key=lambda to: to - at if to >= at else 2 * (at - to) + 3)
            if 0 <= place - at <= _LONGEST_JUMP or self.tokens[place].is_distinctive:
                return Position(place + 1, 1)
        return Position(at, 0)

    def _make_offers(self, at: int, run: int) -> Offers:
        tokens, here, end = self.tokens, self.tokens[at], len(self.tokens) - 1
        named = dict[int, tuple[float, float]]()
        leaving = self.leaving_cost * here.trust if run == _IN_STEP else 0.0
        if run:
            is_tentative = run < _IN_STEP and here.starts_word
            named[here.id] = here.head_start * (_AFTER_ONE_TOKEN if is_tentative else 1), 0.0
            leaving += 0.0 if here.starts_word else self.mid_word_cost * here.trust
        later = range(at + 1 if run else at, end)
        word_starts = (i for i in later if tokens[i].starts_word and tokens[i].trust > _LEAST_TRUST)
        for index in islice(word_starts, _WORDS_AHEAD):
            cost = self._skipping(at, index) + (leaving if run == _IN_STEP else 0.0)
            named.setdefault(tokens[index].id, (tokens[index].head_start, cost))
        named.setdefault(tokens[end].id, (0.0, leaving + self._skipping(at, end)))
        return Offers(named, leaving)

    def _skipping(self, start: int, end: int) -> float:
        return self.skipping_cost * sum(token.trust for token in self.tokens[start:end])


Positions = tuple[Position, ...]


@dataclass(frozen=True, eq=False)
class Following(Processor):
    """A token's bonus is the mean of its guides' bonuses. The state has a position in each."""

    guides: Sequence[Guide]
    least_length: float  # A hypothesis that ends with fewer tokens has probably left words out.
    shortfall_cost: float  # Each token that it lacks costs this.
    prefix: Sequence[int] = ()  # The hypotheses start after these tokens.

    extra_candidates = 2

    def after_prefix(self, prefix: Sequence[int]) -> Self:
        return replace(self, prefix=prefix)

    def start(self) -> Positions:
        state = tuple(Position(0, _IN_STEP) for _ in self.guides)
        for token in self.prefix:
            state = self.after(state, token)
        return state

    def named(self, state: Positions) -> set[int]:
        pairs = zip(self.guides, state, strict=True)
        return {token for guide, position in pairs for token in guide.offers(position).named}

    def rescore(self, extensions: Extensions, states: list[Positions]) -> None:
        rows = zip(extensions.tokens.tolist(), extensions.logprobs.tolist(), states, strict=True)
        for row, (tokens, logprobs, state) in enumerate(rows):
            bonuses = [0.0] * len(tokens)
            for guide, position in zip(self.guides, state, strict=True):
                named, other_cost = guide.offers(position)
                for column, token in enumerate(tokens):
                    head_start, cost = named.get(token, (0.0, other_cost))
                    # No token's score rises above 0, or a hypothesis would gain by its length.
                    bonuses[column] += guide.share * (min(head_start, -logprobs[column]) - cost)
            extensions.bonuses[row] += bonuses
        lengths = len(self.prefix) + (extensions.history != NO_TOKEN).sum(1)
        extensions.bonuses[:, 0] -= self.shortfall_cost * (self.least_length - lengths).clip(0)

    def after(self, state: Positions, token: int) -> Positions:
        pairs = zip(self.guides, state, strict=True)
        return tuple(guide.after(position, token) for guide, position in pairs)
