"""Paragraphs and cues keep their edits, whatever happens around them."""

import random
from pathlib import Path

import docx
import pytest
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.opc.constants import RELATIONSHIP_TYPE

from tests.documents.helpers import SAMPLES
from tests.documents.updating.helpers import edit, read, rows, run, snapshot, write

WORDS = ["ash", "bay", "cup", "dew", "elm", "fog", "gum", "hay", "ink", "jam", "kit", "log"]
CUE = "{0}\n00:00:{0:02},000 --> 00:00:{0:02},900\n{1}\n\n"
LAYOUTS = {
    "a.md": lambda texts: "".join(f"{text}\n\n" for text in texts),
    "a.txt": lambda texts: "".join(f"{text}\n" for text in texts),
    "a.html": lambda texts: "<ul>" + "".join(f"<li>{text}</li>" for text in texts) + "</ul>",
    "a.srt": lambda texts: "".join(CUE.format(n, text) for n, text in enumerate(texts, 1)),
    "a.json": lambda texts: "{" + ",".join(f'"{t.split()[-1]}": "{t}"' for t in texts) + "}",
    "a.po": lambda texts: "".join(f'msgid "{text}"\nmsgstr ""\n\n' for text in texts),
    "a.xlf": lambda texts: "<xliff><file>{}</file></xliff>".format(
        "".join(
            f'<trans-unit id="{t.split()[-1]}"><source>{t}</source></trans-unit>' for t in texts
        )
    ),
}


@pytest.mark.parametrize("seed", [0, 17, 23])
@pytest.mark.parametrize("name", LAYOUTS)
def test_random_edits_to_both_sides_lose_no_wording(name, seed):
    rng, numbers = random.Random(seed), iter(range(100, 1000))

    def sentence(number=None):
        return f"{' '.join(rng.choices(WORDS, k=4)).capitalize()} n{number or next(numbers)}."

    sources, wordings, known, removed = [sentence() for _ in range(8)], {}, set(), []
    listed = []
    for _ in range(6):
        write(f"en/{name}", LAYOUTS[name](sources))
        report, output = run(), read(f"de/{name}")
        assert not report.failed
        assert set(report.asked) == set(sources) - known - set(wordings)
        expected = [wordings.get(source, source.upper()) for source in sources]
        places = [output.index(text) for text in expected]
        assert sorted(places) == places or name.endswith(("json", "po", "xlf"))
        listed += [row["previous translation"] for row in rows()]
        for wording in wordings.values():
            assert wording in output or wording in "\n".join(listed)
            assert wording in read("de/.nmt-record.jsonl")

        known = set(sources)
        for source in rng.sample(sources, 2):
            old = wordings.get(source, source.upper())
            kept = source.upper().split()[: rng.choice([0, 2, 3])]
            wordings[source] = " ".join([*kept, f"Mensch{next(numbers)} schrieb."])
            edit(f"de/{name}", old, wordings[source])
        for _ in range(3):
            at, action = rng.randrange(len(sources)), rng.randrange(5)
            if action == 0:
                sources.insert(at, sentence())
            elif action == 1:
                sources.insert(rng.randrange(len(sources)), sources.pop(at))
            elif action == 2:
                sources[at] = sources[at].replace(" ", " now ", 1)
            elif action == 3 and len(sources) > 4:
                removed.append(sources.pop(at))
            elif removed:
                sources.insert(at, removed.pop())


@pytest.mark.parametrize("name", sorted(path.name for path in SAMPLES.iterdir()))
def test_what_was_written_reads_back_as_unedited(name, monkeypatch):
    first = run(SAMPLES / name)
    monkeypatch.setenv("XDG_CACHE_HOME", "/dev/null")  # Both files must then be parsed.
    before = snapshot()
    assert run(SAMPLES / name).asked == []
    assert snapshot() == before
    assert run(SAMPLES / name, model="another").asked == first.asked


def test_a_changed_source_is_listed_beside_the_wording_that_it_had():
    write("en/a.md", "Files stay for 30 days.\n\nThe end.\n")
    run()
    edit("de/a.md", "FILES STAY FOR 30 DAYS.", "Dateien bleiben\n30 Tage.")
    edit("en/a.md", "30", "60")
    for _ in range(2):
        run()
        assert read("de/a.md") == "FILES STAY FOR 60 DAYS.\n\nTHE END.\n"
        (row,) = rows()
        assert (row["place"], row["source"]) == ("line 1", "Files stay for 60 days.")
        assert row["previous source"] == "Files stay for 30 days."
        assert row["previous translation"] == "Dateien bleiben 30 Tage."
    edit("en/a.md", "60", "30")
    assert run().asked == rows() == []
    assert read("de/a.md") == "Dateien bleiben\n30 Tage.\n\nTHE END.\n"


