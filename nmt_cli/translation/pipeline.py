"""One call's work: search each line's parts, search again for what they lack, and join them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

from nmt_cli.search.request import Request
from nmt_cli.text import markup
from nmt_cli.text.languages import base_code
from nmt_cli.text.pieces import Piece, shown
from nmt_cli.translation.adapting.exact import approved, has_tags, unescaped
from nmt_cli.translation.flags import worst_first
from nmt_cli.translation.options import TextOptions
from nmt_cli.translation.rescuing import Rescuer
from nmt_cli.translation.results import Hypothesis, Translation
from nmt_cli.translation.retrying import Retrier
from nmt_cli.translation.searching import Search, Searcher
from nmt_cli.translation.source.parts import Line, Part, Prefix
from nmt_cli.translation.source.preparing import Preparer
from nmt_cli.translation.source.sentences import gap_after
from nmt_cli.translation.target.checks import Checker, may_omit
from nmt_cli.translation.target.constraining import Constrainer
from nmt_cli.translation.target.drafts import Draft
from nmt_cli.translation.target.placing import Link, TagPlacer
from nmt_cli.translation.target.rejoining import continuing, is_seam, left_open
from nmt_cli.translation.target.restoring import Word, restore

_LEAST_TYPED_CAP = 6  # A typed word must be finished, whatever the cap.


class TranslatedPieces(NamedTuple):
    """A hypothesis for a whole line, before it is written in any markup."""

    pieces: list[Piece]
    flags: list[str]
    logprob: float
    length: int
    links: Sequence[Link] = ()
    origin: str = "model"


@dataclass
class Pipeline:
    options: TextOptions
    preparer: Preparer
    searcher: Searcher
    constrainer: Constrainer
    checker: Checker

    def run(
        self, lines: Sequence[Line], on_progress: Callable[[float], None] | None = None
    ) -> list[list[Search]]:
        """Return, for each line, the searches of the parts that are not copied."""
        by_line = [
            [self._begin(line, index, part) for index, part in enumerate(line.parts) if part.ids]
            for line in lines
        ]
        every = [search for own in by_line for search in own]
        searches = [search for search in every if not search.is_approved]
        adapter = None
        if memory := self.options.memory:
            from nmt_cli.translation.adapting.adapter import Adapter  # It imports the memory.

            adapter = Adapter(memory, self.searcher, self.preparer, self._ask)
            adapter.run(searches, on_progress)
        else:
            self.searcher.run(searches, on_progress)
        asked = self.searcher.options
        if not (self.options.raw or asked.nbest > 1 or asked.sampler):
            Rescuer(self.searcher, self.checker)(searches)
        if adapter:
            adapter.flag_stale()
        if lacking := [search for search in searches if search.drafts[0].missing]:
            Retrier(self.searcher, self.preparer, self.constrainer)(lacking)
        for line, own in zip(lines, by_line, strict=True):
            if len(own) > line.sentences and not (self.options.raw or line.prefix):
                _mend_seams(own)
        self.searcher.attend([d for s in every for d in s.drafts if self._needs_attention(s, d)])
        return by_line

    def as_pieces(self, line: Line, searches: list[Search]) -> list[TranslatedPieces]:
        """Return a line's hypotheses, the best first. The nth joins the nth draft of each part."""
        if line.approved:
            return [TranslatedPieces(line.approved.pieces, line.approved.flags, 0, 0, (), "memory")]
        origin = _origin(searches)
        hypotheses = [self._join(line, drafts, origin) for drafts in _rows(searches)]
        if len(hypotheses) > 1 and not self.searcher.options.mbr and origin == "model":
            hypotheses.sort(key=self._score, reverse=True)
        return hypotheses

    def as_text(self, line: Line, searches: list[Search]) -> Translation:
        found = self.as_pieces(line, searches)
        hypotheses = list(map(self._write, found))
        parts, sentences = len(searches) or 1, line.sentences or 1
        return Translation(line.text, hypotheses, parts, sentences, found[0].flags, found[0].origin)

    def _begin(self, line: Line, index: int, part: Part) -> Search:
        search = Search(line, part, Request(part.ids), index=index)
        if draft := self._approved(line, part):
            search.drafts = [draft]
        else:
            self._ask(search)
        return search

    def _approved(self, line: Line, part: Part) -> Draft | None:
        """Look up one sentence of a line. One with codes is left to steering, which places them."""
        memory, subwords = self.options.memory, self.searcher.subwords
        if not memory or line.prefix or part.capitals or self.searcher.is_redirected(line):
            return None
        if not all(isinstance(piece, str) for kept in part.kept for piece in kept.span):
            return None
        if not (match := approved(memory, self.options.glossary, [part.with_spans])):
            return None
        if self.options.markup != "none":
            match = unescaped(match, part.with_spans)
        text = shown(match.pieces).strip()
        if has_tags(text):  # They would be escaped, as a model's text is.
            return None
        tokens = [*subwords.encode_text(text, "target"), subwords.eos]
        draft = Draft(part._replace(kept=()), subwords, text, tokens, forced=frozenset(match.flags))
        draft.is_approved = True
        return draft

    def _ask(self, search: Search) -> None:
        """Give a search the request that the user has asked for."""
        line, part = search.line, search.part
        if line.prefix and not search.index:
            search.prefix = Prefix.of(line.prefix, part.kept)
            request = self.searcher.request(part, *self.constrainer.typed(search.prefix))
            request.cap = max(request.cap, _LEAST_TYPED_CAP)
        else:
            request = self.searcher.request(part)
        search.request = self.searcher.as_asked(request, line.number, search.index)

    def _needs_attention(self, search: Search, draft: Draft) -> bool:
        return bool(search.line.tags or self.options.alignment or draft.missing) or (
            not draft.is_approved and may_omit(draft)
        )

    def _join(self, line: Line, drafts: Sequence[Draft], origin: str) -> TranslatedPieces:
        """Make one hypothesis from a draft for each part that was searched."""
        text, flags = "", set(line.flags)
        logprob, length = 0.0, 0
        for draft in drafts:
            logprob += draft.logprob
            length += len(draft.tokens)
            flags |= draft.forced if draft.is_approved else self.checker.flags(draft)
            text += gap_after(text) + draft.text if text and draft.text else draft.text
        pieces, links = list[Piece]([text] if text else []), list[Link]()
        if self._needs_restoring(line):
            placer = TagPlacer(self._words(line, drafts), line.tags)
            pieces, links = placer.pieces()
            flags |= placer.flags
        # An empty source has no search that the prefix could be forced on.
        pieces = pieces or [line.prefix.rstrip(" ")]
        return TranslatedPieces(pieces, worst_first(flags), logprob, length, links, origin)

    def _needs_restoring(self, line: Line) -> bool:
        """Plain prose has nothing to put back, and is spared the cost of being cut into words."""
        if line.tags or self.options.alignment:
            return True
        return any(part.kept or part.capitals or not part.ids for part in line.parts)

    def _words(self, line: Line, drafts: Sequence[Draft]) -> list[Word]:
        translated, subwords = iter(drafts), self.searcher.subwords
        with_copies = [
            next(translated) if part.ids else Draft(part, subwords, part.source.text)
            for part in line.parts
        ]
        return restore(with_copies, base_code(self.searcher.direction.languages.target))

    def _write(self, found: TranslatedPieces) -> Hypothesis:
        texts = [markup.write(piece, self.options.markup) for piece in found.pieces]
        alignment = None
        if self.options.alignment:
            starts = list(accumulate(map(len, texts), initial=0))
            alignment = sorted([*source, starts[a], starts[b]] for source, (a, b) in found.links)
        score, flags = self._score(found), found.flags
        return Hypothesis("".join(texts), found.logprob, found.length, score, alignment, flags)

    def _score(self, found: TranslatedPieces) -> float:
        return self.searcher.options.score(found.logprob, found.length) if found.length else 0.0


def _rows(searches: list[Search]) -> Iterator[list[Draft]]:
    """Yield the drafts of each hypothesis. An approved sentence is the same in all of them."""
    count = min((len(search.drafts) for search in searches if not search.is_approved), default=1)
    for rank in range(count):
        yield [search.drafts[0 if search.is_approved else rank] for search in searches]


def _origin(searches: list[Search]) -> str:
    if not any(search.is_approved or search.part.adaptation for search in searches):
        return "model"
    return "memory" if all(search.is_approved for search in searches) else "adapted"


def _mend_seams(searches: list[Search]) -> None:
    for first, second in pairwise(searches):
        if is_seam(first.drafts[0], second.drafts[0]):
            first.drafts = list(map(left_open, first.drafts))
            second.drafts = list(map(continuing, second.drafts))
