"""One call's work: search each part, search again for what it lacks, and write the lines."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from nmt_cli.text.languages import base_code
from nmt_cli.translation.flags import FLAGS, flags_of, may_omit
from nmt_cli.translation.options import TextOptions
from nmt_cli.translation.results import Hypothesis, Translation
from nmt_cli.translation.retrying import Retrier
from nmt_cli.translation.searching import Search, Searcher
from nmt_cli.translation.source.parts import Line, Part
from nmt_cli.translation.source.preparing import Preparer
from nmt_cli.translation.source.splitting import gap_after
from nmt_cli.translation.target.constraining import Constrainer
from nmt_cli.translation.target.drafts import Draft
from nmt_cli.translation.target.restoring import restore
from nmt_cli.translation.target.tags import Writer

_LEAST_TYPED_CAP = 6  # So that a typed word is finished, whatever the cap.


@dataclass
class Job:
    options: TextOptions
    preparer: Preparer
    searcher: Searcher
    constrainer: Constrainer

    def run(
        self, lines: Sequence[Line], on_progress: Callable[[float], None] | None = None
    ) -> list[list[Search]]:
        """For each line, the searches of the parts that are not copied."""
        by_line = [[self._begin(line, part) for part in line.parts if part.ids] for line in lines]
        searches = [search for own in by_line for search in own]
        self.searcher.run(searches, on_progress)
        if lacking := [search for search in searches if search.drafts[0].missing]:
            Retrier(self.searcher, self.preparer, self.constrainer)(lacking)
        self.searcher.attend([d for s in searches for d in s.drafts if self._needs_attention(s, d)])
        return by_line

    def result(self, line: Line, searches: list[Search]) -> Translation:
        """For a line of several parts, the nth hypothesis joins the nth of each."""
        rows = zip(*(search.drafts for search in searches), strict=False) if searches else [()]
        written = sorted((self._write(line, row) for row in rows), key=lambda h: -h[0].score)
        flags = sorted(written[0][1] | line.flags, key=FLAGS.index)
        hypotheses = [hypothesis for hypothesis, _ in written]
        return Translation(line.text, hypotheses, len(searches) or 1, line.sentences or 1, flags)

    def _begin(self, line: Line, part: Part) -> Search:
        if not (line.prefix and part is line.parts[0]):
            return Search(line, part, self.searcher.request(part))
        typed = line.prefix
        for kept in part.kept:
            typed = typed.replace(kept.text, kept.forms[0], 1) if kept.text else typed
        request = self.searcher.request(part, *self.constrainer.typed(typed))
        request.cap = max(request.cap, _LEAST_TYPED_CAP)
        return Search(line, part, request, typed)

    def _needs_attention(self, search: Search, draft: Draft) -> bool:
        return bool(search.line.tags or self.options.alignment or draft.missing) or may_omit(draft)

    def _write(self, line: Line, drafts: Sequence[Draft]) -> tuple[Hypothesis, set[str]]:
        options, searcher = self.options, self.searcher
        logprob, length, flags, text, alignment = 0.0, 0, set[str](), "", None
        plain = len(drafts) == len(line.parts) and options.markup == "none"
        for draft in drafts:
            logprob, length = logprob + draft.logprob, length + len(draft.tokens)
            flags |= flags_of(draft)
            plain = plain and not (draft.part.kept or draft.part.capitals)
            text += gap_after(text) + draft.text if text and draft.text else draft.text
        if line.tags or options.alignment or not plain:
            translated = iter(drafts)
            every = [
                next(translated) if part.ids else Draft(part, searcher.subwords, part.source.text)
                for part in line.parts
            ]
            language = base_code(searcher.direction.languages.target)
            writer = Writer(restore(every, language, options.markup != "none"), line.tags)
            (text, alignment), flags = writer.write(), flags | writer.flags
        score = searcher.options.score(logprob, length) if length else 0.0
        alignment = alignment if options.alignment else None
        return Hypothesis(text, logprob, length, score, alignment), flags
