"""Damaged files give pairs or a message. NMT_FUZZ_CASES sets the number for each format."""

import io
import os
import random
import zipfile
from contextlib import suppress

import pytest

from nmt_cli import NmtError
from nmt_cli.corpus.reading.monolingual import read_lines
from nmt_cli.text.normalization import check_unicode
from tests.corpus.test_corpus_formats import SPELLINGS
from tests.corpus.writers import opened, saved, zipped

CASES = int(os.environ.get("NMT_FUZZ_CASES", 25))
PIECES = [
    *(bytes([byte]) for byte in b'\0\t\n\r "#&,-/09;<=>[\\]{}\xff'),
    *b"en de fr source target &#xB; &#xD800; \\777 msgid msgstr[1] null <ph> <x/> </mrk>".split(),
    *(b'<cp hex="110000"/>', b"\nde\ten\n", b'\nmsgid_plural "a"\n', b"<![CDATA[", "²".encode()),
]


def damaged(content, rng):
    if content.startswith(b"PK") and rng.random() < 0.7:  # Or only the checksum would be tested.
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        name = rng.choice(list(members))
        return zipped(members | {name: damaged(members[name], rng)})
    data = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 5])):
        start, other = (rng.randint(0, len(data)) for _ in range(2))
        new = rng.choice([b"", rng.choice(PIECES), rng.randbytes(1), data[other : other + 40]])
        data[start : start + rng.choice([0, len(new), 1, 30, 1000])] = new
    return bytes(data)


@pytest.mark.parametrize(
    "endings",
    [
        "tsv txt",
        "csv",
        "json jsonl",
        "tmx",
        "xlf xliff sdlxliff",
        "po",
        "xml",
        "zip",
        "parquet",
        "xlsx",
    ],
)
def test_a_damaged_file_gives_pairs_or_a_message(endings):
    names = [name for name in SPELLINGS if name.rpartition(".")[2] in endings.split()]
    for seed in range(CASES):
        rng = random.Random(seed)
        content = saved(name := rng.choice(names), SPELLINGS[name]).read_bytes()
        options = rng.choice([{}, {"langs": "en-de"}, {"langs": "de-en"}, {"columns": ("2", "1")}])
        path = saved(name, damaged(content, rng))
        with suppress(NmtError):
            list(read_lines(path))  # As translate reads it.
        try:
            _, pairs = opened(path, **options)
        except NmtError as error:
            assert name in str(error) or "--columns" in str(error), seed
        else:  # The later steps rely on this.
            assert all(side == " ".join(side.split()) for pair in pairs for side in pair), seed
            check_unicode("".join(map("".join, pairs)))
