"""Tells the kinds of a document's paragraphs apart, in any format, for the aligner."""

import re
from collections import Counter

from nmt_cli.documents.units import ROW_SEPARATOR, Document
from nmt_cli.mining.aligning.sentences import PARAGRAPH

_KINDS = 16  # Any rarer kind counts as a plain paragraph.
_MARK = re.compile(r"<(\w+)[^<>]*>\s*\Z|([^\w\s]+) *\Z")  # As in <h2> and ##.


def boundaries_of(document: Document) -> list[str]:
    """Name each unit's kind by its key, and by the tag or mark that comes before it."""
    kinds = []
    for unit, gap in zip(document.units, document.gaps, strict=False):
        mark = _MARK.search(gap[-200:])
        kinds.append(f"{unit.key.partition(ROW_SEPARATOR)[0]} {mark and (mark[1] or mark[2])}")
    common = dict(Counter(kinds).most_common(_KINDS))
    return [kind if kind in common else PARAGRAPH for kind in kinds]