def test_editing_the_new_translation_takes_it_off_the_list():
    write("en/a.md", "Files stay for 30 days.")
    run()
    write("de/a.md", "30 Tage.")
    edit("en/a.md", "30", "60")
    run()
    write("de/a.md", "60 Tage.")
    assert run().flagged == rows() == []


def test_equal_paragraphs_keep_their_own_edits():
    write("en/a.md", "# A\n\nOpen\n\n# B\n\nOpen\n")
    run()
    write("de/a.md", "# A\n\nÖffnen\n\n# B\n\nOffen\n")
    edit("en/a.md", "# A\n\nOpen\n\n", "")
    run()
    assert read("de/a.md") == "# B\n\nOffen\n"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("TWO\n", "TWO\n\nNur hier.\n\n![Bild](bild.png)\n"),
        ("ONE\n", "Vorweg.\n\nONE\n"),
        ("FOUR\n", "FOUR\n\n> Zuletzt.\n"),
        ("x = 1", "x = 1  # eins"),
        ("ONE\n\nTWO", "TWO\n\nONE"),
        ("TWO\n\n", ""),
    ],
)
def test_what_only_the_translation_has_stays_through_updates(old, new):
    write("en/a.md", "one\n\ntwo\n\n```\nx = 1\n```\n\nthree is long\n\nfour\n")
    run()
    edit("de/a.md", old, new)
    for word in ("longer", "longest"):
        expected = read("de/a.md").replace("THREE IS", f"THREE IS\n\n{word.upper()} IS")
        edit("en/a.md", "three is", f"three is\n\n{word} is")
        assert not run().failed
        assert read("de/a.md") == expected


def test_a_file_whose_edit_would_be_lost_is_left_alone():
    write("en/a.md", "one\n\n```\nx = 1\n```\n\ntwo\n")
    run()
    write("de/a.md", edited := "Eins\n\n```\nx = 1  # eins\n```\n\nTWO\n")
    edit("en/a.md", "x = 1", "x = 2")
    (error,) = run().failed.values()
    assert "near line 7" in str(error)
    assert read("de/a.md") == edited
    Path("de/a.md").unlink()
    assert run().asked == []
    assert read("de/a.md") == "Eins\n\n```\nx = 2\n```\n\nTWO\n"


def test_cues_get_new_times_and_keep_their_edits():
    cues = LAYOUTS["a.srt"](["It goes on", "in the next cue.", "Bye."])
    write("en/a.srt", cues)
    run()
    edit("de/a.srt", "IT GOES ON", "Es geht\nweiter")
    expected = read("de/a.srt").replace(",900", ",950")
    write("en/a.srt", cues.replace(",900", ",950"))
    assert run(model="another").asked == ["Bye."]
    assert read("de/a.srt") == expected


def test_a_new_term_or_match_reaches_only_the_machines_segments_that_it_bears_on():
    write("en/a.md", "The dog runs.\n\nA dog sleeps.\n\nThe cat runs.\n\nIt rains.\n")
    run()
    edit("de/a.md", "A DOG SLEEPS.", "Er schläft.")
    write("terms.tsv", "dog\tKöter\n")
    assert run(glossary="terms.tsv").asked == ["The dog runs."]
    write("memory.tsv", "It rains.\tEs regnet.\nA dog sleeps.\tEin Hund schläft.\n")
    assert run(glossary="terms.tsv", memory="memory.tsv").asked == [
        "The dog runs."
    ]  # It is half alike.
    assert read("de/a.md") == "THE DOG RUNS.\n\nEr schläft.\n\nTHE CAT RUNS.\n\nEs regnet.\n"
    asked = run(glossary="terms.tsv", memory="memory.tsv", model="another").asked
    assert asked == ["The dog runs.", "The cat runs."]


def test_force_translates_afresh_and_keeps_the_wording_on_record():
    write("en/a.md", "one\n\ntwo\n")
    run()
    write("de/a.md", "Eins\n\nTWO\n\nNur hier\n")
    assert run(force=True).asked == ["one", "two"]
    run()
    assert read("de/a.md") == "ONE\n\nTWO\n"
    assert [row["previous translation"] for row in rows()] == ["Eins", "Nur hier"]


def save_word(path, texts):
    document = docx.Document()
    for text in texts:
        document.add_paragraph(text)
    Path(path).parent.mkdir(exist_ok=True)
    document.save(path)


