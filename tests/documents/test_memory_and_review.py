import csv
import json
from pathlib import Path

import pytest
from lxml import html
from translate.storage import po

from nmt_cli import Memory
from nmt_cli.documents.job import translate_document
from tests.documents.helpers import Fake, shout

MEMORY = {
    "The dog runs.": "Der Hund rennt.",
    "Click <b>Save</b> for {name}.": "Für {name} auf <b>Sichern</b> klicken.",
    "_Copy %s to %s": "Nach %2$s: %1$s _kopieren",
    "Delete %s": "Löschen",
    "%d in %s": "In %s: %d",
    "Per cent done: %d": "% fertig: %d",
    "Note: ask Anna for {name} today.": "Hinweis: Frage heute bitte Anna nach {name}.",
    "Thank you": "Danke",
    "The cat sleeps on the table.": "Die Katze schläft auf dem Tisch.",
}


def translated(name, content, translator, review="review.csv"):
    Path("memory.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in MEMORY.items()), "utf-8")
    Path(name).write_text(content, "utf-8")
    report = translate_document(translator, name, "out", memory="memory.tsv", review=review)
    return report.written[0].output.read_text("utf-8")


def rows():
    with Path("review.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.md", "# *The  dog runs.*", "# *Der Hund rennt.*"),
        ("a.txt", "- The dog runs.", "- Der Hund rennt."),
        ("a.html", "Click <b>Save</b> for {name}.", "Für {name} auf <b>Sichern</b> klicken."),
        ("a.json", '["The dog runs.\\n"]', '["Der Hund rennt.\\n"]'),
        (
            "a.xlf",
            "<trans-unit><source>_Copy %s to %s</source></trans-unit>",
            ">Nach %2$s: %1$s _kopieren</target></trans-unit>",
        ),
        ("a.po", 'msgid "_Copy %s to %s"\nmsgstr ""', 'msgstr "Nach %2$s: %1$s _kopieren"'),
    ],
)
def test_an_exact_match_is_used_and_the_model_is_not_asked(name, content, expected):
    assert translated(name, content, translator := Fake(shout)).endswith(expected)
    assert translator.asked == rows() == []


def test_a_match_that_loses_a_placeholder_is_not_used():
    assert translated("a.json", '["Delete %s"]', Fake(shout)) == '["DELETE %s"]'


def test_the_sentences_of_a_paragraph_are_looked_up():
    text = "It is *late*. The dog runs. The cat sleeps on the chair."
    result = translated("a.md", text, translator := Fake(shout))
    assert result == "IT IS *LATE*. Der Hund rennt. THE CAT SLEEPS ON THE CHAIR."
    assert not any("dog" in line for line in translator.asked)
    (row,) = rows()
    assert row["match"] == "85%"  # Six of seven words are the same.
    assert row["memory translation"] == "Die Katze schläft auf dem Tisch."
    assert row["source changes"] == "The cat sleeps on the [-table-]{+chair+}."
    assert row["translation changes"].endswith("dem Tisch-]{+THE CAT SLEEPS ON THE CHAIR+}.")


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("The **dog** runs.", "Der **Hund** rennt."),
        ("The dog[^1] [*runs*](a).", "Der Hund[^1] [*rennt*](a)."),
        (
            "**Note:** ask [Anna](a) for {name} today.",
            "**Hinweis:** Frage heute bitte [Anna](a) nach {name}.",
        ),
        ("Thank [you](a)", "[Danke](a)"),
        ("[Thank](a) you", "[Danke](a)"),
    ],
)
def test_a_match_without_the_formatting_gets_it_by_a_guess(source, expected):
    assert translated("a.md", source, translator := Fake(shout)) == expected
    assert translator.asked == []
    assert [row["reason"] for row in rows()] == [
        "The place of some formatting is a guess (markup)."
    ]


@pytest.mark.parametrize(
    ("source", "expected"), [("%d in %s", "In %2$s: %1$d"), ("Per cent done: %d", "%% fertig: %d")]
)
def test_a_match_is_written_as_a_format_string(source, expected):
    message = f'#, c-format\nmsgid "{source}"\nmsgstr ""'
    assert translated("a.po", message, Fake(shout)).endswith(f'msgstr "{expected}"')


def test_the_worst_come_first_and_no_cell_is_a_formula():
    flags = {"unsure": ["low_confidence"], "much less sure": ["low_confidence"]}
    flags |= {"=SUM(a)": ["number"], "@cut": ["term", "length_cap"]}
    table = {"=SUM(a)": '+a;=b;"@c'}
    translated("a.txt", "\n\n".join([*flags, "fine"]), Fake(table, flags=flags))
    assert [(row["place"], row["source"], row["translation"]) for row in rows()] == [
        ("line 7", "'@cut", "'@cut"),
        ("line 5", "'=SUM(a)", "'+a;'=b;'\"@c"),
        ("line 3", "much less sure", "much less sure"),
        ("line 1", "unsure", "unsure"),
    ]
    assert rows()[0]["reason"] == "It was cut off (length_cap). A term was put in by force (term)."


def test_the_page_shows_both_sides_as_text():
    translator = Fake({"The dog ran.": "<script>é</script>"}, flags={"The dog ran.": ["number"]})
    translated("a.txt", "The dog ran.", translator, "review.html")
    cells = html.parse("review.html").findall(".//td")
    assert [cell.text_content() for cell in cells[1:]] == [
        "The dog ran.75% The dog runsran.",
        "<script>é</script>Der Hund rennt.<script>é</script>",
        "A number has changed.The memory has a close match.",
    ]
    assert [cells[1].findtext(f".//{tag}") for tag in ("del", "ins")] == ["runs", "ran"]
    assert cells[2].findtext(".//ins") == "<script>é</script>"


