"""Searching with the memory's matches, and making sure that no result says what only they say."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import starmap

from nmt_cli.engines.interface import Floats, Pair
from nmt_cli.memory import Match, Memory
from nmt_cli.search.processors.following import Following
from nmt_cli.text.spans import MARKER
from nmt_cli.text.words import capitalized
from nmt_cli.translation.adapting.guides import Precedent
from nmt_cli.translation.searching import Search, Searcher
from nmt_cli.translation.source.parts import Adaptation, Part, Prefix
from nmt_cli.translation.source.preparing import Preparer
from nmt_cli.translation.target.alignment import token_weights
from nmt_cli.translation.target.drafts import Draft
from nmt_cli.translation.target.respelling import decoded

_MATCHES = 3
_LEAST_SIMILARITY = 0.5
_FURTHEST = 1.5  # A match that differs this many times as much as the best is left out.
_TEMPERATURE = 0.12  # A match that is less similar by this much has 1/e of the weight.
_SHORTEST = 0.8  # A result should have this share of the tokens that its closest match suggests.
_SHORTFALL = 1.0  # Each token that it lacks costs this, times the match's similarity.
_LONGEST = 4  # An approved text with this many times its source's tokens is no translation of it.
_FORCED_AT_ONCE = 512  # Each match holds all its layers' attention until it is reduced.

# A result is stale if the match's source explains it better than its own source does. These two
# are differences between those log-probabilities.
_STALE = 0.5  # Above this, the part is searched again: with less trust, and then with none.
_SUSPECT = -1.0  # Above this, the result is flagged.
_CHECKED = 0.6  # A less similar match cannot outweigh the new source.


@dataclass
class Adapter:
    memory: Memory
    searcher: Searcher
    preparer: Preparer
    begin: Callable[[Search], None]  # It gives a search a new request for its part.

    def run(self, searches: Sequence[Search], on_progress: Callable[[float], None] | None) -> None:
        """Give each search its drafts."""
        found = dict[Search, list[Precedent]]()
        if not self.searcher.options.sampler:  # Samples come from the model's own distribution.
            found = {search: own for search in searches if (own := self._precedents(search))}
        self._force([precedent for own in found.values() for precedent in own])
        for search, own in found.items():
            self._steer(search, own, [None] * len(own))
        self.searcher.run(searches, on_progress)

        found = self._stale(found)
        pairs = [(search.part, each.approved) for search, own in found.items() for each in own]
        new_logprobs = iter(self._logprobs(pairs))
        for search, own in found.items():
            self._steer(search, own, [next(new_logprobs) for _ in own])
        self.searcher.run(list(found))

        found = self._stale(found)
        for search in found:
            search.part = search.part._replace(adaptation=None)
            self.begin(search)
        self.searcher.run(list(found))

    def _steer(
        self, search: Search, precedents: list[Precedent], new_logprobs: Sequence[Floats | None]
    ) -> None:
        weights = [math.exp(each.similarity / _TEMPERATURE) for each in precedents]
        shares = [weight / sum(weights) for weight in weights]
        guides = list(map(Precedent.guide, precedents, shares, new_logprobs))
        closest = precedents[0]
        least_length = _SHORTEST * closest.expected_length - 1  # The end is not counted.
        following = Following(guides, least_length, _SHORTFALL * closest.similarity)
        adaptation = Adaptation(following, self._spellings(precedents))
        search.part = search.part._replace(adaptation=adaptation)
        self.begin(search)

    def _precedents(self, search: Search) -> list[Precedent]:
        """Return the matches that are to steer a search, the closest first."""
        part = search.part
        matches = self.memory.close(part.with_spans, _MATCHES, _LEAST_SIMILARITY)
        drafts = (
            self._as_draft(match, search)
            for match in matches
            if 1 - match.similarity <= _FURTHEST * (1 - matches[0].similarity)
        )
        usable = (d for d in drafts if 1 < len(d.tokens) <= _LONGEST * len(d.part.ids) and d.words)
        return sorted((Precedent(d, part) for d in usable), key=lambda each: -each.similarity)

    def _as_draft(self, match: Match, search: Search) -> Draft:
        """Write a match as the model would have: with stand-ins, and without a list's marker."""
        source, target, subwords = match.source, match.target, self.searcher.subwords
        if not MARKER.match(search.part.source.text) and (marker := MARKER.match(source)):
            source = source[marker.end() :].strip()
            is_same = target.lower().startswith(marker[0].lower())  # It may be D) for d).
            target = (target[marker.end() :] if is_same else MARKER.sub("", target, 1)).strip()
        if (
            search.part.source.text[0].isupper()
            and target.split()[:1] == target.lower().split()[:1]
        ):
            target = capitalized(target)  # A word such as iPhone keeps its spelling.
        part = self.preparer.as_one_part(source, search.line.code)
        target = Prefix.of(target, part.kept).text
        tokens = [*subwords.encode_text(target, "target"), subwords.eos]
        return Draft(part, subwords, target, tokens)

    def _force(self, precedents: list[Precedent]) -> None:
        """Give each precedent its attention and its log-probabilities."""
        given, searcher = len(self.searcher.given), self.searcher
        for start in range(0, len(precedents), _FORCED_AT_ONCE):
            group = precedents[start : start + _FORCED_AT_ONCE]
            pairs = [self._pair(each.approved.part, each.approved) for each in group]
            results = searcher.whole.force(pairs, cancel=searcher.cancel, attention=True)
            for precedent, forced in zip(group, results, strict=True):
                assert forced.attention is not None
                precedent.approved.attention = token_weights(forced.attention[given:])
                precedent.logprobs = forced.logprobs[given:]

    def _logprobs(self, pairs: list[tuple[Part, Draft]]) -> list[Floats]:
        searcher = self.searcher
        results = searcher.whole.force(list(starmap(self._pair, pairs)), cancel=searcher.cancel)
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

    def _stale(self, found: dict[Search, list[Precedent]]) -> dict[Search, list[Precedent]]:
        """Keep the searches whose results follow the old source. Flag those that may."""
        checked = [
            search
            for search, (closest, *_) in found.items()
            if closest.similarity >= _CHECKED and closest.differs_in_words
        ]
        pairs = [(found[search][0].approved.part, search.drafts[0]) for search in checked]
        stale = {}
        for search, old_logprobs in zip(checked, self._logprobs(pairs), strict=True):
            draft = search.drafts[0]
            lead = old_logprobs.sum() - draft.logprob
            if lead > _STALE:
                stale[search] = found[search]
            elif lead > _SUSPECT:
                draft.forced |= {"stale"}
        return stale

    def _pair(self, part: Part, draft: Draft) -> Pair:
        return Pair(part.ids, (*self.searcher.given, *draft.tokens))