def test_a_word_file_keeps_its_edits_when_another_program_has_saved_it():
    save_word("en/a.docx", ["One came.", "Two left.", "Three stayed."])
    run()
    edited = docx.Document("de/a.docx")
    edited.paragraphs[1].text = "Zwei "
    edited.paragraphs[1].add_run("gingen.").bold = True
    edited.save("de/a.docx")
    save_word("en/a.docx", ["None came.", "Three stayed.", "One came.", "Two left."])
    assert run().asked == ["None came."]
    *others, last = docx.Document("de/a.docx").paragraphs
    assert [each.text for each in others] == ["NONE CAME.", "THREE STAYED.", "ONE CAME."]
    assert [(each.text, each.bold) for each in last.runs] == [("Zwei ", None), ("gingen.", True)]


def test_a_word_link_keeps_its_target_when_its_id_changes():
    def save(links):
        document = docx.Document()
        for url in links:
            key = document.part.relate_to(url, RELATIONSHIP_TYPE.HYPERLINK, is_external=True)
            paragraph = document.add_paragraph(f"See {url[-1]} here")
            link = docx.oxml.OxmlElement("w:hyperlink", {docx.oxml.ns.qn("r:id"): key})
            paragraph._p.append(link)
            link.append(paragraph.runs[0]._r)
        document.save("a.docx")

    save(["https://a.example/a"])
    run("a.docx")
    save(urls := ["https://a.example/b", "https://a.example/a"])
    assert run("a.docx").asked == ["See b here"]
    assert [each.hyperlinks[0].address for each in docx.Document("de/a.docx").paragraphs] == urls


@pytest.mark.parametrize(
    "change",
    [
        lambda document: document.add_paragraph("Nur hier."),
        lambda document: setattr(document.paragraphs[0], "alignment", WD_ALIGN_PARAGRAPH.RIGHT),
        lambda document: setattr(document.styles["Normal"].font, "name", "Fraktur"),
        lambda document: document.add_comment(document.paragraphs[0].runs[0], "Warum?"),
    ],
    ids=["a paragraph", "an alignment", "a style", "a comment"],
)
def test_a_word_file_with_its_own_layout_is_left_alone(change):
    save_word("en/a.docx", ["One came.", "Two left."])
    run()
    change(edited := docx.Document("de/a.docx"))
    edited.save("de/a.docx")
    content = Path("de/a.docx").read_bytes()
    assert not run().failed
    save_word("en/a.docx", ["One came late.", "Two left."])
    assert "was left as it is" in str(run().failed)
    assert Path("de/a.docx").read_bytes() == content


@pytest.mark.parametrize(
    ("edited", "expected"),
    [
        ("Eins\r\n\r\nTWO\r\n", "Eins\r\n\r\nTWO\r\n\r\nTHREE\r\n"),
        ("Eins\n\nTWO", "Eins\n\nTWO\n\nTHREE"),
    ],
    ids=["other line ends", "no last line end"],
)
def test_what_an_editor_does_by_itself_stays_and_stops_no_update(edited, expected):
    write("en/a.md", "one\n\ntwo\n")
    run()
    write("de/a.md", edited)
    write("en/a.md", "one\n\ntwo\n\nthree\n")
    assert not run().failed
    assert read("de/a.md") == expected


def test_a_source_that_becomes_empty_is_up_to_date_after_one_run(monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", "/dev/null")
    write("en/a.md", "one\n")
    run()
    write("de/a.md", "Eins\n")
    write("en/a.md", "")
    assert not run().failed
    assert (read("de/a.md"), rows()[0]["previous translation"]) == ("", "Eins")
    assert run(check=True).stale == run().written == []


@pytest.mark.parametrize(
    ("old", "new"),
    [("LONG. IT", "lang.\n\nIT"), ("TWO PARTS.\n\n", "zwei PARTS. ")],
    ids=["split", "joined"],
)
def test_a_split_or_joined_paragraph_is_never_half_updated(old, new):
    write("en/a.md", "Start\n\nThis one is long. It has two parts.\n\nThe next is short.\n\nEnd\n")
    run()
    edit("de/a.md", old, new)
    expected = read("de/a.md").replace("START", "BEGIN")
    edit("en/a.md", "Start", "Begin")
    assert not run().failed
    edit("en/a.md", "two", "three")
    assert "was left as it is" in str(run().failed)
    assert read("de/a.md") == expected


def test_a_translation_that_starts_like_a_new_speaker_is_written_once(monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", "/dev/null")
    write("en/a.srt", LAYOUTS["a.srt"](["Hello."]))
    run(table={"Hello.": "- Hallo."})
    assert run(check=True).stale == []