def test_a_tagged_string_is_listed_with_its_match():
    translated("a.json", '["The <b class=\\"x\\">cat</b> sleeps <i>on</i> the bed."]', Fake(shout))
    (row,) = rows()
    assert row["source changes"] == "The cat sleeps on the [-table-]{+bed+}."


def test_a_paragraph_is_listed_with_a_match_that_has_other_sentences():
    Path("m.tsv").write_text("Click Go and wait. Then close the lid.\tLos, warten, zuklappen.\n")
    Path("a.md").write_text("Click **Stop** and wait. Then close the lid.")
    translate_document(Fake(shout), "a.md", "out", memory="m.tsv", review="review.csv")
    assert [row["memory translation"] for row in rows()] == ["Los, warten, zuklappen."]


def test_the_earlier_memory_wins_and_a_loaded_one_will_do():
    Path("a.tsv").write_text("Yes\tJawohl\n")
    Path("b.tsv").write_text("Yes\tJa\nNo\tNein\n")
    Path("a.json").write_text('["Yes", "No"]')
    loaded = Memory.load("b.tsv", "en-de")
    for memory, expected in [(["a.tsv", "b.tsv"], "Jawohl"), (loaded, "Ja")]:
        translate_document(Fake(shout), "a.json", "out", memory=memory)
        assert Path("out/a.json").read_text() == f'["{expected}", "Nein"]'
    loaded.add("Yes", "Doch")
    translate_document(Fake(shout), "a.json", "out", memory=loaded)
    assert Path("out/a.json").read_text() == '["Doch", "Nein"]'


def test_a_catalogue_gets_back_its_contexts_forms_and_line_breaks():
    rule = "nplurals=3; plural=n%10==1 && n%100!=11 ? 0 : n%10>=2 && n%10<=4 ? 1 : 2;"
    header = f'msgid ""\nmsgstr "Language: ru\\nPlural-Forms: {rule}\\n"\n\n'
    body = (
        'msgctxt "button"\nmsgid "Open"\nmsgstr "{}"\n\n'
        'msgctxt "status"\nmsgid "Open"\nmsgstr "{}"\n\n'
        'msgid "%d sheep"\nmsgid_plural "%d sheep"\n'
        'msgstr[0] "{}"\nmsgstr[1] "{}"\nmsgstr[2] "{}"\n\n'
        'msgid "A long line"\nmsgstr "{}"\n'
    )
    texts = ["Открыть", "Открыто", "%d овца", "%d овцы", "%d\xa0овец", "Длинная\\nстрока"]
    Path("old.po").write_text(header + body.format(*texts), "utf-8")
    Path("a.po").write_text(header + body.format(*[""] * 6), "utf-8")
    report = translate_document(model := Fake(shout, "en-ru"), "a.po", "out", memory="old.po")
    old, new = (po.pofile.parsefile(name).units[1:] for name in ("old.po", "out/a.po"))
    assert [unit.target.strings if unit.hasplural() else unit.target for unit in new] == [
        unit.target.strings if unit.hasplural() else unit.target for unit in old
    ]
    assert model.asked == report.flagged == []


def test_a_key_or_resource_name_chooses_between_translations():
    unit = '<trans-unit id="{}" resname="{}"><source>Open</source>{}</trans-unit>'.format
    units = unit(1, "door", "<target>Offen</target>") + unit(2, "file", "<target>Öffnen</target>")
    Path("old.xlf").write_text(f"<xliff>{units}</xliff>", "utf-8")
    Path("a.json").write_text('{"door": "Open", "file": "Open", "shop": "Open"}')
    Path("b.xlf").write_text(f"<xliff>{unit(2, 'door', '')}</xliff>")
    report = translate_document(Fake(shout), ["a.json", "b.xlf"], "out", memory="old.xlf")
    assert list(json.loads(Path("out/a.json").read_bytes()).values()) == [
        "Offen",
        "Öffnen",
        "Öffnen",
    ]
    assert ">Offen</target>" in Path("out/b.xlf").read_text("utf-8")
    assert [(row.place, row.flags) for row in report.flagged] == [("shop", ["ambiguous"])]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.md", "Read the [guide](new.md) **now**.", "**Jetzt** die [Anleitung](new.md) lesen."),
        (
            "a.html",
            'Read the <a href="n">guide</a> <b>now</b>.',
            '<b>Jetzt</b> die <a href="n">Anleitung</a> lesen.',
        ),
        ("a.txt", "Read the guide now.", "Jetzt die Anleitung lesen."),
    ],
)
def test_a_tmx_files_formatting_is_kept_in_any_format(name, content, expected):
    link = '<bpt i="{0}" x="1">&lt;a href="old"></bpt>{1}<ept i="{0}">&lt;/a></ept>'.format
    bold = '<bpt i="{0}" x="2"/>{1}<ept i="{0}"/>'.format
    Path("m.tmx").write_text(
        "<tmx><tu>"
        f'<tuv xml:lang="en"><seg>Read the {link(1, "guide")} {bold(2, "now")}.</seg></tuv>'
        f'<tuv xml:lang="de"><seg>{bold(1, "Jetzt")} die {link(2, "Anleitung")} lesen.</seg></tuv>'
        "</tu></tmx>"
    )
    Path(name).write_text(content)
    report = translate_document(Fake(shout), name, "out", memory="m.tmx")
    assert (Path("out", name).read_text(), report.flagged) == (expected, [])
