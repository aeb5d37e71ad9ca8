"""One call's work: search each part, search again for what it lacks, and write the lines."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from nmt_cli.text.languages import base_code
from nmt_cli.translation.flags import FLAGS, flags_of, may_omit
from nmt_cli.translation.options import TextOptions
from nmt_cli.translation.results import Hypothesis, Translation
from nmt_cli.translation.retrying import Retrier
from nmt_cli.translation.searching import Search, Searcher
from nmt_cli.translation.source.parts import NO_PREFIX, Line, Part, Prefix
from nmt_cli.translation.source.preparing import Preparer
from nmt_cli.translation.source.splitting import gap_after
from nmt_cli.translation.target.constraining import Constrainer
from nmt_cli.translation.target.drafts import Draft
from nmt_cli.translation.target.restoring import Word, restore
from nmt_cli.translation.target.tags import Writer

_LEAST_TYPED_CAP = 6  # So that a typed word is finished, whatever the cap.


@dataclass
class Job:
    options: TextOptions
    preparer: Preparer
    searcher: Searcher
    constrainer: Constrainer
    least_logprob: float

    def run(
        self, lines: Sequence[Line], on_progress: Callable[[float], None] | None = None
    ) -> list[list[Search]]:
        """For each line, the searches of the parts that are not copied."""
        by_line = [
            [self._begin(line, index, part) for index, part in enumerate(line.parts) if part.ids]
            for line in lines
        ]
        searches = [search for own in by_line for search in own]
        self.searcher.run(searches, on_progress)
        if lacking := [search for search in searches if search.drafts[0].missing]:
            Retrier(self.searcher, self.preparer, self.constrainer)(lacking)
        self.searcher.attend([d for s in searches for d in s.drafts if self._needs_attention(s, d)])
        return by_line

    def result(self, line: Line, searches: list[Search]) -> Translation:
        """For a line of several parts, the nth hypothesis joins the nth of each."""
        rows = zip(*(search.drafts for search in searches), strict=False) if searches else [()]
        written = [self._write(line, row) for row in rows]
        if not self.searcher.options.mbr:
            written.sort(key=lambda hypothesis: -hypothesis[0].score)
        flags = sorted(written[0][1] | line.flags, key=FLAGS.index)
        hypotheses = [hypothesis for hypothesis, _ in written]
        return Translation(line.text, hypotheses, len(searches) or 1, line.sentences or 1, flags)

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

    def _write(self, line: Line, drafts: Sequence[Draft]) -> tuple[Hypothesis, set[str]]:
        """One hypothesis and its flags, from a draft for each part that was searched."""
        logprob, length, flags, text, alignment = 0.0, 0, set[str](), "", None
        for draft in drafts:
            logprob, length = logprob + draft.logprob, length + len(draft.tokens)
            flags |= flags_of(draft, self.least_logprob)
            text += gap_after(text) + draft.text if text and draft.text else draft.text
        if self._needs_restoring(line):
            writer = Writer(self._words(line, drafts), line.tags)
            text, links = writer.write()
            flags |= writer.flags
            alignment = links if self.options.alignment else None
        text = text or line.prefix.rstrip(" ")  # An empty source has no search to force it on.
        score = self.searcher.options.score(logprob, length) if length else 0.0
        return Hypothesis(text, logprob, length, score, alignment), flags

    def _needs_restoring(self, line: Line) -> bool:
        """Plain prose does not, and is spared the cost of being cut into words."""
        if line.tags or self.options.alignment or self.options.markup != "none":
            return True
        return any(part.kept or part.capitals or not part.ids for part in line.parts)

    def _words(self, line: Line, drafts: Sequence[Draft]) -> list[Word]:
        translated, subwords = iter(drafts), self.searcher.subwords
        with_copies = [
            next(translated) if part.ids else Draft(part, subwords, part.source.text)
            for part in line.parts
        ]
        language = base_code(self.searcher.direction.languages.target)
        return restore(with_copies, language, escaped=self.options.markup != "none")
