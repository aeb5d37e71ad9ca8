"""Running text that people have translated, and of which there is no record."""

import re
from pathlib import Path

import docx
import pytest

from tests.documents.updating.helpers import edit, read, rows, run, write

# These are model-written.
PAIRS = [
    ("Setting up Falcon 3", "Falcon 3 einrichten"),
    (
        "Falcon needs 512 MB of memory, and a network connection during its first start. "
        "After that, it also works without one.",
        "Falcon braucht 512 MB Speicher und beim ersten Start eine Netzwerkverbindung. "
        "Danach arbeitet das Programm auch ohne sie.",
    ),
    ("Is port 8080 free?", "Ist Port 8080 frei?"),
    (
        "Ask your administrator in Zurich for a licence before 31 March.",
        "Bitten Sie Ihren Administrator in Zürich vor dem 31. März um eine Lizenz.",
    ),
    ("Version 2.7 is no longer supported.", "Version 2.7 wird nicht mehr unterstützt."),
    ("Thank you!", "Vielen Dank!"),
]
ENGLISH, GERMAN = map(list, zip(*PAIRS, strict=True))
LAYOUTS = {
    "md": lambda title, *rest: "\n\n".join([f"# {title}", *rest]) + "\n",
    "txt": lambda *paragraphs: "\n\n".join(paragraphs),
    "html": lambda title, *rest: f"<h1>{title}</h1>\n" + "".join(f"<p>{p}</p>\n" for p in rest),
}


@pytest.fixture(params=LAYOUTS)
def files(request):
    """Return a function that writes both files, and gives their names and their layout."""

    def save(english, german):
        layout, names = LAYOUTS[request.param], [f"{c}/a.{request.param}" for c in ("en", "de")]
        write(names[0], layout(*english))
        write(names[1], layout(*german))
        return *names, layout

    return save


def test_a_whole_translation_stays_and_only_later_changes_are_translated(files):
    source, output, layout = files(ENGLISH, GERMAN)
    assert not run(check=True).stale
    assert not Path("de/.nmt-record.jsonl").exists()
    report = run()
    assert (report.adopted, report.asked, report.written) == ([Path(output)], [], [])
    assert not run().adopted
    edit(source, "Is port 8080 free?", "Open the firewall.")
    assert run().asked == ["Open the firewall."]
    assert read(output) == layout(*GERMAN[:2], "OPEN THE FIREWALL.", *GERMAN[3:])
    assert GERMAN[2] in rows()[0].values()


def test_a_paragraph_that_the_translation_lacks_is_added(files):
    _, output, layout = files(ENGLISH, GERMAN[:1] + GERMAN[2:])
    run()
    assert read(output) == layout(GERMAN[0], ENGLISH[1].upper(), *GERMAN[2:])
    assert not run(check=True).stale


@pytest.mark.parametrize(
    "theirs",
    [
        [*GERMAN[:2], f"{GERMAN[2]} {GERMAN[3]}", *GERMAN[4:]],
        [GERMAN[0], *GERMAN[1].replace(". ", ".|").split("|"), *GERMAN[2:]],
        [
            *GERMAN[:3],
            "Hinweis: " + "In der Schweiz gelten andere Regeln. " * 3 + "Leider.",
            *GERMAN[3:],
        ],
    ],
)
def test_joined_split_and_added_paragraphs_outlast_an_update(files, theirs):
    source, output, layout = files(ENGLISH, theirs)
    assert not run().failed
    assert read(output) == layout(*theirs)
    assert all(text in read("de/.nmt-record.jsonl") for text in theirs)
    edit(source, "Thank you!", "Goodbye!")
    assert not run().failed
    assert read(output) == layout(*theirs[:-1], "GOODBYE!")


@pytest.mark.parametrize(
    "other",
    [
        ENGLISH,
        ["Einkaufsliste", "Brot", "Milch, Eier und ein großes Stück Käse vom Markt", "Salz"],
        [re.sub(r"\d+", "44", text) for text in GERMAN],
        [text.replace("e", "a", 1) + " Or not." for text in ENGLISH],
    ],
)
def test_a_copy_or_another_text_is_refused(files, other):
    _, output, layout = files(ENGLISH, other)
    assert "does not seem to translate" in str(run().failed)
    assert read(output) == layout(*other)


def test_a_moved_paragraph_is_not_doubled(files):
    theirs = [*GERMAN[:2], *GERMAN[3:5], GERMAN[2], GERMAN[5]]
    _, output, layout = files(ENGLISH, theirs)
    assert not run().failed
    assert read(output) == layout(*theirs)


def test_an_untranslated_paragraph_is_translated_and_an_outdated_one_is_listed(files):
    theirs = [GERMAN[0], ENGLISH[1], GERMAN[2].replace("8080", "9000"), *GERMAN[3:]]
    _, output, layout = files(ENGLISH, theirs)
    run()
    assert read(output) == layout(theirs[0], ENGLISH[1].upper(), *theirs[2:])
    assert [row["translation"] for row in rows()] == [theirs[2]]


def test_a_word_file_is_adopted_and_updated():
    def save(name, title, *paragraphs):
        document = docx.Document()
        document.add_heading(title)
        for paragraph in paragraphs:
            document.add_paragraph(paragraph)
        document.save(name)

    save("en.docx", *ENGLISH)
    save("de.docx", *GERMAN)
    before = Path("de.docx").read_bytes()
    assert run("en.docx", "de.docx").asked == []
    assert Path("de.docx").read_bytes() == before
    save("en.docx", *ENGLISH[:-1], "Goodbye!")
    run("en.docx", "de.docx")
    assert [each.text for each in docx.Document("de.docx").paragraphs] == [*GERMAN[:-1], "GOODBYE!"]
