"""Reading corpora for `preprocess`, with the checks that every one of them gets."""

from collections.abc import Iterator
from functools import partial

from nmt_cli.corpus.findings import Reading
from nmt_cli.corpus.formats.labels import Entry, OneFile
from nmt_cli.corpus.formats.readers import AnyCorpus, files_of, read_pairs
from nmt_cli.corpus.reuse import with_checked_codes
from nmt_cli.corpus.shift import Shift, watch
from nmt_cli.errors import NmtError
from nmt_cli.reporting import Reporter
from nmt_cli.store.data_folder import Pair
from nmt_cli.subwords import Subwords


class Intake:
    def __init__(self, encoding: str, reused: Subwords | None, reporter: Reporter) -> None:
        self._encoding, self._reused, self._reporter = encoding, reused, reporter
        self.readings: list[Reading] = []

    def stream(self, split: str, corpus: AnyCorpus) -> Iterator[Entry]:
        how = corpus.reading if isinstance(corpus, OneFile) else ""
        self.readings.append(reading := Reading(split, files_of(corpus), how))
        entries = watch(read_pairs(corpus, self._encoding), partial(self._warn, reading))
        for entry in with_checked_codes(entries, reading.files[0], self._reused, self._reporter):
            reading.pairs += 1
            reading.has_text = reading.has_text or all(entry)
            yield entry

    def whole(self, split: str, corpora: AnyCorpus | list[AnyCorpus] | None) -> list[Pair]:
        if corpora is None:
            return []
        several = corpora if isinstance(corpora, list) else [corpora]
        pairs: list[Pair] = [entry[1:] for one in several for entry in self.stream(split, one)]
        self.require_text(split)
        return pairs

    def require_text(self, split: str) -> None:
        readings = [reading for reading in self.readings if reading.split == split]
        if not any(reading.has_text for reading in readings):
            names = " and ".join(readings[0].files)
            raise NmtError(f"There is no pair with text on both sides in {names}.")

    def _warn(self, reading: Reading, shift: Shift) -> None:
        reading.shift = shift
        until = f" to line {shift.until}" if shift.until else " on"
        distance = f"{abs(shift.offset)} {'below' if shift.offset > 0 else 'above'}"
        self._reporter.warn(
            f"The two sides of {' and '.join(reading.files)} look shifted from about line "
            f"{shift.line}{until}: each source seems to go with the target {distance} its own. "
            "Look there for a missing, extra or broken line."
        )
