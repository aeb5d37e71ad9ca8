"""One call's work: search each line's parts, search again for what they lack, and join them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

from nmt_cli.text import markup
from nmt_cli.text.languages import base_code
from nmt_cli.text.pieces import Piece
from nmt_cli.translation.flags import worst_first
from nmt_cli.translation.options import TextOptions
from nmt_cli.translation.rescuing import Rescuer
from nmt_cli.translation.results import Hypothesis, Translation
from nmt_cli.translation.retrying import Retrier
from nmt_cli.translation.searching import Search, Searcher
from nmt_cli.translation.source.parts import NO_PREFIX, Line, Part, Prefix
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
        searches = [search for own in by_line for search in own]
        self.searcher.run(searches, on_progress)
        asked = self.searcher.options
        if not (self.options.raw or asked.nbest > 1 or asked.sampler):
            Rescuer(self.searcher, self.checker)(searches)
        if lacking := [search for search in searches if search.drafts[0].missing]:
            Retrier(self.searcher, self.preparer, self.constrainer)(lacking)
        for line, own in zip(lines, by_line, strict=True):
            if len(own) > line.sentences and not (self.options.raw or line.prefix):
                _mend_seams(own)
        self.searcher.attend([d for s in searches for d in s.drafts if self._needs_attention(s, d)])
        return by_line

    def as_pieces(self, line: Line, searches: list[Search]) -> list[TranslatedPieces]:
        """Return a line's hypotheses, the best first. The nth joins the nth draft of each part."""
        rows = zip(*(search.drafts for search in searches), strict=False) if searches else [()]
        hypotheses = [self._join(line, drafts) for drafts in rows]
        if len(hypotheses) > 1 and not self.searcher.options.mbr:
            hypotheses.sort(key=self._score, reverse=True)
        return hypotheses

    def as_text(self, line: Line, searches: list[Search]) -> Translation:
        found = self.as_pieces(line, searches)
        hypotheses = list(map(self._write, found))
        parts, sentences = len(searches) or 1, line.sentences or 1
        return Translation(line.text, hypotheses, parts, sentences, found[0].flags)

    def _begin(self, line: Line, index: int, part: Part) -> Search:
        if line.prefix and not index:
            prefix = Prefix.of(line.prefix, part.kept)
            request = self.searcher.request(part, *self.constrainer.typed(prefix))
            request.cap = max(request.cap, _LEAST_TYPED_CAP)
        else:
            prefix, request = NO_PREFIX, self.searcher.request(part)
        return Search(line, part, self.searcher.as_asked(request, line.number, index), prefix)

    def _needs_attention(self, search: Search, draft: Draft) -> bool:
        return bool(search.line.tags or self.options.alignment or draft.missing) or may_omit(draft)

    def _join(self, line: Line, drafts: Sequence[Draft]) -> TranslatedPieces:
        """Make one hypothesis from a draft for each part that was searched."""
        logprob = sum((draft.logprob for draft in drafts), 0.0)
        length = sum(len(draft.tokens) for draft in drafts)
        text, flags = "", set(line.flags)
        for draft in drafts:
            flags |= self.checker.flags(draft)
            text += gap_after(text) + draft.text if text and draft.text else draft.text
        pieces, links = list[Piece]([text] if text else []), list[Link]()
        if self._needs_restoring(line):
            placer = TagPlacer(self._words(line, drafts), line.tags)
            pieces, links = placer.pieces()
            flags |= placer.flags
        # An empty source has no search that the prefix could be forced on.
        pieces = pieces or [line.prefix.rstrip(" ")]
        return TranslatedPieces(pieces, worst_first(flags), logprob, length, links)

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
        return Hypothesis(
            "".join(texts), found.logprob, found.length, self._score(found), alignment
        )

    def _score(self, found: TranslatedPieces) -> float:
        return self.searcher.options.score(found.logprob, found.length) if found.length else 0.0


def _mend_seams(searches: list[Search]) -> None:
    for first, second in pairwise(searches):
        if is_seam(first.drafts[0], second.drafts[0]):
            first.drafts = list(map(left_open, first.drafts))
            second.drafts = list(map(continuing, second.drafts))
