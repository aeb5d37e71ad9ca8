"""CSV and TSV: the named columns are translated, and the csv module reads the rest unchanged."""

import csv
import io
import random
from pathlib import Path

import pytest

from nmt_cli import NmtError
from tests.documents.helpers import saying, shout
from tests.documents.updating.helpers import correct, edit, read, rows, run, write

TICKETS = "id,subject,body\n1,Lost key,Send a new one.\n2,Late order,Where is it?\n"


def translated(text, column=(), name="a.csv", table=shout):
    write(name, text)
    run(name, "de", table, column=column, force=True)
    return read(f"de/{name}")


@pytest.mark.parametrize(
    ("source", "column", "expected"),
    [
        ('id,Text\r\n007,"a, b"\r\n8,c', "text", 'id,Text\r\n007,"A, B"\r\n8,C'),
        ("\ufeffid;text\n1,5;a, b\n;;\n\n2\n", "text", "\ufeffid;text\n1,5;A, B\n;;\n\n2\n"),
        ("Report\n\nid,text\nx,y\n", "text", "Report\n\nid,text\nx,Y\n"),
        ("sep=|\na|b\nc|d\n", "b", "sep=|\na|b\nc|D\n"),
        ('a, b\nc, "d, e" \n', "b", 'a, b\nc, "D, E" \n'),
        ("a,b,c\nd,e,f\n", ["c", "1"], "a,b,c\nD,e,F\n"),
        ("a,b\n2,d\n", "2", "a,B\n2,D\n"),
        ("a,b\nc,=sum(a1)\n", "b", "a,b\nc,=sum(a1)\n"),
        ('a,b\nc,"list:\n- one\n- two"\n', "b", 'a,b\nc,"LIST:\n- ONE\n- TWO"\n'),
        ("one, two\nthree\nfour, five\n", (), '"ONE, TWO"\nTHREE\n"FOUR, FIVE"\n'),
        ("text\none, two\n", "text", 'text\n"ONE, TWO"\n'),
        ("", (), ""),
    ],
)
def test_only_the_named_columns_change(source, column, expected):
    assert translated(source, column) == expected


def test_quotation_marks_may_be_text_in_a_tsv():
    source = 'a\tb\n"go\t"look," she said\nc\tsay "hi"\nd\t"two\nlines"\n'
    expected = 'a\tb\n"go\t"LOOK," SHE SAID\nc\tSAY "HI"\nd\t"TWO\nLINES"\n'
    assert translated(source, "b", "a.tsv") == expected


@pytest.mark.parametrize(
    ("source", "column", "message"),
    [
        (TICKETS, (), "has 3 columns.* column.* They are 'id', 'subject', 'body'"),
        (TICKETS, ["body", "title"], "has no column 'title'.*'subject'"),
        (TICKETS, "4", "has no column '4'"),
        ('a,b\nc,"d\n', "b", "line 2: a cell starts with a quotation mark"),
    ],
)
def test_a_refusal_names_its_cause(source, column, message):
    with pytest.raises(NmtError, match=message):
        translated(source, column)


@pytest.mark.parametrize("start", ["=", "+", "-", "@", "＝"])
def test_no_translation_becomes_a_formula(start):
    result = translated("a,b\nc,d\n", "b", table=saying(f"{start}A1;{start}A2"))
    assert result.startswith(f"a,b\nc,'{start}A1;'{start}A2 d ")


@pytest.mark.parametrize("separator", ",;\t|")
def test_the_csv_module_reads_what_it_wrote_with_one_column_changed(separator):
    chance = random.Random(separator)
    for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_ALL):
        cells = ["".join(chance.choices('ab,;|" \né', k=chance.randrange(8))) for _ in range(300)]
        rows = [["id", "text", "note"], *(cells[n : n + 3] for n in range(0, 300, 3))]
        csv.writer(file := io.StringIO(), delimiter=separator, quoting=quoting).writerows(rows)
        result = io.StringIO(translated(file.getvalue(), "text"), newline=None)
        expected = [rows[0], *([a, b.upper(), c] for a, b, c in rows[1:])]
        assert list(csv.reader(result, delimiter=separator)) == expected


