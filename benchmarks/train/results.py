"""The JSON file of results. It is written after every run, so a later failure loses nothing."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from benchmarks.train import machine
from benchmarks.train.corpus import Corpus
from benchmarks.train.process import RunError

Row = dict[str, Any]


class Results:
    def __init__(self, path: Path, corpus: Corpus, keep: bool) -> None:
        self.path, self.machine = path, machine.describe()
        self.corpus = {
            "languages": str(corpus.info.languages),
            "pairs": corpus.info.pairs,
            "vocabulary": len(corpus.subwords),
            "checksum": corpus.info.checksum,
        }
        self.runs: dict[str, Row] = {}  # The keys are run folders, such as speed/tiny/eole-fp32.
        self.failures: list[str] = []
        if keep and path.exists():
            earlier = json.loads(path.read_text())
            if earlier["corpus"] != self.corpus:
                raise click.ClickException(f"{path} is of other data. Leave out --keep.")
            self.runs = earlier["runs"]

    def rows(self, part: str) -> list[Row]:
        return [row for name, row in self.runs.items() if name.startswith(f"{part}/")]

    @contextmanager
    def recording(self, name: str) -> Iterator[Row]:
        """Yield a row for the block to fill. A failed run has no row, and the others go on."""
        print(f"{datetime.now():%H:%M:%S} {name}", file=sys.stderr)
        self.runs.pop(name, None)
        row: Row = {"date": datetime.now(UTC).isoformat(timespec="seconds")}
        try:
            yield row
        except RunError as error:
            self.failures.append(f"{name}: {error}")
            print(f"Failed: {error}", file=sys.stderr)
        else:
            self.runs[name] = row
        content = {"machine": self.machine, "corpus": self.corpus, "runs": self.runs}
        self.path.write_text(json.dumps(content | {"failures": self.failures}, indent=2) + "\n")
