"""An app's catalogues are updated and adopted, and keep what only the translation has."""

import json
import random
import re
import shutil
from pathlib import Path

import pytest
from lxml import etree

from nmt_cli.documents.job import update
from nmt_cli.documents.settings import Model, Settings
from nmt_cli.text.languages import parse_directions
from tests.documents.helpers import SAMPLES, Fake, shout
from tests.documents.updating.helpers import correct, edit, read, rows, run, write

XML_COMMENT = "<!-- {} -->"
FORMATS = {  # Each has a file, an entry and a comment.
    "a.xml": ("<resources>{}\n</resources>", '<string name="{0}">{1}</string>', XML_COMMENT),
    "a.strings": ("{}", '"{0}" = "{1}";', "// {}"),
    "a.stringsdict": (
        "<plist><dict>{}</dict></plist>",
        "<key>{0}</key><string>{1}</string>",
        XML_COMMENT,
    ),
    "a.resx": ("<root>{}</root>", '<data name="{0}"><value>{1}</value></data>', XML_COMMENT),
}
CATALOG = "Localizable.xcstrings"


def spelled(name, lines):
    file = FORMATS[name][0]
    return file.format("".join(f"\n{line}" for line in lines)).lstrip("\n")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", FORMATS)
def test_random_edits_to_both_sides_lose_nothing(name, seed):
    _, entry, comment = FORMATS[name]
    chance, keys, own, worded = random.Random(seed), [0, 1, 2, 3], [], set()
    for turn in range(4, 10):
        lines = [entry.format(f"k{key}", f"text {key}") for key in keys]
        lines.insert(chance.randrange(len(lines)), comment.format(f"Build {turn}"))
        write(f"en/{name}", spelled(name, lines))
        report = run()
        assert not report.failed and not run().written
        text = read(f"de/{name}")
        assert all(text.count(line) == 1 for line in own)
        assert comment.format(f"Build {turn}") in text
        found = re.findall(r"k(\d+)\b.*?(TEXT|Wort) \1", text)
        assert found == [(str(key), "Wort" if key in worded else "TEXT") for key in keys]

        key = chance.choice(keys)
        line = entry.format(f"k{key}", f"{'Wort' if key in worded else 'TEXT'} {key}")
        own.append(
            chance.choice([comment.format(f"Mine {turn}"), entry.format(f"x{turn}", "Mein")])
        )
        edit(f"de/{name}", line, f"{own[-1]}\n" + line.replace("TEXT", "Wort"))
        worded.add(key)
        keys.remove(chance.choice(keys))
        keys.insert(chance.randrange(4), turn)
        keys.insert(chance.randrange(4), keys.pop())


def test_a_sources_old_comment_goes():
    for build in (1, 2):
        write("en/a.strings", f'/* Build {build} */\n"a" = "one";\n')
        run()
    assert read("de/a.strings") == '/* Build 2 */\n"a" = "ONE";\n'


def test_a_comment_that_a_person_has_reworded_does_not_come_back():
    write("en/a.strings", '// A title.\n"a" = "one";\n')
    run()
    edit("de/a.strings", "A title", "Ein Titel")
    edit("en/a.strings", ";", ';\n"b" = "two";')
    run()
    assert read("de/a.strings").strip() == '// Ein Titel.\n"a" = "ONE";\n"b" = "TWO";'


def test_android_resources_that_people_made_are_adopted():
    shutil.copytree(SAMPLES, "en", ignore=lambda _, names: set(names) - {"strings.xml"})
    write("en/colors.xml", '<resources><color name="a">#fff</color></resources>')
    write("en/main.ts", "export {};")
    own = [
        '<string name="title" tools:ignore="Typos">Titel</string>',
        '<item quantity="many">%d viele</item>',
        '<string name="url" translatable="false">de.html</string>',
    ]
    write(
        "de/strings.xml",
        f'<resources xmlns:tools="urn:tools">{own[0]}<plurals name="photos">'
        f'<item quantity="one">%d Foto</item>{own[1]}</plurals>{own[2]}</resources>',
    )
    report = run()
    assert sorted(path.name for path in report.skipped) == ["colors.xml", "main.ts"]
    assert all(each in read("de/strings.xml") for each in own)
    forms = etree.parse("de/strings.xml").xpath("//plurals/item/text()")
    assert forms == ["%d Foto", "%d viele", "YOU HAVE %d PHOTOS."]
    assert run().written == []


def test_a_resx_comment_keeps_its_entry_when_the_source_drops_it():
    entry = '<data name="{0}"><value>{0}</value></data>'.format
    write("en/a.resx", f"<root>{entry('one')}{entry('two')}{entry('six')}</root>")
    run()
    edit("de/a.resx", "TWO</value>", "TWO</value><comment>Ask Jo.</comment>")
    write("en/a.resx", f"<root>{entry('one')}</root>")
    run()
    assert etree.parse("de/a.resx").xpath("//text()") == ["ONE", "TWO", "Ask Jo."]


