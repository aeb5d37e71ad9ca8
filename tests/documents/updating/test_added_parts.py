"""What a translation has beyond its source, such as plural forms, lasts through updates."""

import json

import docx
import pytest

from nmt_cli.documents.job import translate_document
from tests.documents.helpers import SAMPLES, Fake, shout
from tests.documents.updating.helpers import edit, read, snapshot, write

FILES = '{"a_one": "{{count}} file", "a_other": "{{count}} files", "b": "save"}'
CUE = "00:00:0{0},000 --> 00:00:0{0},900\n{1}\n\n"
ROLLING = "".join(
    map(CUE.format, range(4), ["we went", "we went\nhome.", "home.\nit rained.", "Bye."])
)


def run(langs="en-ro", source="en", model="fake"):
    translator = Fake(shout, langs)
    translator.identity = model
    assert not translate_document(translator, source, "out").failed
    return translator.asked


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", FILES),
        ("a.srt", ROLLING + CUE.format(5, "One.\nTwo.")),
        ("a.html", '<html><p lang="en">one</p><p lang="fr">deux</p><p>{{ a }} &#123;&#123; b'),
        ("a.md", '!!! note "one"\n    [two][a]\n\n[a]: b "three"\n\n:::tip four\nfive\n:::\n'),
        ("a.docx", None),
    ],
)
def test_it_reads_back_as_unedited(name, text, monkeypatch):
    if text:
        write(f"en/{name}", text)
    source = "en" if text else SAMPLES / "report.docx"
    first = run("en-ar", source)
    monkeypatch.setenv("XDG_CACHE_HOME", "/dev/null")  # Both files must then be parsed.
    before = snapshot()
    assert run("en-ar", source) == []
    assert snapshot() == before
    assert run("en-ar", source, "another") == first


def test_an_added_form_keeps_its_edit_until_its_source_changes():
    write("en/a.json", FILES)
    run()
    edit("out/a.json", '"a_few": "{{count}} FILES"', '"a_few": "{{count}} fișiere"')
    edit("en/a.json", "save", "keep")
    assert run() == ["keep"]
    assert json.loads(read("out/a.json"))["a_few"] == "{{count}} fișiere"
    edit("en/a.json", "files", "pages")
    assert run() == ["<n>2</n> pages", "<n>20</n> pages"]
    assert json.loads(read("out/a.json"))["a_few"] == "{{count}} PAGES"
    assert "fișiere" in read("out/.nmt-record.jsonl")
    write("en/a.json", '{"b": "keep"}')
    run()
    assert read("out/a.json") == '{"b": "KEEP"}'


def test_an_adopted_catalogue_keeps_its_forms_and_gets_the_others():
    write("en/a.json", FILES)
    theirs = {"a_one": "файл", "a_few": "файла", "a_other": "ф.", "c_one": "1", "c_other": "2"}
    write("out/a.json", json.dumps(theirs))
    assert run("en-ru") == ["<n>5</n> files", "save"]
    assert json.loads(read("out/a.json")) == theirs | {"a_many": "{{count}} FILES", "b": "SAVE"}


def test_rolling_captions_keep_an_edit_to_one_cue():
    write("en/a.srt", ROLLING)
    run()
    edit("out/a.srt", "HOME.\nIT RAINED.", "HOME.\nA plouat.")
    expected = read("out/a.srt").replace("BYE", "SEE YOU")
    edit("en/a.srt", "Bye", "See you")
    assert run() == ["we went home.", "See you."]  # The edited cue repeats that sentence.
    assert read("out/a.srt") == expected


def test_a_right_to_left_word_file_keeps_its_edits():
    def save(path, *texts):
        document = docx.Document()
        for text in texts:
            document.add_paragraph(text)
        document.save(path)

    save("a.docx", "One came.", "Two left.")
    run("en-ar", "a.docx")
    edited = docx.Document("out/a.docx")
    edited.paragraphs[1].text = "غادر اثنان."
    edited.save("out/a.docx")
    save("a.docx", "None came.", "One came.", "Two left.")
    assert run("en-ar", "a.docx") == ["None came."]
    paragraphs = docx.Document("out/a.docx").paragraphs
    assert [each.text for each in paragraphs] == ["NONE CAME.", "ONE CAME.", "غادر اثنان."]
    assert all(each._p.xpath("w:pPr/w:bidi") for each in paragraphs)
