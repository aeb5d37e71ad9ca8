"""What is not translated stays, however the file was saved. A bad file gets a message."""

import random
from contextlib import suppress
from zipfile import is_zipfile

import pytest

from nmt_cli import NmtError
from tests.documents.helpers import SAMPLES, Fake, translate_content, translated

NAMES = sorted(path.name for path in SAMPLES.iterdir())
TEXTS = [name for name in NAMES if not is_zipfile(SAMPLES / name)]
BILINGUAL = ("Localizable.xcstrings", "app.ts", "app.pot", "app.xlf", "app2.xliff")
SAVED = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "a byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: f"\ufeff{text}".replace("\n", "\r\n").encode("utf-16-be"),
    "no last line end": lambda text: text.rstrip("\n").encode(),
}


@pytest.mark.parametrize("name", TEXTS)
def test_a_file_is_written_as_it_was_saved(name):
    text, result = (SAMPLES / name).read_text(encoding="utf-8"), translated(name)
    assert result != text
    for how, save in SAVED.items():
        assert translated(name, save(text)) == save(result), how
        if name not in BILINGUAL:
            assert translated(name, save(text), {}, langs=None) == save(text), how


@pytest.mark.parametrize("name", BILINGUAL)
def test_a_filled_file_is_left_alone(name):
    filled = translated(name)
    assert translated(name, filled, lambda *_: "Anders") == filled


def test_mixed_line_ends_stay():
    assert (
        translated("a.md", "é\r\n\r\n- one\n- two\r\n\nend\r") == "É\r\n\r\n- ONE\n- TWO\r\n\nEND\r"
    )


@pytest.mark.parametrize(("target", "encoding"), [("Grüße", "cp1252"), ("Kavárně", "utf-8")])
def test_a_named_encoding_stays_while_it_has_every_character(target, encoding):
    result = translate_content(Fake({"Café": target}), "a.txt", b"Caf\xe9", "cp1252")
    assert result == target.encode(encoding)


def test_a_declared_encoding_stays_and_references_write_what_it_lacks():
    page = '<meta charset="iso-8859-1"><p>“Café”'.encode("cp1252")
    result = translated("a.html", page, {"“Café”": "„Kavárně“"})
    assert result == '<meta charset="iso-8859-1"><p>„Kavárn&#283;“'.encode("cp1252")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", b"one\ncaf\xe9", r"a.txt, line 2: this is not UTF-8 text.*encoding='cp1252'"),
        ("a.md", "text".encode("utf-16-le"), "line 1: this has a NUL.*utf-16-le"),
        ("a.po", b'msgid "a\nmsgstr ""', "a.po, line 1: this is not PO syntax"),
        ("a.json", b'{\n"a": "b",\n}', "a.json, line [23]: this is not JSON"),
        ("a.json", b"[" * 5000 + b"]" * 5000, "nested over 100 deep"),
        ("a.srt", b"No times here", "has no cue"),
        ("a.srt", b"0:01 --> 0:02\nHi\n\n2\n0:00:03 -> 0:00:04\nHo", "line 5: these times are"),
        ("a.md", b"one\n\n" + b"> " * 200 + b"two", "line 3: it is nested over 100 deep"),
        ("a.xlf", b"<html/>", "not XLIFF"),
        ("a.xlf", b"<xliff>" + b"<group>" * 200, "nested over 100 deep"),
        ("a.xlf", b'<!DOCTYPE xliff [<!ENTITY a "b">]><xliff>&a;</xliff>', "is not expanded"),
        ("a.docx", b"\xd0\xcf\x11\xe0", "Save it again as .docx"),
        ("a b.pdf", b"%PDF-1.4", "run: pdftotext 'a b.pdf'"),
        ("a.DOC", b"\xd0\xcf\x11\xe0", "--convert-to docx a.DOC"),
        ("a.mo", b"\xde\x12\x04\x95", "msgunfmt a.mo"),
        ("a.xyz", b"text", "Save it as one of .po"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_file_gets_its_cause(name, content, message):
    with pytest.raises(NmtError, match=message):
        translated(name, content)


@pytest.mark.parametrize("name", NAMES)
def test_a_damaged_file_gives_a_document_or_a_message(name):
    content, chance = (SAMPLES / name).read_bytes(), random.Random(name)
    for _ in range(25):
        start, other = (chance.randrange(len(content)) for _ in range(2))
        damaged = (
            content[:start] + content[other : other + 8] + content[start + chance.randrange(9) :]
        )
        with suppress(NmtError):
            assert translated(name, damaged)
