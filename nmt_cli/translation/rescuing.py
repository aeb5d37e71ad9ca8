"""Replacing a best hypothesis that has clearly failed: a copy, a runaway, or one with a hole.

The search's own result stays, with its flag, unless another hypothesis is sound.
"""

from dataclasses import dataclass

from nmt_cli.translation.searching import Search, Searcher
from nmt_cli.translation.target.checks import Checker, may_omit, runs_away
from nmt_cli.translation.target.drafts import Draft

_HOPELESS = -2.0  # At a lower mean log-probability, as of an untrained model, nothing is sound.
_BEAM = 5  # A narrower search is run again at this width.
_SPARE_TOKENS = 4  # A runaway's new cap is twice its source's length, and this many more.
_MOST_LOSS = 3.0  # A wording whose log-probability is lower by more may have another meaning.


@dataclass
class Rescuer:
    searcher: Searcher
    checker: Checker

    def __call__(self, searches: list[Search]) -> None:
        failed = [s for s in searches if not s.prefix.text and self._has_failed(s.drafts[0])]
        tries = list(map(self._next_try, failed))
        self.searcher.run([again for again in tries if not again.drafts])
        beams = [self.searcher.drafts(again, again.request.beam) for again in tries]
        self.searcher.respell([draft for beam in beams for draft in beam])
        for search, again, beam in zip(failed, tries, beams, strict=True):
            old = search.drafts[0]
            new = next((draft for draft in beam if self._may_replace(old, draft)), None)
            if new:
                if self._is_runaway(old):  # The model is out of its depth with this source.
                    new.forced |= {"low_confidence"}
                search.request, search.drafts = again.request, [new]

    def _has_failed(self, draft: Draft) -> bool:
        if _is_hopeless(draft):
            return False
        return self._is_runaway(draft) or draft.has_hole or self.checker.is_copy(draft)

    def _is_runaway(self, draft: Draft) -> bool:
        """A cap that the user has chosen stays."""
        return self.searcher.options.max_length is None and (draft.capped or runs_away(draft))

    def _next_try(self, search: Search) -> Search:
        """Return a new search, or the same one if its beam has enough to choose from."""
        request = self.searcher.request(search.part)
        request.beam = max(request.beam, _BEAM)
        if self._is_runaway(search.drafts[0]):
            request.cap = min(request.cap, 2 * self.searcher.length(search.part) + _SPARE_TOKENS)
        is_same = (request.beam, request.cap) == (search.request.beam, search.request.cap)
        return search if is_same else Search(search.line, search.part, request)

    def _may_replace(self, old: Draft, new: Draft) -> bool:
        tolerated = {kept.flag for kept in old.missing}  # Another search will look for these.
        if self._is_runaway(old):
            tolerated.add("low_confidence")
        elif not self.checker.is_copy(old) and new.logprob < old.logprob - _MOST_LOSS:
            return False
        return self.checker.flags(new) <= tolerated and not (may_omit(new) or _is_hopeless(new))


def _is_hopeless(draft: Draft) -> bool:
    return draft.logprob < _HOPELESS * len(draft.tokens)
