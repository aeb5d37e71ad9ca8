import csv
from pathlib import Path

import pytest
from lxml import html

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
    assert row["match"] == "82%"  # 5 of 28 characters differ.
    assert row["memory translation"] == "Die Katze schläft auf dem Tisch."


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
    assert [cell.text for cell in cells] == [
        "a.txt",
        "The dog ran.",
        "<script>é</script>",
        "A number has changed.",
    ]
    assert cells[1].findtext(".//b") == "84%"
