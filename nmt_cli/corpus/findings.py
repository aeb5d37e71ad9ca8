"""Holds what `preprocess` found, and writes the file of dropped pairs."""

import json
import re
from bisect import bisect_right
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from nmt_cli.corpus.formats import Remarks
from nmt_cli.corpus.shift import Shift
from nmt_cli.corpus.staging import StagedPairs
from nmt_cli.corpus.status import PairStatus
from nmt_cli.text.languages import Languages

_EXAMPLES = 2  # The report shows this many pairs for each reason.
_CONTROLS = re.compile("[\x7f-\x9f]")  # JSON leaves these as they are, and terminals obey them.


@dataclass
class CorpusSummary:
    split: str
    files: list[str]
    layout: str = ""
    remarks: Remarks = field(default_factory=Remarks)
    pairs: int = 0
    has_text: bool = False  # Whether any pair has text on both sides.
    copies: int = 0  # This many targets of several words are their own sources.
    shift: Shift | None = None


class Example(NamedTuple):
    file: str
    line: int
    source: str
    target: str


class Findings(NamedTuple):
    summaries: list[CorpusSummary]
    dropped: dict[PairStatus, int]
    examples: dict[PairStatus, list[Example]]
    lengths: dict[str, list[int]]  # By side: how many kept sentences have 0, 1, 2... tokens.
    samples: dict[Languages, list[tuple[str, str]]]  # Each direction has some of its kept pairs.


def save_dropped(
    staged: StagedPairs, names: list[str], path: Path
) -> dict[PairStatus, list[Example]]:
    """Write every dropped pair, and return the first few for each reason.

    The file is JSON, as a spreadsheet would run a cell that starts with `=`. It names no file or
    line, so that the same pairs give the same folder in any format.
    """
    examples: dict[PairStatus, list[Example]] = {}
    encode = json.JSONEncoder(ensure_ascii=False).encode
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for row, status, (source, target) in staged.dropped():
            record = encode(
                {"reason": status.key, "pair": row + 1, "source": source, "target": target}
            )
            file.write(_CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", record) + "\n")
            if len(shown := examples.setdefault(status, [])) < _EXAMPLES:
                name = names[bisect_right(staged.spans, row, key=lambda span: span.rows.stop)]
                shown.append(Example(name, staged.line_of(row), source, target))
    return examples
