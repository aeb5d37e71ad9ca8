"""split.py MEMORY.tmx SOURCE TARGET: writes train.*, valid.* and test.* in the current folder."""

import sys
from pathlib import Path

from nmt_cli.corpus.reading.base import ReadOptions
from nmt_cli.corpus.reading.bilingual import open_file
from nmt_cli.text.languages import Languages

BLOCK = 20  # Neighbouring sentences resemble each other, so they stay together.

memory, *languages = sys.argv[1:]
pairs = {}  # By source, so that none is in two sets.
for _, source, target in open_file(Path(memory), ReadOptions(Languages(*languages))).pairs:
    if source and target:
        pairs.setdefault(source, target)

sets = {"train": [], "valid": [], "test": []}
for number, pair in enumerate(pairs.items()):
    sets[{4: "valid", 9: "test"}.get(number // BLOCK % 10, "train")].append(pair)
for name, members in sets.items():
    for column, language in enumerate(languages):
        lines = "".join(f"{pair[column]}\n" for pair in members)
        Path(f"{name}.{language}").write_text(lines, encoding="utf-8")
