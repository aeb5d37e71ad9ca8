import bz2
import gzip
import lzma
import os
import random
import threading
import unicodedata
from pathlib import Path

import pytest

from nmt_cli import NmtError
from nmt_cli.corpus.reading.monolingual import read_lines, read_pairs
from nmt_cli.text import lines
from nmt_cli.text.normalization import normalize

CLEAN = "Größe zählt\n\nà la carte\n"


def saved(content, name="text"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(name)


def read_aligned(paths):
    return (pair[1:] for pair in read_pairs(*paths))


@pytest.fixture(params=[3, 1 << 18])
def block_size(request, monkeypatch):
    """Small blocks cut through characters and line ends."""
    monkeypatch.setattr(lines, "_BLOCK_BYTES", request.param)


@pytest.mark.parametrize(
    ("content", "name", "encoding"),
    [
        (CLEAN.replace("\n", "\r\n"), "crlf", "utf-8"),
        ("\ufeff" + CLEAN, "bom", "utf-8"),
        (CLEAN.replace("à", "\ufeffà"), "concatenated", "utf-8"),
        (CLEAN[:-1], "no-final-newline", "utf-8"),
        (unicodedata.normalize("NFD", CLEAN), "nfd", "utf-8"),
        (CLEAN.replace(" ", "\xa0"), "nbsp", "utf-8"),
        (CLEAN.replace("\n", " \t\n"), "padded", "utf-8"),
        (CLEAN.replace("\n", "\r"), "cr", "utf-8"),
        (CLEAN.encode("utf-16"), "marked", "utf-8"),
        (f"\ufeff{CLEAN}".encode("utf-16-be"), "marked", "cp1252"),
        (CLEAN.encode("utf-8-sig"), "marked", "cp1252"),
        (gzip.compress(CLEAN.encode()), "a.gz", "utf-8"),
        (lzma.compress(CLEAN.encode()), "a.xz", "utf-8"),
        (bz2.compress(CLEAN.encode()), "a.bz2", "utf-8"),
    ],
)
def test_same_as_the_clean_file(content, name, encoding, block_size):
    assert list(read_lines(saved(content, name), encoding)) == ["Größe zählt", "", "à la carte"]


@pytest.mark.parametrize(
    ("encoding", "line"),
    [
        *((name, "Größe") for name in ("utf-16", "utf-16-le", "utf-16-be", "utf-32-le", "utf-7")),
        *((name, "Größe") for name in ("utf-8-sig", "cp1252", "cp850", "mac-roman", "cp037")),
        ("latin-1", "Größe \x80"),  # To a browser, this name means cp1252.
        ("shift_jis", "天気〜"),
        ("iso2022_jp", "天気"),
    ],
)
def test_an_encoding_means_what_it_does_in_python(encoding, line, block_size):
    path = saved(f"first\n{line}\n".encode(encoding))
    assert list(read_lines(path, encoding)) == ["first", line]


@pytest.mark.parametrize(
    ("line", "encoding"),
    [("", "utf-8"), ("a", "utf-8"), ("a\rb", "utf-8"), ("é", "cp1252"), ("", "utf-16-le")],
)
def test_a_short_line_does_not_wait_for_more(line, encoding):
    def pipe():
        yield f"{line}\n".encode(encoding)
        pytest.fail("The reader asked for more.")

    assert next(lines.split_lines(pipe(), Path("pipe"), encoding)) == [line]


def test_only_lf_ends_a_line():
    pairs = read_aligned([saved("red\rcar\nblue\n", "a"), saved("up\u2028down\x85left\nx\n", "b")])
    assert list(pairs) == [("red car", "up down left"), ("blue", "x")]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("one\rtwo\r\r", ["one", "two", ""]),
        ("one\rtwo", ["one", "two"]),
        ("one\rtwo\r\n", ["one", "two"]),
        ("one\rtwo\rthree\n", ["one", "two", "three"]),
        ("one\r" * 20 + "\ntwo\n", ["one"] * 20 + ["two"]),
    ],
)
def test_cr_ends_the_lines_of_a_file_that_has_no_others(content, expected, block_size):
    assert list(read_lines(saved(content))) == expected


def test_a_cr_file_may_be_longer_than_a_line_may():
    assert list(read_lines(saved(("x" * 99 + "\r") * 20_000))) == ["x" * 99] * 20_000


