"""Catalogues keep their comments and states, and those that people made are adopted."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from lxml import etree
from translate.storage import po, xliff

from tests.documents.updating.helpers import correct, edit, read, rows, run, snapshot, write

TEMPLATE = """#: a.c:1
msgctxt "button"
msgid "Open"
msgstr ""

#: a.c:2
msgctxt "status"
msgid "Open"
msgstr ""

#, c-format
msgid "%d sheep"
msgid_plural "%d sheeps"
msgstr[0] ""
msgstr[1] ""
"""
HEADER = r"""# Anna's catalogue.
msgid ""
msgstr ""
"Last-Translator: Anna\n"
"Language: de\n"
"Content-Type: text/plain; charset=UTF-8\n"
"Plural-Forms: nplurals=2; plural=n != 1;\n"

"""


def messages():
    if shutil.which("msgfmt"):
        subprocess.run(["msgfmt", "-c", "-o", "/dev/null", "de/a.po"], check=True)
    units = po.pofile.parsefile("de/a.po").units[1:]
    return {(u.getcontext(), str(u.source)): u for u in units}


def test_a_cleared_mark_and_a_comment_outlast_a_new_model_and_new_references():
    write("en/a.pot", TEMPLATE)
    run()
    edit("de/a.po", "#, fuzzy\n", "# Agreed with Jo.\n")
    write("en/a.pot", TEMPLATE.replace("a.c:1", "b.c:7"))
    run(table=lambda line, _: line.replace("Open", "Auf"), model="another")
    button, status = (messages()[context, "Open"] for context in ("button", "status"))
    assert (button.target, button.isfuzzy(), button.getlocations()) == ("OPEN", False, ["b.c:7"])
    assert "Agreed with Jo." in button.getnotes()
    assert (status.target, status.isfuzzy()) == ("Auf", True)


def test_a_message_that_is_gone_becomes_obsolete_and_comes_back():
    write("en/a.pot", TEMPLATE)
    run()
    edit("de/a.po", '"OPEN"', '"Öffnen"')
    write("en/a.pot", TEMPLATE.split("\n\n", 2)[2])
    for _ in range(2):
        run()
        assert [(u.target, u.isobsolete()) for u in messages().values()][1:] == [("Öffnen", True)]
    write("en/a.pot", TEMPLATE)
    assert run().asked == ["Open"]
    assert [unit.target for unit in messages().values()][:2] == ["Öffnen", "OPEN"]
    assert "#~" not in read("de/a.po")


def test_a_catalogue_that_people_made_only_gets_its_gaps_filled():
    own = '# Careful.\n#: a.c:1\nmsgctxt "button"\nmsgid ""\n"Open"\nmsgstr "Öff"\n"nen"\n\n'
    half = '#, c-format\nmsgid "%d sheep"\nmsgid_plural "%d sheeps"\nmsgstr[0] "%d Schaf"\n'
    old = '#~ msgctxt "status"\n#~ msgid "Open"\n#~ msgstr "Offen"\n\n#~ msgid "A"\n#~ msgstr "B"\n'
    write("de/a.po", f'{HEADER}{own}{half}msgstr[1] ""\n\nmsgid "Quit"\nmsgstr "Ende"\n\n{old}')
    write("en/a.pot", TEMPLATE)
    assert len(run().asked) == 1
    assert read("de/a.po").startswith(HEADER + own)
    assert [
        (getattr(u.target, "strings", [u.target]), u.isobsolete()) for u in messages().values()
    ] == [
        (["Öffnen"], False),
        (["Offen"], False),
        (["%d Schaf", "%d SHEEPS"], False),
        (["Ende"], True),
        (["B"], True),
    ]
    assert run(model="another").asked == []


def test_a_fuzzy_message_whose_source_has_changed_is_listed_and_can_be_corrected():
    message = '#, fuzzy\n#| msgid "30 days"\nmsgid "60 days"\nmsgstr "30 Tage"\n'
    write("en/a.po", HEADER + message)
    run()
    assert read("de/a.po") == HEADER + message
    (row,) = rows()
    assert (row["translation"], row["previous source"]) == ("30 Tage", "30 days")
    correct({"60 days": "60 Tage"})
    for _ in range(2):
        assert run().flagged == []
        assert read("de/a.po") == HEADER + 'msgid "60 days"\nmsgstr "60 Tage"\n'


def test_a_translation_that_the_source_gains_replaces_the_machines():
    write("en/a.po", HEADER + 'msgid "Yes"\nmsgstr ""\n')
    run()
    for word in ("Ja", "Jawohl"):
        write("en/a.po", text := f'{HEADER}msgid "Yes"\nmsgstr "{word}"\n')
        run()
        assert read("de/a.po") == text


def test_an_emptied_message_is_translated_again():
    write("en/a.pot", 'msgid "Yes"\nmsgstr ""\n')
    run()
    edit("de/a.po", '#, fuzzy\nmsgid "Yes"\nmsgstr "YES"', '# Redo.\nmsgid "Yes"\nmsgstr ""')
    assert run().asked == ["Yes"]
    assert "Redo." in messages()["", "Yes"].getnotes()


@pytest.mark.parametrize(
    ("name", "content", "marks"),
    [
        ("a.po", 'msgid "Yes"\nmsgstr ""\n\nmsgid "No"\nmsgstr ""\n', ["the memory", "the model"]),
        (
            "a.xlf",
            "<xliff><trans-unit id='1'><source>Yes</source></trans-unit>"
            "<trans-unit id='2'><source>No</source></trans-unit></xliff>",
            ["tm-suggestion", "mt-suggestion"],
        ),
        (
            "a.xlf",
            "<xliff><unit id='1'><segment><source>Yes</source></segment></unit>"
            "<unit id='2'><segment><source>No</source></segment></unit></xliff>",
            [">memory<", ">model<"],
        ),
    ],
)
def test_a_translation_says_where_it_came_from(name, content, marks):
    write(f"en/{name}", content)
    write("memory.tsv", "Yes\tJa\n")
    run(memory="memory.tsv")
    first, _, second = read(f"de/{name}").partition("Ja")
    assert marks[0] in first and marks[1] in second


def test_an_xliff_state_is_a_persons_work():
    unit = '<trans-unit id="{0}"><source>{0}</source></trans-unit>'.format
    file = (
        '<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2"><file><body>{}</body></file></xliff>'
    )
    write("en/a.xlf", file.format(unit("one") + unit("two")))
    run()
    edit("de/a.xlf", "<xliff ", '<xliff xmlns:tool="urn:tool" ')
    edit("de/a.xlf", 'state="needs-review-translation"', 'state="final" tool:by="Jo"')
    write("en/a.xlf", file.format(unit("new") + unit("one") + unit("two")))
    assert run(model="another").asked == ["new", "two"]
    targets = (each.xmlelement[1] for each in xliff.xlifffile.parsefile("de/a.xlf").units)
    assert [target.get("{urn:tool}by") for target in targets] == [None, "Jo", None]


def test_json_is_adopted_by_key_and_keeps_what_only_it_has():
    source = {"a": "one", "b": {"c": "two", "d": "three"}, "e": "four", "size": 1, "f": {}}
    own = {"size": 2, "b": {"x": ["y"], "d": "drei"}, "a": "", "g": {"h": 1}, "f": {"i": "j"}}
    write("en/a.json", json.dumps(source, indent=2))
    write("de/a.json", json.dumps(own))
    assert run().asked == ["one", "two", "four"]
    expected = own | {"a": "ONE", "b": own["b"] | {"c": "TWO"}, "e": "FOUR"}
    assert json.loads(read("de/a.json")) == expected

    source["b"] = {"renamed": "three"}
    write("en/a.json", json.dumps(source))
    assert run().asked == []
    assert json.loads(read("de/a.json")) == expected | {"b": {"x": ["y"], "renamed": "drei"}}


def test_a_complete_catalogue_is_not_written_for_its_layout():
    write("en/a.json", '{"a": "one", "b": "two"}')
    write("de/a.json", '{\n\t"b": "zwei",\n\t"a": "\\u00e9ins"\n}')
    before = snapshot("de")
    assert run(check=True).stale == run().written == run().written == []
    assert snapshot("de").items() >= before.items()


def test_a_catalogue_that_a_person_has_broken_is_left_alone():
    write("en/a.json", '{"a": "one"}')
    run()
    write("de/a.json", '{"a": "eins",}')
    assert "de/a.json, line 1" in str(run().failed)
    assert read("de/a.json") == '{"a": "eins",}'
    run(force=True)
    assert read("de/a.json") == '{"a": "ONE"}'
    assert "eins" in read("de/.nmt-record.jsonl")


@pytest.mark.skipif(not shutil.which("msgmerge"), reason="needs gettext")
@pytest.mark.parametrize("wording", [None, "Dateien bleiben 30 Tage."])
@pytest.mark.parametrize("is_on_record", [False, True])
def test_a_translation_that_msgmerge_has_guessed_does_not_pass_unseen(wording, is_on_record):
    write("en/a.pot", 'msgid "Files stay for 30 days."\nmsgstr ""\n')
    run()
    if wording:
        edit("de/a.po", "FILES STAY FOR 30 DAYS.", wording)
    if is_on_record:
        run()
    edit("en/a.pot", "30", "60")
    subprocess.run(["msgmerge", "-qU", "de/a.po", "en/a.pot"], check=True)
    assert "30" in messages()["", "Files stay for 60 days."].target
    run()
    if not wording or is_on_record:
        assert messages()["", "Files stay for 60 days."].target == "FILES STAY FOR 60 DAYS."
    if wording:
        (row,) = rows()
        assert wording in (row["translation"], row["previous translation"])


@pytest.mark.parametrize(("target", "listed"), [("Jawohl", ["Jawohl"]), ("Yes", [])])
def test_a_target_whose_state_is_new_is_replaced_and_a_wording_is_listed(target, listed):
    file = "<xliff><trans-unit id='1'><source>Yes</source>{}</trans-unit></xliff>".format
    write("en/a.xlf", file(""))
    write("de/a.xlf", file(f"<target state='new'>{target}</target>"))
    assert run().asked == ["Yes"]
    assert [row["previous translation"] for row in rows()] == listed
    assert run(model="another").asked == ([] if listed else ["Yes"])


def test_xliff_keeps_a_persons_notes_and_comments_and_follows_the_sources():
    unit = '\n<trans-unit id="{0}"><source>{0}</source></trans-unit>'.format
    file = '<xliff><file build-num="{0}">{1}<body>\n<!-- Build {0} -->{2}\n</body></file></xliff>'
    write("en/a.xlf", file.format(1, "", unit("one") + unit("two") + unit("old")))
    run()
    edit("de/a.xlf", "<body>", "<header><note>Say du.</note></header><body>")
    edit("de/a.xlf", '<trans-unit id="two"', '<!-- Ask Jo. -->\n<trans-unit id="two"')
    header = "<header><skl><internal-file>{}</internal-file></skl></header>".format
    for build in (2, 3):
        units = unit("one") + unit("new") + unit("two")
        write("en/a.xlf", file.format(build, header(build * 1_100_000 * "x"), units))
        run()
        root = etree.parse("de/a.xlf")
        assert [note.text for note in root.xpath("//header/note")] == ["Say du."]
        assert len(root.findtext(".//internal-file")) == build * 1_100_000
        assert root.xpath("//@build-num") == [str(build)]
        comments = [(each.text, each.getnext().get("id")) for each in root.xpath("//comment()")]
        assert comments == [(f" Build {build} ", "one"), (" Ask Jo. ", "two")]
        assert root.xpath("//target/text()") == ["ONE", "NEW", "TWO"]


def test_an_output_with_a_persons_comment_outlasts_its_source():
    for name in "abc":
        write(f"en/{name}.xlf", "<xliff><trans-unit><source>Yes</source></trans-unit></xliff>")
    run()
    edit("de/a.xlf", "<trans-unit", "<!-- Ask Jo. --><trans-unit")
    for name in "ab":
        Path(f"en/{name}.xlf").unlink()
    run()
    assert sorted(path.name for path in Path("de").glob("*.xlf")) == ["a.xlf", "c.xlf"]
