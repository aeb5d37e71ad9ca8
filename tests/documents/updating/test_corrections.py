"""A reviewer corrects the list in a spreadsheet, and the next run takes that."""

import csv
import random
import re
from contextlib import suppress
from pathlib import Path

import docx
import pytest

from nmt_cli import NmtError
from nmt_cli.documents.job import translate_document
from tests.documents.helpers import Fake, numbered
from tests.documents.updating.helpers import correct, edit, read, rows, run, save_rows, write


class Doubting(dict):
    def get(self, *_):
        return ["low_confidence"]


def doubted(**keywords):
    return run(flags=Doubting(all=True), **keywords)


@pytest.mark.parametrize(
    ("name", "content", "source", "wording", "expected"),
    [
        ("a.md", "# A [dog](b) *ran*", "A [dog](b) *ran*", "[Hund](b) lief_", "# [Hund](b) lief_"),
        ("a.html", "<p>A <b>dog</b>", "A <b>dog</b>", "<b>Hund</b> <&", "<b>Hund</b> &lt;&amp;"),
        ("a.json", '["{n} dogs\\n"]', "{n} dogs", 'Hunde: "{n}"', '["Hunde: \\"{n}\\"\\n"]'),
        ("a.po", 'msgid "_Open %s"\nmsgstr ""', "Open %s", "%s offen", '%s"\nmsgstr "%s _offen"'),
        ("a.srt", "0:01 --> 0:02\nA b\n\n0:02 --> 0:03\nc d.", "A b c d.", "E f g h.", "\ng h."),
        ("a.txt", "=A dog", "'=A dog", "'=Ein Hund", "=Ein Hund"),
    ],
)
def test_a_correction_is_written_in_its_format(name, content, source, wording, expected):
    write(f"en/{name}", content)
    doubted()
    correct({source: wording})
    for model in ("fake", "another"):
        assert doubted(model=model).asked == rows() == []
        assert read(f"de/{name}").endswith(expected)


def test_a_correction_keeps_a_word_files_formatting():
    document = docx.Document()
    document.add_paragraph("The ").add_run("dog").bold = True
    document.save("a.docx")
    doubted(source="a.docx")
    correct({"The dog": "Der Hund"})
    doubted(source="a.docx")
    runs = docx.Document("de/a.docx").paragraphs[0].runs
    assert [(each.text, each.bold) for each in runs] == [("Der ", None), ("Hund", True)]


@pytest.mark.parametrize(
    "dialect", [{}, {"delimiter": ";"}, {"delimiter": "\t", "lineterminator": "\n"}]
)
def test_only_the_changed_rows_count_however_the_list_was_saved(dialect):
    write("en/a.txt", "one\n\n+two\n\nthree\n\nfour\n\none")
    doubted()
    table = [dict(reversed(row.items())) | {"note": ""} for row in rows()]
    by_place = {row["place"]: row for row in table}
    by_place["line 9"]["translation"] = "eins"
    by_place["line 3"]["translation"] = "+TWO "
    by_place["line 7"]["note"] = "Ask Jo."
    save_rows(table, quoting=csv.QUOTE_MINIMAL, **dialect)
    edit("de/a.txt", "THREE", "drei")
    assert doubted(model="another").asked == ["+two", "four"]
    assert read("de/a.txt") == "eins\n\n+TWO\n\ndrei\n\nFOUR\n\neins"
    assert {row["source"]: row["note"] for row in rows()} == {
        "'+two": "",
        "four": "Ask Jo.",
    }


@pytest.mark.parametrize(
    "change",
    [
        lambda: edit("en/a.json", "Open", "Open now"),
        lambda: edit("de/a.json", "OPEN", "Auf"),
        lambda: correct({"Open {name}": "Öffnen"}),
    ],
    ids=["the source changes", "the output is edited too", "it lacks a placeholder"],
)
def test_a_correction_that_cannot_be_written_is_listed(change):
    write("en/a.json", '{"a": "Open {name}"}')
    doubted()
    correct({"Open {name}": "{name} Öffnen"})
    change()
    for _ in range(2):
        doubted()
        assert "Öffnen" not in read("de/a.json")
        assert "{name}" in read("de/a.json")
        assert any("Öffnen" in row["previous translation"] for row in rows())


