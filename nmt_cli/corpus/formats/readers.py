"""Any corpus as a stream of pairs, by the reader for its format."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from nmt_cli.corpus.formats import jsonl, rows, sgml, table, tmx
from nmt_cli.corpus.formats.labels import Entry, OneFile, Request
from nmt_cli.text.lines import name_of, read_aligned, read_bytes, read_lines, split_lines, suffix_of
from nmt_cli.text.normalization import normalize

SUFFIXES = (*rows.SUFFIXES, *jsonl.SUFFIXES, *tmx.SUFFIXES)  # Of files that hold both sides.


class Corpus(NamedTuple):
    source: Path
    target: Path


AnyCorpus = Corpus | OneFile


def open_file(path: Path, request: Request) -> OneFile:
    """The ending gives the format. Without a known one, as for a pipe, the first bytes do."""
    blocks = read_bytes(path)
    first = next(blocks, b"")
    blocks = chain([first], blocks) if first else blocks
    suffix = suffix_of(path)
    start = b"" if suffix in SUFFIXES else first[:200].replace(b"\0", b"")
    if suffix in tmx.SUFFIXES or re.match(rb"\W*<(\?xml|tmx|!DOCTYPE tmx)", start):
        return tmx.open_tmx(path, blocks, request)
    lines = chain.from_iterable(split_lines(blocks, path, request.encoding))
    if suffix in jsonl.SUFFIXES or re.match(rb'\W*\{\s*"', start):
        return jsonl.open_jsonl(path, lines, request)
    return table.open_table(path, lines, request)


def read_pairs(corpus: AnyCorpus, encoding: str = "utf-8") -> Iterator[Entry]:
    if isinstance(corpus, OneFile):
        return corpus.entries
    if all(map(sgml.is_sgml, corpus)):
        return sgml.read_pairs(corpus.source, corpus.target, encoding)
    pairs = read_aligned(corpus, encoding, read_side)
    return ((line, source, target) for line, (source, target) in enumerate(pairs, 1))


def read_side(path: Path, encoding: str) -> Iterator[str]:
    """The normalised sentences of a file that holds one language."""
    if sgml.is_sgml(path):
        return sgml.read_segments(path, encoding)
    if suffix_of(path) == ".csv":
        lines = chain.from_iterable(split_lines(read_bytes(path), path, encoding))
        return map(normalize, rows.read_column(lines))
    return read_lines(path, encoding)


def files_of(corpus: AnyCorpus) -> list[str]:
    """Their names, the source's first."""
    return [name_of(path) for path in ([corpus.path] if isinstance(corpus, OneFile) else corpus)]
