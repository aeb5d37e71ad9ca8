"""Reads the test sets that `preprocess` stored in a data folder."""

import unicodedata
from pathlib import Path
from typing import Self

from nmt_cli.errors import NmtError
from nmt_cli.evaluation.inputs import Translation
from nmt_cli.reporting import Reporter
from nmt_cli.store.data_folder import MANIFEST, DataFolder, Pair
from nmt_cli.text.languages import Languages, likeness
from nmt_cli.text.normalization import normalize


class StoredTestSet:
    def __init__(self, name: str, languages: Languages, pairs: list[Pair]) -> None:
        self.languages, self.sources = languages, [source for source, _ in pairs]
        self.reference = Translation(name, [target for _, target in pairs])

    @classmethod
    def read_all(cls, path: Path, wanted: Languages | None) -> list[Self]:
        """Return a test set for each direction, or only the one that is `wanted`."""
        if not (path / MANIFEST).exists() or not (data := DataFolder(path)).info.pairs["test"]:
            raise NmtError(
                f"No reference was named, and there is no test set in {path}. "
                "Name a reference file, or store a test set with nmt preprocess --test."
            )
        sets = data.by_direction("test")
        chosen = list(sets)
        if wanted and data.info.multilingual:
            chosen = [max(sets, key=lambda each: sum(map(likeness, wanted, each)))]
            if not all(map(likeness, wanted, chosen[0])):
                names = ", ".join(map(str, sets))
                raise NmtError(f"{path} has test sets for {names}, not {wanted}.")
        return [cls(f"the test set in {path}", each, sets[each]) for each in chosen]

    def normalized(self, system: Translation, reporter: Reporter) -> Translation:
        """The stored reference is normalised, so a copy of the original would not match it."""
        if changed := sum(not unicodedata.is_normalized("NFC", line) for line in system.lines):
            reporter.warn(
                f"Converting {changed:,} of the lines of {system.name} to Unicode NFC, as in "
                f"{self.reference.name}. For sacrebleu's figure on the original text, name the "
                "reference file."
            )
        return Translation(system.name, list(map(normalize, system.lines)))