def test_a_correction_for_a_file_of_another_run_waits_in_the_list():
    write("en/a.md", "one")
    write("en/b.md", "two")
    doubted()
    correct({"two": "zwei"})
    assert doubted(source="en/a.md").corrections_left == 1
    doubted()
    assert read("de/b.md") == "zwei"
    assert [row["source"] for row in rows()] == ["one"]


@pytest.mark.parametrize("name", ["pay.csv", "index.html"])
def test_a_file_that_is_no_review_list_is_replaced_only_by_force(name):
    write("en/a.md", "one")
    write(name, "name,pay\nJo,1\n")
    with pytest.raises(NmtError, match="not a review list"):
        run(review=name)
    assert read(name) == "name,pay\nJo,1\n"
    run(review=name, force=True)
    assert not run(review=name).failed


def test_a_damaged_list_gives_a_message_or_is_read():
    write("en/a.md", "one\n\ntwo")
    doubted()
    content, chance = Path("review.csv").read_bytes(), random.Random(0)
    for _ in range(40):
        at, other = (chance.randrange(len(content)) for _ in range(2))
        Path("review.csv").write_bytes(
            content[:at] + content[other : other + 5] + content[at + 3 :]
        )
        with suppress(NmtError):
            assert not doubted().failed


def test_a_correction_is_taken_though_another_file_has_its_wording():
    write("en/a.md", "Cancel")
    write("en/b.md", "Abort")
    doubted()
    write("de/a.md", "Abbrechen")
    doubted()
    correct({"Abort": "Abbrechen"})
    returned = read("review.csv")
    for _ in range(2):  # The second time, the list is as a stopped run leaves it.
        write("review.csv", returned)
        assert doubted().corrections_left == 0
        assert read("de/b.md") == "Abbrechen"


def test_a_messages_forms_may_be_corrected_in_different_runs():
    write("en/a.json", '["{n, plural, one {# dog} other {# dogs}}"]')
    doubted()
    correct({"# dog": "# <b>Hund</b>"})
    doubted()
    correct({"# dogs": "# Hunde"})
    doubted()
    assert read("de/a.json") == '["{n, plural, one {# <b>Hund</b>} other {# Hunde}}"]'
    assert rows() == []


def test_two_directions_share_a_record_and_a_list():
    write("en.json", '{"a": "Stop"}')
    both = {"source": "en.json", "output": "{lang}.json", "langs": "en-de,en-fr"}
    doubted(**both)
    save_rows([row | {"translation": f"Halt {row['output']}"} for row in rows()])
    doubted(**both)
    assert [read(f"{lang}.json") for lang in ("de", "fr")] == [
        '{"a": "Halt de.json"}',
        '{"a": "Halt fr.json"}',
    ]


def test_the_titles_may_get_capitals_and_spaces():
    write("en/a.md", "one")
    doubted()
    correct({"one": "eins"})
    save_rows([{f" {title.title()} ": cell for title, cell in row.items()} for row in rows()])
    doubted()
    assert read("de/a.md") == "eins"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.po", 'msgid "%d file"\nmsgid_plural "%d files"\nmsgstr[0] ""\nmsgstr[1] ""'),
        ("a.json", '["{n, plural, one {# file} other {# files}}"]'),
    ],
)
@pytest.mark.parametrize("in_one_run", [True, False])
def test_a_correction_is_for_one_plural_form(name, content, in_one_run):
    def run_into_russian():
        translator = Fake(numbered, "en-ru", Doubting(all=True))
        translate_document(translator, "en", "ru", review="review.csv")
        return re.findall(r"[%#]d? (FILE[\w/]*|fixed \d)", read(f"ru/{name}"))

    write(f"en/{name}", content)
    forms = run_into_russian()
    assert forms[:3] == ["FILE/1", "FILES/2", "FILES/5"]
    for index in reversed(range(1, len(forms))):
        table = rows()
        (row,) = (row for row in table if row["translation"].endswith(forms[index]))
        row["translation"] = row["translation"].replace(forms[index], f"fixed {index}")
        forms[index] = f"fixed {index}"
        save_rows(table)
        if not in_one_run:
            assert run_into_russian() == forms
    assert run_into_russian() == forms
