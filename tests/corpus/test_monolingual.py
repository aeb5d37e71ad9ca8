"""Files of one language, as translate, score and bleu read them."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from nmt_cli import NmtError
from nmt_cli.corpus.reading.monolingual import read_blocks, read_lines, read_pairs
from tests.corpus.writers import (
    PAIRS,
    document,
    jsonl,
    po,
    saved,
    sheet,
    tmx,
    tsv,
    wmt_xml,
    workbook,
)

SOURCES, TARGETS = map(list, zip(*PAIRS, strict=True))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", tsv(zip(SOURCES))),
        ("a.csv", sheet(zip(SOURCES))),
        ("hint.csv", "sep=,\n" + sheet(zip(SOURCES))),
        ("commas.csv", sheet((text, "", "") for text in SOURCES)),
        ("semicolons.csv", sheet((("", text) for text in SOURCES), ";")),
        ("a.sgm", document(SOURCES)),
        ("iwslt.xml", f'<?xml version="1.0"?>\n<mteval><srcset>{document(SOURCES)}</srcset>'),
        ("a.xml", wmt_xml(PAIRS)),
    ],
    ids=lambda value: value[:9],
)
def test_every_format_gives_the_same_lines(name, content):
    assert list(read_lines(saved(name, content))) == SOURCES


def test_one_test_set_may_stand_for_both_sides():
    path = saved("a.xml", wmt_xml(PAIRS))
    assert [pair[1:] for pair in read_pairs(path, path)] == PAIRS


@pytest.mark.parametrize("lines", [["Well, no.", "Yes, please."], ["1,000 men"], ["1,000", "One"]])
def test_commas_in_prose_make_no_columns(lines):
    assert list(read_lines(saved("a.csv", "\n".join(lines)))) == lines


@pytest.mark.parametrize("line", ["<b>Bold</b> words", "red\rcar", 'msgid "a"', "PAR1 is a gene"])
def test_a_line_in_an_open_pipe_comes_at_once(line):
    reader, writer = os.pipe()
    os.write(writer, f"{line}\n".encode())
    with ThreadPoolExecutor() as pool:
        block = pool.submit(next, read_blocks(Path(f"/dev/fd/{reader}")))
        try:
            assert block.result(30) == [line.replace("\r", " ")]
        finally:
            os.close(writer)
    os.close(reader)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", po(PAIRS), "is a PO catalogue"),
        ("a.csv", sheet(PAIRS), "is a table with several columns"),
        ("a.csv", sheet(enumerate(SOURCES), ";"), "is a table with several columns"),
        ("a.tsv", tsv(PAIRS), "is a table with several columns"),
        ("a.jsonl", jsonl(PAIRS), "is JSON lines"),
        ("a.xml", tmx(PAIRS), "is a TMX memory"),
        ("a.xlsx", workbook(A=PAIRS), "is an Excel workbook"),
        ("a.en", "<!DOCTYPE html>\n<html>\n", "markup that starts with <html>"),
        ("a.txt", b"%PDF-1.7\n\xe2", "a PDF document"),
    ],
    ids=lambda value: value[:9] if isinstance(value, str) else "",
)
def test_another_format_is_named(name, content, message):
    with pytest.raises(NmtError, match=message):
        list(read_lines(saved(name, content)))