def test_edits_stay_when_rows_are_inserted_and_sorted():
    write("en/a.csv", TICKETS)
    run(column="body")
    edit("de/a.csv", "WHERE IS IT?", '"Wo, bitte?"')
    edit("de/a.csv", "body", "Text")
    first, one, two = TICKETS.splitlines(keepends=True)
    write("en/a.csv", first + two + "3,Thanks,All is well.\n" + one.replace("Lost", "Bent"))
    assert run(column="body").asked == ["All is well."]
    assert read("de/a.csv") == (
        'id,subject,Text\n2,Late order,"Wo, bitte?"\n3,Thanks,ALL IS WELL.\n'
        "1,Bent key,SEND A NEW ONE.\n"
    )


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("1,a,Open 2,a,Open", "2,a,Open 1,a,Open", ["Offen", "Auf"]),
        ("1,a,Open 2,a,Open", "2,b,Open 1,c,Open", ["Offen", "Auf"]),
        ("x,a,Open x,b,Open y,a,Shut", "y,a,Shut x,b,Open x,a,Open", ["SHUT", "Offen", "Auf"]),
        ("x,a,Open x,b,Open y,a,Shut", "x,c,Open y,a,Shut x,a,Open", ["Offen", "SHUT", "Auf"]),
        ("1,a,Open 2,a,Open", "3,a,Open 4,a,Open", ["Auf", "Offen"]),
    ],
    ids=["sorted", "sorted and changed", "no ids", "no ids and changed", "new ids"],
)
def test_cells_with_equal_sources_keep_their_own_edits(before, after, expected):
    write("en/a.csv", "\n".join(["id,note,text", *before.split()]))
    run(column="text")
    edit("de/a.csv", "OPEN", "Auf")
    edit("de/a.csv", "OPEN", "Offen")
    write("en/a.csv", "\n".join(["id,note,text", *after.split()]))
    assert run(column="text").asked == []
    assert [row["text"] for row in rows("de/a.csv")] == expected


def test_a_correction_in_the_review_list_is_quoted():
    write("en/a.csv", TICKETS)
    run(column="body", flags={"Where is it?": ["omission"]})
    correct({"Where is it?": 'Wo, "bitte"?'})
    run(column="body")
    assert read("de/a.csv").endswith('2,Late order,"Wo, ""bitte""?"\n')


def test_other_columns_may_be_named_later():
    write("en/a.csv", TICKETS)
    run(column="body")
    edit("de/a.csv", "WHERE IS IT?", "Wo?")
    assert run(column=["subject", "body"]).asked == ["Lost key", "Late order"]
    assert read("de/a.csv").endswith("\n2,LATE ORDER,Wo?\n")
    run(column="subject")
    assert read("de/a.csv").endswith("\n2,LATE ORDER,Where is it?\n")
    assert run(column="body").asked == ["Send a new one."]
    assert read("de/a.csv").endswith("\n2,Late order,Wo?\n")


def test_a_new_row_is_never_mixed_with_rows_in_another_separator():
    write("en/a.csv", TICKETS)
    run(column="body")
    write("de/a.csv", saved := read("de/a.csv").replace(",", ";").replace("IT?", "IT, SIR?"))
    assert not run(column="body").failed
    edit("en/a.csv", "\n2,", "\n3,Thanks,All is well.\n2,")
    assert run(column="body").failed
    assert read("de/a.csv") == saved
    Path("de/a.csv").unlink()
    run(column="body")
    assert read("de/a.csv").endswith('ALL IS WELL.\n2,Late order,"WHERE IS IT, SIR?"\n')


def test_data_a_glossary_a_memory_and_a_review_list_are_no_documents():
    write("en/a.csv", "id,en,source\n1,A dog,A cat\n")
    write("en/prices.csv", "item,price\nKey,2\n")
    write("en/terms.csv", "en,de\ndog,Hund\n")
    write("en/memory.tsv", "en\tde\nA cat\tEine Katze\n")
    run("en/a.csv", "old", column="en", review="en/old.csv")
    report = run(column=["en", "source"], glossary="en/terms.csv", memory="en/memory.tsv")
    assert [file.output for file in report.written] == [Path("de/a.csv")]
    assert not report.failed
    assert read("de/a.csv") == "id,en,source\n1,A DOG,Eine Katze\n"
