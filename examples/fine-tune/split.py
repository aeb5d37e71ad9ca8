"""split.py MEMORY.tmx SOURCE TARGET: writes train.*, valid.* and test.* in the current folder."""

import sys
from pathlib import Path
from xml.etree import ElementTree

LANG = "{http://www.w3.org/XML/1998/namespace}lang"
BLOCK = 20  # Neighbouring sentences resemble each other, so they stay together.


def text_of(segment):
    """Without the formatting codes that inline tags hold."""
    return " ".join("".join([segment.text or "", *(tag.tail or "" for tag in segment)]).split())


memory, *languages = sys.argv[1:]
pairs = {}  # By source, so that none is in two sets.
for unit in ElementTree.parse(memory).iter("tu"):
    sides = {
        side.get(LANG).lower().split("-")[0]: text_of(side.find("seg")) for side in unit.iter("tuv")
    }
    source, target = (sides.get(language) for language in languages)
    if source and target:
        pairs.setdefault(source, target)

sets = {"train": [], "valid": [], "test": []}
for number, pair in enumerate(pairs.items()):
    sets[{4: "valid", 9: "test"}.get(number // BLOCK % 10, "train")].append(pair)
for name, members in sets.items():
    for column, language in enumerate(languages):
        lines = "".join(f"{pair[column]}\n" for pair in members)
        Path(f"{name}.{language}").write_text(lines, encoding="utf-8")
