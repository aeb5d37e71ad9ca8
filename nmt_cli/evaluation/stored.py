"""The test set that `preprocess` stored in a data folder."""

import unicodedata
from pathlib import Path

from nmt_cli.errors import NmtError
from nmt_cli.evaluation.inputs import Translation
from nmt_cli.reporting import Reporter
from nmt_cli.store.data_folder import MANIFEST, DataFolder
from nmt_cli.text.normalization import normalize


class StoredTestSet:
    def __init__(self, path: Path) -> None:
        if not (path / MANIFEST).exists() or not (data := DataFolder(path)).info.pairs["test"]:
            raise NmtError(
                f"No reference was named, and there is no test set in {path}. "
                "Name a reference file, or store a test set with nmt preprocess --test."
            )
        self.sources, targets = data.text("test")
        self.reference = Translation(f"the test set in {path}", targets)
        self.languages = data.info.languages

    def normalized(self, system: Translation, reporter: Reporter) -> Translation:
        """The stored reference is normalised, so a copy of the original would not match it."""
        if changed := sum(not unicodedata.is_normalized("NFC", line) for line in system.lines):
            reporter.warn(
                f"Converting {changed:,} of the lines of {system.name} to Unicode NFC, as in "
                f"{self.reference.name}. For sacrebleu's figure on the original text, name the "
                "reference file."
            )
        return Translation(system.name, list(map(normalize, system.lines)))
