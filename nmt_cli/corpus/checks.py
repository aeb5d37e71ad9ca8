"""Reads corpora for `preprocess`, with the checks that every one of them gets."""

from collections.abc import Iterator
from functools import partial

from nmt_cli.corpus.findings import CorpusSummary
from nmt_cli.corpus.held_out import Sets
from nmt_cli.corpus.locate import Located
from nmt_cli.corpus.reading.base import BilingualFile, Corpus, NumberedPair, paths_of
from nmt_cli.corpus.reading.bilingual import read_pairs
from nmt_cli.corpus.shift import Shift, watch_for_shift
from nmt_cli.errors import NmtError
from nmt_cli.reporting import Reporter
from nmt_cli.subwords import Subwords
from nmt_cli.text.lines import name_of


class CheckedReader:
    def __init__(self, encoding: str, reused: Subwords | None, reporter: Reporter) -> None:
        self._encoding, self._reused, self._reporter = encoding, reused, reporter
        self.summaries: list[CorpusSummary] = []

    def stream(self, split: str, corpus: Corpus) -> Iterator[NumberedPair]:
        summary = CorpusSummary(split, list(map(name_of, paths_of(corpus))))
        if isinstance(corpus, BilingualFile):
            summary.layout, summary.remarks = corpus.layout, corpus.remarks
        self.summaries.append(summary)
        pairs = watch_for_shift(read_pairs(corpus, self._encoding), partial(self._warn, summary))
        for pair in pairs:
            if self._reused:
                try:
                    self._reused.split_code(pair[1])  # Refuses a language code that it lacks.
                except NmtError as error:
                    raise NmtError(f"{summary.files[0]}, line {pair[0]}: {error}") from error
            summary.pairs += 1
            summary.has_text = summary.has_text or all(pair)
            if pair[1] == pair[2] and pair[1].count(" ") > 1:
                summary.copies += 1
            yield pair

    def read_all(self, split: str, corpora: list[Located]) -> Sets:
        pairs: Sets = {}
        for corpus, languages, _ in corpora:
            pairs.setdefault(languages, []).extend(pair[1:] for pair in self.stream(split, corpus))
        if corpora:
            self.require_text(split)
        return {languages: own for languages, own in pairs.items() if own}

    def require_text(self, split: str) -> None:
        summaries = [summary for summary in self.summaries if summary.split == split]
        if not any(summary.has_text for summary in summaries):
            names = " and ".join(summaries[0].files)
            raise NmtError(f"There is no pair with text on both sides in {names}.")

    def _warn(self, summary: CorpusSummary, shift: Shift) -> None:
        summary.shift = shift
        until = f" to line {shift.until}" if shift.until else " on"
        distance = f"{abs(shift.offset)} {'below' if shift.offset > 0 else 'above'}"
        self._reporter.warn(
            f"The two sides of {' and '.join(summary.files)} look shifted from about line "
            f"{shift.line}{until}: each source seems to go with the target {distance} its own. "
            "Look there for a missing, extra or broken line."
        )