def test_bad_bytes_name_the_line_of_a_cr_file(block_size):
    with pytest.raises(NmtError, match=r"text, line 3: .*encoding="):
        list(read_lines(saved("one\rtwo\rcafé\r".encode("mac-roman"))))


def test_stray_crs_are_spaces(block_size):
    assert list(read_lines(saved("Red.\rCar.\rx\nblue\n"))) == ["Red. Car. x", "blue"]
    assert list(read_lines(saved("a\r\tb\r\tc\r\n" * 9))) == ["a b c"] * 9  # As paste writes.
    assert list(read_lines(saved("red\rcar\n"))) == ["red car"]


def test_long_runs_of_marks_are_normalised_as_unicodedata_does():
    marks = "\u0301\u0323\u0344\u0345\u05b0\u0f73\u093c\u09c7\u09be\u034f\u2260"
    for seed in range(20):
        text = "a" + "".join(random.Random(seed).choices(marks, k=1500))
        assert normalize(text) == unicodedata.normalize("NFC", text)


def test_bad_bytes_name_the_line_after_the_good_ones_are_read(block_size):
    reader = read_lines(saved(b"one\ntwo\ncaf\xe9\nfour\n"))
    assert [next(reader), next(reader)] == ["one", "two"]
    with pytest.raises(NmtError, match=r"text, line 3: .*encoding="):
        next(reader)


@pytest.mark.parametrize(("written", "read"), [("utf-16-le", "utf-8"), ("utf-8", "utf-16")])
def test_the_wrong_width_is_not_guessed(written, read):
    with pytest.raises(NmtError, match=r"line 1: .*encoding="):
        list(read_lines(saved("plain words\n".encode(written)), read))


@pytest.mark.parametrize("name", ["a.gz", "a.xz", "a.bz2"])
@pytest.mark.parametrize("truncated", [True, False])
def test_damaged_archives(name, truncated):
    module = {"gz": gzip, "xz": lzma, "bz2": bz2}[name[2:]]
    content = module.compress(CLEAN.encode() * 99)[:-9] if truncated else CLEAN
    with pytest.raises(NmtError, match=f"Cannot read {name}"):
        list(read_lines(saved(content, name)))


def test_a_mismatch_gives_both_counts():
    with pytest.raises(NmtError, match="a has 1000 lines, but b has 999 lines"):
        list(read_aligned([saved("x\n" * 1000, "a"), saved("y\n" * 999, "b")]))


def test_blank_lines_at_the_end_of_one_side_are_no_mismatch():
    assert list(read_aligned([saved("x\n\n \n", "a"), saved("y", "b")])) == [("x", "y")]
    with pytest.raises(NmtError, match="a has 3 lines"):
        list(read_aligned([saved("x\n\nz\n", "a"), saved("y", "b")]))


def test_the_line_limit_is_in_bytes():
    assert len(next(read_lines(saved("é" * 500_000 + "\r\n")))) == 500_000
    with pytest.raises(NmtError, match=r"line 2: .*1,000,000 bytes"):
        list(read_lines(saved("a\n" + "é" * 500_000 + "x\n")))


def test_an_endless_line_is_refused_without_reading_it_all():
    os.mkfifo("pipe")
    written = []

    def feed():
        with open("pipe", "wb", buffering=0) as pipe, pytest.raises(BrokenPipeError):  # noqa: PTH123
            while len(written) < 1000:
                written.append(pipe.write(b"x" * 65536))

    feeder = threading.Thread(target=feed, daemon=True)
    feeder.start()
    with pytest.raises(NmtError, match="1,000,000 bytes"):
        list(read_lines(Path("pipe")))
    feeder.join(10)
    assert not feeder.is_alive()
    assert sum(written) < 2_000_000


def test_the_named_encoding_covers_every_file_without_a_mark():
    paths = saved("Größe\n".encode("cp1252"), "a"), saved("Größe\n".encode("utf-8-sig"), "b")
    assert list(read_pairs(*paths, "cp1252")) == [(1, "Größe", "Größe")]
    with pytest.raises(NmtError, match=r"c, line 2: .*not CP1252.*all of a command's files"):
        list(read_lines(saved("plain\nÁrbol\n", "c"), "cp1252"))
