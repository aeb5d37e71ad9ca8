"""What holds for each zipped format: its limits, damaged parts, and updates."""

import io
import random
import re
import shutil
from contextlib import suppress
from pathlib import Path

import docx
import openpyxl
import pptx
import pytest

from nmt_cli import NmtError
from nmt_cli.documents.formats.archives import container
from tests.documents.archives.helpers import edit, members, saved, texts, zipped
from tests.documents.helpers import SAMPLES, translated
from tests.documents.updating.helpers import run

# Each sample has two texts, and a change to its layout.
EDITS = {
    "report.docx": ("Month", "Our work", ('w:val="center"', 'w:val="right"')),
    "deck.pptx": ("Red apples", "Good morning.", ('x="914400"', 'x="5"')),
    "prices.xlsx": ("Apple", "Milk", ("<v>1.5</v>", "<v>7</v>")),
    "garden.odt": ("Month", "Our work", ("#204080", "#008000")),
    "slides.odp": ("Red apples", "Good morning.", ('svg:x="2.54cm"', 'svg:x="1cm"')),
    "sheet.ods": ("Apple", "Milk", ('office:value="1.5"', 'office:value="7"')),
    "book.epub": ("Nobody was at home.", "Contents", ("<h1>", '<h1 class="big">')),
}
LIBRARIES = {
    "report.docx": docx.Document,
    "deck.pptx": pptx.Presentation,
    "prices.xlsx": openpyxl.load_workbook,
}


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", EDITS)
def test_an_unchanged_file_keeps_its_bytes(name):
    content = (SAMPLES / name).read_bytes()
    assert translated(name, content, {}, langs=None) == content


@pytest.mark.parametrize("name", EDITS)
def test_an_update_keeps_an_edit_to_the_text_and_loses_no_other(name):
    first, second, layout = EDITS[name]
    output = Path("de", name)
    shutil.copy(SAMPLES / name, name)
    run(name)
    edit(output, first.upper(), "Von Hand")
    edit(name, second, "Something new")
    assert run(name).asked == ["Something new"]
    assert {"Von Hand", "SOMETHING NEW"} <= set(texts(output.read_bytes()))

    edit(output, *layout)
    content = output.read_bytes()
    edit(name, "Something new", "Something else")
    with pytest.raises(NmtError, match="was left as it is"):
        run(name)
    assert output.read_bytes() == content


@pytest.mark.parametrize("name", LIBRARIES)
def test_saving_with_another_program_is_no_edit(name):
    first, output = run(SAMPLES / name), Path("de", name)
    output.write_bytes(saved(LIBRARIES[name](io.BytesIO(output.read_bytes()))))
    assert run(SAMPLES / name).asked == []
    report = run(SAMPLES / name, table={}, model="another")
    assert report.asked == first.asked
    assert EDITS[name][0] in texts(output.read_bytes())


@pytest.mark.parametrize("name", EDITS)
def test_a_damaged_part_gives_a_document_or_a_message(name):
    files, chance = members((SAMPLES / name).read_bytes()), random.Random(name)
    for _ in range(20):
        part = chance.choice([key for key, data in files.items() if b'="' in data])
        spans = [found.span() for found in re.finditer(rb'(?<==")[^"]*|<[^<>]*/>', files[part])]
        start, end = chance.choice(spans)
        new = chance.choice([b"", b"0", b"-1", b"x", b"9" * 30])
        damaged = files | {part: files[part][:start] + new + files[part][end:]}
        with suppress(NmtError):
            assert translated(name, zipped(damaged))


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_TEXT_BYTES", "MAX_ELEMENTS", "MAX_MEMBERS"])
@pytest.mark.parametrize("name", EDITS)
def test_an_archive_past_a_limit_is_refused(monkeypatch, name, limit):
    monkeypatch.setattr(container, limit, 3)
    with pytest.raises(NmtError, match="more than the limit of 3 "):
        translated(name, (SAMPLES / name).read_bytes())


@pytest.mark.parametrize("name", EDITS)
def test_an_archive_of_another_format_is_refused(name):
    other = "deck.pptx" if name != "deck.pptx" else "prices.xlsx"
    with pytest.raises(NmtError, match=f"Cannot read {name}"):
        translated(name, (SAMPLES / other).read_bytes())
