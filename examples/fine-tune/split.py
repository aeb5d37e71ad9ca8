"""split.py MEMORY.tmx SOURCE TARGET: writes train.*, valid.* and test.* in the current folder."""

import sys
from pathlib import Path
from xml.etree import ElementTree

BLOCK = 20  # Neighbouring sentences resemble each other, so they stay together.
HELD_OUT = {4: "valid", 9: "test", 19: "test"}  # Of every twenty blocks.
LANG = "{http://www.w3.org/XML/1998/namespace}lang"

memory, *languages = sys.argv[1:]
pairs = {}  # By source, so that none is in two sets.
for unit in ElementTree.parse(memory).iter("tu"):
    texts = {}
    for variant in unit.iter("tuv"):
        language = variant.get(LANG, "").lower().split("-")[0]
        texts[language] = " ".join("".join(variant.find("seg").itertext()).split())
    source, target = (texts.get(language) for language in languages)
    if source and target:
        pairs.setdefault(source, target)

sets = {"train": [], "valid": [], "test": []}
for number, pair in enumerate(pairs.items()):
    sets[HELD_OUT.get(number // BLOCK % 20, "train")].append(pair)
for name, members in sets.items():
    for column, language in enumerate(languages):
        lines = "".join(f"{pair[column]}\n" for pair in members)
        Path(f"{name}.{language}").write_text(lines, encoding="utf-8")
