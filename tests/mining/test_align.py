import json
from pathlib import Path
from random import Random

import docx
import pytest
from translate.storage.tmx import tmxfile

from nmt_cli.mining.aligning import aligner
from tests.documents.updating.helpers import write
from tests.helpers import nmt, refused


def groups(*arguments):
    return list(map(json.loads, nmt("align", *arguments, "--format", "jsonl").stdout.splitlines()))


def construct(pairs, chapter=range(0)):
    """Merge and delete sentences, write the two texts, and return the true groups of lines."""
    random, texts, truth = Random(0), ([], []), []
    remaining = iter(enumerate(pairs))
    for index, pair in remaining:
        sides, side, draw = [[text] for text in pair], random.randrange(2), random.random()
        if index in chapter:
            sides[1] = []
        elif draw < 0.04:
            sides[side] = []
        elif draw < 0.12 and (following := next(remaining, None)):
            sides = [list(both) for both in zip(pair, following[1], strict=True)]
            sides[side] = [" ".join(sides[side])]
        truth.append([])
        for text, own in zip(texts, sides, strict=True):
            truth[-1].append(list(range(len(text) + 1, len(text) + len(own) + 1)))
            text += own
    for name, text in zip(("a.en", "a.de"), texts, strict=True):
        write(name, "\n".join(text))
    return truth


def share_found(truth, *options):
    found = [
        [g["source_lines"], g["target_lines"]] for g in groups("a.en", "a.de", "--lines", *options)
    ]
    for side in 0, 1:
        assert [n for g in found for n in g[side]] == [n for g in truth for n in g[side]]
    return sum(group in found for group in truth) / len(truth)


def test_merged_and_missing_sentences_and_a_lost_chapter_are_found(pairs, monkeypatch):
    monkeypatch.setattr(aligner, "_FIRST_REACH", 10)  # The chapter alone must widen the band.
    assert share_found(construct(pairs[:400], chapter=range(100, 220))) > 0.97


def test_a_model_helps_where_there_is_little_to_learn_from(pairs, model):
    alike = [(s, t) for s, t in pairs if (len(s), len(t)) == (38, 42)][:7]  # Lengths tell nothing.
    assert len(alike) == 7
    truth = construct(alike, chapter=range(3, 5))
    assert share_found(truth) < share_found(truth, "-m", model) == 1


def test_blank_lines_keep_their_numbers(pairs):
    write("a.en", f"\ufeff{pairs[0][0]}\r\n\r\n\r\n{pairs[1][0]}\r\n")
    write("a.de", f"\n{pairs[0][1]}\n\n{pairs[1][1]}")
    found = groups("a.en", "a.de", "--lines")
    assert [(g["source_lines"], g["target_lines"]) for g in found] == [([1], [2]), ([4], [4])]


def test_two_folders_in_any_formats_become_a_memory(pairs):
    en, de = zip(*pairs[:15], strict=True)
    write("m/en/intro.md", f"# {en[0]}\n\n{en[1]} {en[2]}\n\n```\ncode\n```\n\n- **{en[3]}**\n")
    write("m/de/intro.de.html", f"<h1>{de[0]}</h1><p>{de[1]}\n{de[2]}</p><ul><li>{de[3]}</li></ul>")
    write("m/en/en.json", json.dumps({"a": en[4], "b": "R&D <1>", "c": en[5]}))
    write("m/de/de.json", json.dumps({"b": "F&E <1>", "a": de[4]}))
    write("m/en/sub/film.srt", f"1\n00:00:01,000 --> 00:00:02,000\n{en[6]}\n")
    first, rest = de[6].split(" ", 1)
    write(
        "m/de/sub/film.srt",
        f"1\n00:00:01,000 --> 00:00:01,500\n{first}\n\n2\n00:00:01,500 --> 00:00:02,000\n{rest}\n",
    )
    write("m/en/ui.po", f'msgid "{en[7]}"\nmsgstr ""\n')
    write("m/de/ui.po", f'msgid "{en[7]}"\nmsgstr "{de[7]}"\n')
    write("m/en/alone.txt", en[8])
    for code in "en", "de":
        write(f"m/{code}/broken.docx", "No archive.")
    for code, side in ("en", en), ("de", de):
        document = docx.Document()
        document.add_heading(side[9])
        document.add_paragraph(" ".join(side[10:]))
        document.save(f"m/{code}/word.docx")
    result = nmt("align", "m/en", "m/de", "-o", "memory.tmx")
    units = [(unit.source, unit.target) for unit in tmxfile.parsefile("memory.tmx").units]
    expected = [pairs[4], ("R&D <1>", "F&E <1>"), *pairs[:4], *pairs[6:8], *pairs[9:15]]
    assert units == expected
    assert "alone.txt" in result.stderr
    assert "broken.docx are left out" in result.stderr
    rows = [line.split("\t") for line in nmt("align", "m/en", "m/de").stdout.splitlines()]
    assert [(source, target) for source, target, score in rows if 0 <= float(score) <= 1] == units


def test_paragraphs_decide_where_the_words_cannot():
    """Each middle sentence is as long as the next, so only the structure says which is missing."""
    english = ["Aaa bbb ccc.", "Ddd eee fff ggg hhh.", "Iii jjj kkk lll mmm.", "Nnn."]
    german = ["Ooo ppp qqq.", "Rrr sss ttt uuu vvv.", "Www."]
    write("a.md", "{} {}\n\n## {}\n\n{}".format(*english))
    for layout, partner in ("{} {}\n\n{}", 1), ("{}\n\n## {}\n\n{}", 2):
        write("b.md", layout.format(*german))
        assert (english[partner], german[1]) in [
            (g["source"], g["target"]) for g in groups("a.md", "b.md")
        ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("a.en a.de -o a.en", ".tsv, .jsonl or .tmx"),
        ("a.en a.de --langs de-en", "wrong way round"),
        ("a.en nothing.de", "no such file"),
        ("a.en a.en", "named twice"),
        ("a.en one", "two files or two folders"),
        ("one two", "same name"),
        ("one/x.txt two/y.txt -o m.tmx", "--langs"),
        ("a.en empty.de", "No sentence"),
        ("a.en b.pdf", "b.pdf"),
        ("a.en t.tsv --lines -o t.tsv", "is the input"),
    ],
)
def test_mistakes_are_refused(arguments, cause):
    for name in "a.en", "a.de", "one/x.txt", "two/y.txt", "b.pdf", "t.tsv":
        write(name, "Some text.")
    write("empty.de", "")
    assert cause in refused("align", *arguments.split())
    assert Path("t.tsv").read_text() == "Some text."
