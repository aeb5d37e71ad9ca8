"""Searching with the memory's matches, and making sure that no result says what only they say."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from nmt_cli.engines.interface import Floats, Pair
from nmt_cli.memory import Match, Memory
from nmt_cli.search.processors.following import Following
from nmt_cli.text.pieces import shown
from nmt_cli.text.spans import MARKER
from nmt_cli.translation.adapting.guides import Precedent
from nmt_cli.translation.searching import Search, Searcher
from nmt_cli.translation.source.parts import Adaptation, Part, Prefix
from nmt_cli.translation.source.preparing import Preparer
from nmt_cli.translation.target.alignment import token_weights
from nmt_cli.translation.target.drafts import Draft
from nmt_cli.translation.target.respelling import decoded

_MATCHES = 3
_LEAST_SIMILARITY = 0.4
_WITHIN = 0.2  # A match that is less similar than the best by more than this is left out.
_TEMPERATURE = 0.12  # A match that is less similar by this much has 1/e of the weight.
_LONGEST = 4  # An approved text with this many times its source's tokens is no translation of it.
_SEARCHES_AT_ONCE = 128  # Each match holds all its layers' attention until it is reduced.

# A result is stale if the match's source explains it better than its own source does. These two
# are differences between those log-probabilities.
_STALE = 2.5  # Above this, the part is translated again without the match.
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
        closest = dict[Search, Precedent]()
        if not self.searcher.options.sampler:  # Samples come from the model's own distribution.
            for start in range(0, len(searches), _SEARCHES_AT_ONCE):
                closest |= self._steer(searches[start : start + _SEARCHES_AT_ONCE])
        self.searcher.run(searches, on_progress)
        stale = self._stale(closest)
        for search in stale:
            search.part = search.part._replace(adaptation=None)
            self.begin(search)
        self.searcher.run(stale)

    def _steer(self, searches: Sequence[Search]) -> dict[Search, Precedent]:
        """Give guides to the searches that have close matches. Return the closest of each."""
        found = {search: own for search in searches if (own := self._precedents(search))}
        logprobs = self._force([each.approved for own in found.values() for each in own])
        for search, own in found.items():
            weights = [math.exp(each.similarity / _TEMPERATURE) for each in own]
            guides = [
                each.guide(next(logprobs), weight / sum(weights))
                for each, weight in zip(own, weights, strict=True)
            ]
            adaptation = Adaptation(Following(guides), self._spellings(own))
            search.part = search.part._replace(adaptation=adaptation)
            self.begin(search)
        return {search: own[0] for search, own in found.items()}

    def _precedents(self, search: Search) -> list[Precedent]:
        """Return the matches that are to steer a search, the closest first."""
        part = search.part
        spans = ((kept.start, kept.end, shown(kept.span)) for kept in part.kept if kept.span)
        matches = self.memory.close(part.source.edited(spans).text, _MATCHES, _LEAST_SIMILARITY)
        drafts = (
            self._as_draft(match, search)
            for match in matches
            if match.similarity >= matches[0].similarity - _WITHIN
        )
        usable = (d for d in drafts if 1 < len(d.tokens) <= _LONGEST * len(d.part.ids) and d.words)
        return sorted((Precedent(d, part) for d in usable), key=lambda each: -each.similarity)

    def _as_draft(self, match: Match, search: Search) -> Draft:
        """Write a match as the model would have: with stand-ins, and without a list's marker."""
        source, target, subwords = match.source, match.target, self.searcher.subwords
        if not MARKER.match(search.part.source.text) and MARKER.match(source):
            source, target = (MARKER.sub("", side, 1).strip() for side in (source, target))
        part = self.preparer.as_one_part(source, search.line.code)
        target = Prefix.of(target, part.kept).text
        tokens = [*subwords.encode_text(target, "target"), subwords.eos]
        return Draft(part, subwords, target, tokens)

    def _force(self, drafts: list[Draft]) -> Iterator[Floats]:
        """Give each draft its attention, and return its tokens' log-probabilities."""
        given, logprobs = len(self.searcher.given), []
        pairs = [self._pair(draft.part, draft) for draft in drafts]
        results = self.searcher.whole.force(pairs, cancel=self.searcher.cancel, attention=True)
        for draft, forced in zip(drafts, results, strict=True):
            assert forced.attention is not None
            draft.attention = token_weights(forced.attention[given:])
            logprobs.append(forced.logprobs[given:])
        return iter(logprobs)

    def _spellings(self, precedents: list[Precedent]) -> dict[str, str]:
        """Map the approved words, as the subwords give them back, to their own spelling."""
        subwords = self.searcher.subwords
        words = (word for each in reversed(precedents) for word in each.approved.text.split())
        return {
            decoded(subwords, subwords.encode_text(word, "target")): word
            for word in words
            if not word.isascii()
        }

    def _stale(self, closest: dict[Search, Precedent]) -> list[Search]:
        """Return the searches whose results follow the old source. Flag those that may."""
        checked = [
            (search, precedent)
            for search, precedent in closest.items()
            if precedent.similarity >= _CHECKED and precedent.differs_in_words
        ]
        pairs = [self._pair(each.approved.part, search.drafts[0]) for search, each in checked]
        results = self.searcher.whole.force(pairs, cancel=self.searcher.cancel)
        stale = []
        for (search, _), forced in zip(checked, results, strict=True):
            draft = search.drafts[0]
            lead = forced.logprobs[len(self.searcher.given) :].sum() - draft.logprob
            if lead > _STALE:
                stale.append(search)
            elif lead > _SUSPECT:
                draft.forced |= {"stale"}
        return stale

    def _pair(self, part: Part, draft: Draft) -> Pair:
        return Pair(part.ids, (*self.searcher.given, *draft.tokens))
