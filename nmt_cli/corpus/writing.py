"""Writes pairs as a corpus that `corpus/reading` reads back: TSV, JSON lines or TMX."""

import json
import re
from collections.abc import Iterable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape, quoteattr

from nmt_cli.errors import NmtError, option
from nmt_cli.text.languages import UNNAMED, Languages, tag_of
from nmt_cli.text.lines import suffix_of

_SUFFIXES = (".tsv", ".jsonl", ".tmx")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class Row(NamedTuple):
    source: str
    target: str
    score: float | None = None


def format_of(output: Path | None, languages: Languages) -> str:
    """Return the suffix of the format to write. A pipe gets TSV."""
    suffix = (output and suffix_of(output)) or ".tsv"
    if suffix not in _SUFFIXES:
        raise NmtError(f"Name the output .tsv, .jsonl or .tmx, not {output}.")
    if suffix == ".tmx" and languages == UNNAMED:
        raise NmtError(
            f"A TMX file names its languages. Give them, as in {option('langs', 'en-de')}."
        )
    return suffix


def lines_of(rows: Iterable[Row], languages: Languages, suffix: str) -> Iterator[str]:
    """Yield the file's lines, with their ends."""
    if suffix == ".tmx":
        return _tmx(rows, languages)
    if suffix == ".jsonl":
        return (_json(row, languages) for row in rows)
    return map(_tsv, rows)


def _tsv(row: Row) -> str:
    cells = [row.source.replace("\t", " "), row.target.replace("\t", " ")]
    if any(cell.startswith('"') and '""' in cell for cell in cells):  # It would seem to be quoted.
        cells = ['"' + cell.replace('"', '""') + '"' for cell in cells]
    if row.score is not None:
        cells.append(f"{row.score:.3f}")
    return "\t".join(cells) + "\n"


def _json(row: Row, languages: Languages) -> str:
    record: dict[str, object] = {languages.source: row.source, languages.target: row.target}
    if row.score is not None:
        record["score"] = round(row.score, 3)
    return json.dumps(record, ensure_ascii=False) + "\n"


def _tmx(rows: Iterable[Row], languages: Languages) -> Iterator[str]:
    tags = [quoteattr(tag_of(code) or code) for code in languages]
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<tmx version="1.4">\n'
    yield (
        f'<header creationtool="nmt" creationtoolversion="{version("nmt-cli")}" segtype="sentence" '
        f'o-tmf="nmt" adminlang="en" srclang={tags[0]} datatype="plaintext"/>\n<body>\n'
    )
    for source, target, score in rows:
        yield "<tu>\n"
        if score is not None:
            yield f'  <prop type="x-score">{score:.3f}</prop>\n'
        for tag, text in zip(tags, (source, target), strict=True):
            yield f"  <tuv xml:lang={tag}><seg>{escape(_NOT_IN_XML.sub(' ', text))}</seg></tuv>\n"
        yield "</tu>\n"
    yield "</body>\n</tmx>\n"
