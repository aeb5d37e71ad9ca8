"""A keyed catalogue and its translation are a corpus and a memory."""

import json

import pytest

from nmt_cli import Memory, NmtError
from nmt_cli.corpus.locate import locate
from nmt_cli.corpus.reading.base import ReadOptions
from nmt_cli.corpus.reading.bilingual import read_pairs
from nmt_cli.documents.job import translate_document
from nmt_cli.text.languages import Languages
from tests.documents.helpers import Fake, shout
from tests.documents.updating.helpers import read, run, write

EN_DE = Languages("en", "de")
TEMPLATES = {
    "LANG.json": '{"id": "a_b", "a": {"b": "TEXT"}, "LANG": "Only here"}',
    "LANG/app.arb": '{\n"@@locale": "LANG", "a": "TEXT", "@a": {"description": "A note"}}',
    "LANG.yml": "LANG:\n  size: 2\n  a: TEXT\n",
    "app_LANG.properties": "a = TEXT\nb = Not yet translated\n",
    "LANG.lproj/a.strings": '"a" = "TEXT";\n',
    "values-LANG/a.xml": '<resources><string name="a">TEXT</string></resources>',
    "App.LANG.resx": '<root><data name="a"><value>TEXT</value></data></root>',
}


def pairs(*names, languages=None):
    (located,) = locate(names, [], [], ReadOptions(languages)).train
    return located.languages, [pair[1:] for pair in read_pairs(located.corpus)]


@pytest.mark.parametrize("template", TEMPLATES)
def test_messages_are_paired_by_key(template):
    names = [template.replace("LANG", language) for language in EN_DE]
    for name, language, text in zip(names, EN_DE, ["A dog", "Ein Hund"], strict=True):
        write(name, TEMPLATES[template].replace("LANG", language).replace("TEXT", text))
    expected = EN_DE, [("A dog", "Ein Hund")]
    assert pairs(*names) == pairs(",".join(names)) == expected
    assert pairs(*names[::-1], languages=EN_DE) == expected
    with pytest.raises(NmtError, match="is named as de, not fr"):
        pairs(*names, languages=Languages("en", "fr"))
    assert Memory.load(",".join(names), "en-de").exact(["A dog"]).pieces == ["Ein Hund"]


def test_a_catalogue_with_both_sides_gives_its_approved_messages():
    def entry(state, value):
        return {"localizations": {"de": {"stringUnit": {"state": state, "value": value}}}}

    strings = {"Dog": entry("translated", "Hund"), "Cat": entry("needs_review", "Kuh"), "Ox": {}}
    write("a.xcstrings", json.dumps({"sourceLanguage": "en", "strings": strings, "version": "1.0"}))
    write(
        "a.ts",
        '<TS language="de"><context><name>A</name>'
        "<message><source>Dog</source><translation>Hund</translation></message>"
        '<message><source>Cat</source><translation type="unfinished">Kuh</translation></message>'
        "</context></TS>",
    )
    for name in ("a.xcstrings", "a.ts"):
        assert pairs(name, languages=EN_DE) == (EN_DE, [("Dog", "Hund")])
        with pytest.raises(NmtError, match="name the two languages"):
            pairs(name)


def test_a_pair_has_the_line_of_its_source():
    write("en.yml", "# A note\r\na: Dog\r\n\r\nb: |\r\n  Cat\r\n")
    write("de.yml", "b: Katze\na: Hund\n")
    (located,) = locate(["en.yml", "de.yml"], [], [], ReadOptions()).train
    assert list(read_pairs(located.corpus)) == [(2, "Dog", "Hund"), (4, "Cat", "Katze")]


def test_two_files_of_json_lines_are_still_two_corpora():
    write("a.json", '{"en": "Dog", "de": "Hund"}\n')
    write("b.json", '{"en": "Cat", "de": "Katze"}\n')
    assert len(locate(["a.json", "b.json"], [], [], ReadOptions(EN_DE)).train) == 2


def test_a_memory_tells_equal_sources_apart_by_key():
    write("old/en.json", '{"verb": "Open", "state": "Open"}')
    write("old/de.json", '{"state": "Offen", "verb": "Öffnen"}')
    write("en/a.yml", "en:\n  state: Open\n  verb: Open\n")
    assert run(memory="old/en.json,old/de.json").asked == []
    assert read("de/a.yml") == "de:\n  state: Offen\n  verb: Öffnen\n"


def test_a_memory_has_each_plural_form():
    write("en.yml", "en:\n  a:\n    one: a day\n    other: '%{count} days'\n")
    forms = "    one: o zi\n    few: '%{count} zile'\n    other: '%{count} de zile'\n"
    write("ro.yml", f"ro:\n  a:\n{forms}")
    write("new.yml", read("en.yml").replace(" a:", " b:"))
    translate_document(Fake(shout, "en-ro"), "new.yml", "out.yml", memory="en.yml,ro.yml")
    assert read("out.yml") == f"ro:\n  b:\n{forms}"
