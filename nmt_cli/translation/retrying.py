"""Searching again for the spans and terms that a first search has lost.

What is still missing afterwards is put in when the line is written.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from nmt_cli.text.words import capitalized
from nmt_cli.translation.searching import Search, Searcher
from nmt_cli.translation.source.parts import Kept
from nmt_cli.translation.source.preparing import Preparer
from nmt_cli.translation.target.constraining import Constrainer
from nmt_cli.translation.target.drafts import Draft

_BEAM = 3  # A second search is narrow, for speed, but wide enough to try several articles.
_ROUNDS = 16  # Each round places one more term in a part.
_LEAST_LENGTH = 0.75  # A second try that is shorter than this share of the first has lost words.
_MOST_LOSS = 0.4  # If the mean log-probability falls by more, a term has confused the model.


@dataclass
class Retrier:
    searcher: Searcher
    preparer: Preparer
    constrainer: Constrainer

    def __call__(self, searches: list[Search]) -> None:
        # The user has typed a prefix for the source as it is, so that source stays.
        changeable = [search for search in searches if not search.prefix.text]
        self._leave_out_spans(changeable)
        self._give_terms(changeable)
        for _ in range(_ROUNDS):
            if not (lacking := [s for s in searches if _lacking(s.drafts[0])]):
                break
            searches = self._place_terms(lacking)

    def _leave_out_spans(self, searches: list[Search]) -> None:
        """A model that does not copy a stand-in is confused by it, and does better without."""
        lost = (
            {kept: "" for kept in search.drafts[0].missing if kept.flag == "protected"}
            for search in searches
        )
        for search, again in self._with_words(searches, lost):
            _adopt(search, again, [])

    def _give_terms(self, searches: list[Search]) -> None:
        """Put each term's translation in the source. A model that copies it builds on it."""
        given = ({k: _in_source(s, k) for k in _lacking(s.drafts[0])} for s in searches)
        for search, again in self._with_words(searches, given):
            old, new = search.drafts[0], again.drafts[0]
            is_sure = new.logprob / len(new.tokens) > old.logprob / len(old.tokens) - _MOST_LOSS
            is_whole = len(new.text) > _LEAST_LENGTH * len(old.text)
            if is_sure and is_whole and len(new.missing) < len(old.missing):
                _adopt(search, again, [])

    def _place_terms(self, searches: list[Search]) -> list[Search]:
        """Force the first missing term of each search, and return those where that has worked."""
        self.searcher.attend([search.drafts[0] for search in searches])
        tries = [(search, *self._constrained(search)) for search in searches]
        tries = [each for each in tries if each[1].request.cap > 1]  # A term needs some room.
        self.searcher.run([again for _, again, _, _ in tries])
        placed = []
        for search, again, kept, length in tries:
            old, new = search.drafts[0], again.drafts[0]
            # After a strange word, a model may stop short or translate the term once more.
            if abs(len(new.text) - length) < 4 + length / 20 and new.count(kept) > old.count(kept):
                _adopt(search, again, [kept.flag])
                placed.append(search)
        return placed

    def _with_words(
        self, searches: list[Search], changes: Iterable[dict[Kept, str]]
    ) -> list[tuple[Search, Search]]:
        """Change the sources' words, and return each changed search beside its new try."""
        tries = []
        for search, words in zip(searches, changes, strict=True):
            part = self.preparer.replacing(search.part, words, search.line.code) if words else None
            if part and part.source.text not in ("", search.part.source.text):
                request = self.searcher.request(part)
                request.beam = max(self.searcher.options.nbest, min(request.beam, _BEAM))
                tries.append((search, Search(search.line, part, request)))
        self.searcher.run([again for _, again in tries])
        return tries

    def _constrained(self, search: Search) -> tuple[Search, Kept, int]:
        """Return a search that forces a term, that term, and the expected length of its text."""
        draft = search.drafts[0]
        places = [(draft.rivals(kept), kept) for kept in _lacking(draft)]
        rivals, kept = min(places, key=lambda place: place[0].start)
        start = self.constrainer.term(draft, kept, rivals)
        request = self.searcher.request(search.part, *start)
        request.beam = max(self.searcher.options.nbest, _BEAM)
        replaced = draft.words[rivals[-1]][1] - draft.words[rivals[0]][0] if rivals else 0
        length = len(draft.text) - replaced + len(kept.forms[0])
        return Search(search.line, search.part, request, search.prefix), kept, length


def _lacking(draft: Draft) -> list[Kept]:
    """Return the terms and entities that a draft lacks."""
    return [kept for kept in draft.missing if kept.flag != "protected"]


def _in_source(search: Search, kept: Kept) -> str:
    """Return a term's translation as it is to stand in the source."""
    is_first = not kept.start and search.part.source.text[0].isupper()
    return capitalized(kept.forms[0]) if is_first else kept.forms[0]


def _adopt(search: Search, again: Search, flags: list[str]) -> None:
    """Replace a search's result with that of `again`. `flags` name what was put in by force."""
    for draft in again.drafts:
        draft.forced = search.drafts[0].forced.union(flags)
    search.part, search.request, search.drafts = again.part, again.request, again.drafts