def test_qt_keeps_peoples_work_and_follows_the_sources_locations():
    write("en/a.ts", (SAMPLES / "app.ts").read_text(encoding="utf-8"))
    flags = {"Close the window": ["omission"]}
    run(flags=flags)
    note = "<translatorcomment>Ask Jo.</translatorcomment>"
    old = '<message><source>Old</source><translation type="vanished">Alt</translation></message>'
    edit("de/a.ts", '<translation type="unfinished">WELCOME', f"{note}<translation>WELCOME")
    edit("de/a.ts", "</context>", f"{old}</context>")
    edit("en/a.ts", 'line="12"', 'line="99"')
    correct({"Close the window": "Fenster schließen"})
    assert len(run(model="another").asked) == 2
    text = read("de/a.ts")
    assert f"{note}<translation>WELCOME" in text and old in text and 'line="99"' in text
    assert "<translation>Fenster s&amp;chließen<" in text


def translate_catalog(output, langs="en-de,en-fr", identity="fake"):
    translator = Fake(shout)
    settings = Settings([Path(CATALOG)], output, review="review.csv")
    report = update(settings, parse_directions(langs), Model(lambda: translator, identity), None)
    assert not report.failed
    return translator.asked


def values(path, key):
    localizations = json.loads(read(path))["strings"][key]["localizations"]
    return {code: each["stringUnit"]["value"] for code, each in localizations.items()}


def change(path, key, **languages):
    catalog = json.loads(read(path))
    own = catalog["strings"].setdefault(key, {}).setdefault("localizations", {})
    own |= {
        code: {"stringUnit": {"state": "translated", "value": v}} for code, v in languages.items()
    }
    write(path, json.dumps(catalog))


@pytest.mark.parametrize("output", [CATALOG, "out/"])
def test_a_string_catalog_gains_languages_and_loses_none(output):
    shutil.copy(SAMPLES / CATALOG, CATALOG)
    result = output if output == CATALOG else output + CATALOG
    change(CATALOG, "a", en="one", fr="un")
    change(CATALOG, "b", en="two")
    translate_catalog(output)
    assert values(result, "a") == {"en": "one", "de": "ONE", "fr": "un"}
    before = read(result)
    assert translate_catalog(output) == [] and read(result) == before

    change(result, "b", fr="deux", es="dos")
    change(result, "own", de="Eigenes")
    assert "two" in translate_catalog(output, "en-de", "another")
    assert values(result, "b") == {"en": "two", "de": "TWO", "fr": "deux", "es": "dos"}

    change(CATALOG, "b", en="three")
    translate_catalog(output, identity="another")
    assert values(result, "b") == {"en": "three", "de": "THREE", "fr": "THREE", "es": "dos"}
    assert [row["previous translation"] for row in rows()] == ["deux"]
    assert values(result, "a")["fr"] == "un"
    assert values(result, "own")["de"] == "Eigenes"
    assert values(result, "Close the window")["it"] == "Chiudi la finestra"


def test_a_string_that_is_gone_keeps_the_languages_that_are_not_on_record():
    write(CATALOG, '{"sourceLanguage": "en", "strings": {"one": {}, "two": {}, "six": {}}}')
    translate_catalog("out/")
    change(f"out/{CATALOG}", "two", fr="deux", es="dos")
    edit(CATALOG, ', "two": {}, "six": {}', "")
    translate_catalog("out/")
    assert list(json.loads(read(f"out/{CATALOG}"))["strings"]) == ["one", "two"]
    assert values(f"out/{CATALOG}", "two") == {"es": "dos"}
    assert [row["previous translation"] for row in rows()] == ["deux"]


def test_a_translated_string_catalog_is_no_input():
    write(f"app/{CATALOG}", '{"sourceLanguage": "en", "strings": {"one": {}}}')
    run("app", "app/first")
    assert [each.output for each in run("app", "app/second").written] == [
        Path("app/second", CATALOG)
    ]


@pytest.mark.parametrize("name", ["strings.xml", "Resources.resx", "app.ts", CATALOG])
def test_a_memory_and_a_correction_are_written(name):
    source = "Small picture" if name == "strings.xml" else "Close the window"
    write("memory.tsv", f"{source}\tZu und fertig\n")
    run(SAMPLES / name, memory="memory.tsv")
    assert "fertig" in read(f"de/{name}")
    run(SAMPLES / name, flags={source: ["omission"]})
    correct({source: "Mein Wort"})
    for model in ("fake", "another"):
        run(SAMPLES / name, model=model)
        assert "ein Wort" in read(f"de/{name}")
