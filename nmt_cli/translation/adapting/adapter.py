"""Steering searches with the memory's close matches, and catching results that go stale."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, starmap

from nmt_cli.engines.interface import Floats, Pair
from nmt_cli.memory import Match, Memory
from nmt_cli.search.processors.following import Following
from nmt_cli.text.spans import MARKER
from nmt_cli.text.words import capitalized
from nmt_cli.translation.adapting.guides import Precedent
from nmt_cli.translation.searching import Search, Searcher
from nmt_cli.translation.source.parts import Adaptation, Part, Prefix
from nmt_cli.translation.source.preparing import Preparer
from nmt_cli.translation.target.drafts import Draft
from nmt_cli.translation.target.respelling import decoded

_MATCHES = 3
_LEAST_SIMILARITY = 0.5
_MOST_DISTANCE_RATIO = 1.5  # A match may differ this many times as much as the best one does.
_TEMPERATURE = 0.12  # A match that is less similar by this much has 1/e of the weight.
_SHORTEST = 0.8  # A result should have this share of the tokens that its closest match suggests.
_SHORTFALL_COST = 1.0  # Each token that it lacks costs this, times the match's similarity.
_LONGEST = 4  # An approved text with this many times its source's tokens is no translation of it.

# A result is stale if it translates the match's source, and not its own. The old source's lead is
# the result's log-probability on the match's source, less that on its own.
_STALE = 0.5  # Above this lead, the part is searched again: with less trust, and then with none.
_SUSPECT = -1.0  # Above this lead, the result is flagged.
_LEAST_CHECKED = 0.6  # A less similar match cannot outweigh the new source.


@dataclass
class Adapter:
    memory: Memory
    searcher: Searcher
    preparer: Preparer
    renew_request: Callable[[Search], None]  # It is called after a search's part has changed.
    _steered: dict[Search, list[Precedent]] = field(default_factory=dict, init=False)
    _leads: dict[Draft, float] = field(default_factory=dict, init=False)

    def run(self, searches: Sequence[Search], on_progress: Callable[[float], None] | None) -> None:
        """Give each search its drafts."""
        steered = self._steered
        if not self.searcher.options.sampler:  # Samples come from the model's own distribution.
            steered |= {search: own for search in searches if (own := self._precedents(search))}
        self.searcher.attend([each.approved for own in steered.values() for each in own])
        for search, own in steered.items():
            self._steer(search, own, [None] * len(own))
        self.searcher.run(searches, on_progress)

        stale = self._stale(steered)
        pairs = [(search.part, each.approved) for search in stale for each in steered[search]]
        new_logprobs = iter(self._logprobs(pairs))
        for search in stale:
            self._steer(search, steered[search], [next(new_logprobs) for _ in steered[search]])
        self.searcher.run(stale)

        stale = self._stale(stale)
        for search in stale:
            del steered[search]
            search.part = search.part._replace(adaptation=None)
            self.renew_request(search)
        self.searcher.run(stale)

    def flag_stale(self) -> None:
        """Flag each draft that may follow the old source, also if it has come after `run`."""
        drafts = {search: search.drafts for search in self._steered if self._may_go_stale(search)}
        self._measure(drafts)
        for draft in chain.from_iterable(drafts.values()):
            if self._leads[draft] > _SUSPECT:
                draft.forced |= {"stale"}

    def _steer(
        self, search: Search, precedents: list[Precedent], new_logprobs: Sequence[Floats | None]
    ) -> None:
        weights = [math.exp(each.similarity / _TEMPERATURE) for each in precedents]
        shares = [weight / sum(weights) for weight in weights]
        guides = list(map(Precedent.guide, precedents, shares, new_logprobs))
        closest = precedents[0]
        least_length = _SHORTEST * closest.expected_length - 1  # The end is not counted.
        following = Following(guides, least_length, _SHORTFALL_COST * closest.similarity)
        adaptation = Adaptation(following, self._spellings(precedents))
        search.part = search.part._replace(adaptation=adaptation)
        self.renew_request(search)

    def _precedents(self, search: Search) -> list[Precedent]:
        """Return the matches that are to steer a search, the closest first."""
        part = search.part
        if self.searcher.is_redirected(search.line):
            return []
        matches = self.memory.close(part.with_spans, _MATCHES, _LEAST_SIMILARITY)
        drafts = (
            self._as_draft(match, search)
            for match in matches
            if 1 - match.similarity <= _MOST_DISTANCE_RATIO * (1 - matches[0].similarity)
        )
        usable = filter(_is_translation, drafts)
        return sorted((Precedent(d, part) for d in usable), key=lambda each: -each.similarity)

    def _as_draft(self, match: Match, search: Search) -> Draft:
        """Write a match as the model would have: with stand-ins, and without a list's marker."""
        source, target, subwords = match.source, match.target, self.searcher.subwords
        marker = MARKER.match(source)
        if marker and marker[0] != source and not MARKER.match(search.part.source.text):
            source = source[marker.end() :].strip()
            is_same = target.lower().startswith(marker[0].lower())  # It may be D) for d).
            target = (target[marker.end() :] if is_same else MARKER.sub("", target, 1)).strip()
        first_word = target.partition(" ")[0]  # One such as iPhone keeps its spelling.
        if search.part.source.text[0].isupper() and first_word == first_word.lower():
            target = capitalized(target)
        part = self.preparer.as_one_part(source, search.line.code)
        target = Prefix.of(target, part.kept).text
        tokens = [*subwords.encode_text(target, "target"), subwords.eos]
        return Draft(part, subwords, target, tokens)

    def _logprobs(self, pairs: list[tuple[Part, Draft]]) -> list[Floats]:
        searcher = self.searcher
        results = searcher.scheduler.force(list(starmap(self._pair, pairs)), cancel=searcher.cancel)
        return [forced.logprobs[len(searcher.given) :] for forced in results]

    def _spellings(self, precedents: list[Precedent]) -> dict[str, str]:
        """Map the approved words, as the subwords give them back, to their own spelling."""
        subwords = self.searcher.subwords
        words = (word for each in reversed(precedents) for word in each.approved.text.split())
        return {
            decoded(subwords, subwords.encode_text(word, "target")): word
            for word in words
            if not word.isascii()
        }

    def _stale(self, searches: Iterable[Search]) -> list[Search]:
        """Return the searches whose best results follow the old source."""
        best = {search: search.drafts[:1] for search in searches if self._may_go_stale(search)}
        self._measure(best)
        return [search for search, (draft,) in best.items() if self._leads[draft] > _STALE]

    def _may_go_stale(self, search: Search) -> bool:
        closest = self._steered[search][0]
        return closest.similarity >= _LEAST_CHECKED and closest.differs_in_words

    def _measure(self, drafts: dict[Search, list[Draft]]) -> None:
        """Note the old source's lead for each draft that has none yet."""
        pairs = [
            (self._steered[search][0].approved.part, draft)
            for search, own in drafts.items()
            for draft in own
            if draft not in self._leads
        ]
        for (_, draft), old_logprobs in zip(pairs, self._logprobs(pairs), strict=True):
            self._leads[draft] = old_logprobs.sum() - draft.logprob

    def _pair(self, part: Part, draft: Draft) -> Pair:
        return Pair(part.ids, (*self.searcher.given, *draft.tokens))


def _is_translation(draft: Draft) -> bool:
    """Tell whether an approved text has words, and is not far too long for its source."""
    return bool(draft.words) and 1 < len(draft.tokens) <= _LONGEST * len(draft.part.ids)
