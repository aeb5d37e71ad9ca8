"""Reads the input of `translate`, and refuses what a line-by-line translation would break."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from nmt_cli.corpus.reading import monolingual
from nmt_cli.corpus.reading.identify import USE_DOCUMENT
from nmt_cli.documents.formats import has_structure
from nmt_cli.errors import NmtError
from nmt_cli.text.lines import name_of, suffix_of

# A pipe has no name, so these are known by how they start. `monolingual` knows PO and XLIFF.
_DOCUMENT_STARTS = {
    "JSON": r'(\[\s*)?\{\s*"[^"\n]*"\s*:',
    "a subtitle file": r"WEBVTT\b|\d+\s+\d+:\d\d:\d\d[,.]\d+ +-->",
    "an HTML page": r"(?i)<html[^<>]*>\s*(\n|$|<head)",
}
_NO_SEPARATOR = re.compile(r"(?<=\d),(?=\d)|&#?\w+;")  # As in 1,000 and &amp;.
_SAMPLE = 200


def check_name(path: Path) -> None:
    if has_structure(Path(f"name{suffix_of(path)}")):
        command = shlex.join(["nmt", "document", str(path), "-o", "FOLDER"])
        raise NmtError(f"{path} is a document, which this would break. Use: {command}")


def read_blocks(path: Path, encoding: str) -> Iterator[list[str]]:
    """Yield the lines as they arrive. The first ones are checked without waiting for more."""
    start: list[str] = []
    for block in monolingual.raw_blocks(path, encoding):
        if len(start) < 2:
            start += [line.strip() for line in block[:_SAMPLE] if line.strip()]
            _check_start(path, start)
        yield block


def _check_start(path: Path, lines: list[str]) -> None:
    for kind, start in _DOCUMENT_STARTS.items():
        if re.match(start, "\n".join(lines)):
            raise NmtError(f"{name_of(path)} is {kind}, which this would break. {USE_DOCUMENT}")
    if len(lines) < 2 or suffix_of(path) == ".csv":  # A .csv file has been read as cells.
        return
    if monolingual.has_tab_columns(lines) or _has_csv_columns(lines):
        raise monolingual.several_columns(path)


def _has_csv_columns(lines: list[str]) -> bool:
    if not re.search(r"[,;]\S", lines[0]):
        return False
    from nmt_cli.corpus.formats.rows import column_separator  # Plain text starts faster without it.

    return bool(column_separator([_NO_SEPARATOR.sub("", line) for line in lines]))
