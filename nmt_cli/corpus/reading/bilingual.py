"""Opens any corpus as a stream of pairs, with the parser for its format."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, starmap
from pathlib import Path
from zipfile import ZipFile

from nmt_cli.corpus import catalogues
from nmt_cli.corpus.formats import Remarks, jsonl, opus, parquet, po, tbx, tmx, wmt_xml, xliff
from nmt_cli.corpus.reading import labels, monolingual
from nmt_cli.corpus.reading.base import (
    BilingualFile,
    Corpus,
    NumberedPair,
    ReadOptions,
    WrittenPair,
)
from nmt_cli.corpus.reading.identify import Format, identify
from nmt_cli.corpus.reading.labelled import open_labelled
from nmt_cli.corpus.reading.table import NoTableError, open_text_table
from nmt_cli.corpus.reading.units import open_units
from nmt_cli.corpus.reading.workbook import open_workbook
from nmt_cli.text.decoding import preview
from nmt_cli.text.lines import align, name_of, open_seekable, split_lines
from nmt_cli.text.normalization import normalize


def open_file(path: Path, options: ReadOptions) -> BilingualFile:
    found, start, content = identify(path)
    encoding = options.encoding
    remarks = Remarks()
    match found:
        case Format.TMX:
            memory = tmx.Memory(remarks, options.for_memory)
            texts = memory.read(path, content, encoding)
            file = open_labelled(path, texts, options, memory.direction)
            return replace(file, remarks=remarks)
        case Format.TBX:
            texts = tbx.read_entries(path, content, encoding)
            return open_labelled(path, texts, options, lambda _: [])
        case Format.XLIFF | Format.PO:
            read_units = po.read_units if found == Format.PO else xliff.read_units
            units = read_units(path, content, encoding, remarks, options.for_memory)
            return open_units(path, units, options, remarks)
        case Format.CATALOGUE:
            return catalogues().open_corpus([path], options)
        case Format.WMT_XML:
            return open_units(path, wmt_xml.read_units(path, content, encoding), options, remarks)
        case Format.PARQUET:
            return open_labelled(path, parquet.read_rows(path, content), options)
        case Format.EXCEL:
            return open_workbook(path, open_seekable(path, content), options)
        case Format.ZIP:
            seekable = open_seekable(path, content)
            archive = opus.open_archive(path, seekable)
            if "xl/workbook.xml" in archive.namelist():
                return open_workbook(path, seekable, options)
            return _open_opus(path, archive, options)
        case Format.SGML:
            raise NoTableError(path)
    lines = chain.from_iterable(split_lines(content, path, encoding))
    looks_like_json = re.match(r'[^\w{]*\{\s*"', preview(start, encoding)[:200])
    if found == Format.JSONL or (found == Format.TEXT and looks_like_json):
        return open_labelled(path, jsonl.read_objects(path, lines), options)
    return open_text_table(path, lines, options)


def read_pairs(corpus: Corpus, encoding: str = "utf-8") -> Iterator[NumberedPair]:
    if isinstance(corpus, BilingualFile):
        return (
            (pair.line, normalize(pair.source), normalize(pair.target)) for pair in corpus.pairs
        )
    return monolingual.read_pairs(corpus.source, corpus.target, encoding)


def read_written_pairs(corpus: Corpus, encoding: str) -> Iterator[WrittenPair]:
    if isinstance(corpus, BilingualFile):
        return corpus.pairs
    return starmap(WrittenPair, monolingual.raw_pairs(corpus.source, corpus.target, encoding))


def _open_opus(path: Path, archive: ZipFile, options: ReadOptions) -> BilingualFile:
    by_code, stated = opus.find_sides(path, archive)
    codes = list(by_code)
    languages = labels.choose_direction(codes, path, options, stated)
    members = [by_code[codes[place]] for place in labels.require_both(codes, languages, path)]
    sides = [
        (f"{name} in {name_of(path)}", opus.read_member(path, archive, name, options.encoding))
        for name in members
    ]
    rows = enumerate(align(sides), 1)
    pairs = (WrittenPair(line, source, target) for line, (source, target) in rows)
    return BilingualFile(path, languages, pairs, " → ".join(members))
