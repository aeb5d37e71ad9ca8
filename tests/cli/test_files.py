"""What commands read and write, and what they leave alone."""

import csv
import gzip
import json
import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

from nmt_cli.cli.streams import csv_row
from tests.corpus.writers import PAIRS, po, saved, sheet, xliff1, zipped
from tests.helpers import nmt, refused

TEXT = ["The dog sees a cat.", "Yes, the king & the girl."]


def write(name, lines):
    Path(name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return name


@contextmanager
def redirected(descriptor, path, mode):
    """As a shell would do it, with < or >>."""
    original = os.dup(descriptor)
    with Path(path).open(mode) as file:
        os.dup2(file.fileno(), descriptor)
    try:
        yield
    finally:
        os.dup2(original, descriptor)
        os.close(original)


def test_the_output_file_is_replaced_only_by_a_whole_translation(model):
    write("out", ["precious"])
    Path("bad").write_bytes(b"The dog sees a cat.\n\xff\n")
    assert "line 2" in refused("translate", "bad", "-o", "out", "-m", model)
    assert Path("out").read_text() == "precious\n"
    assert Path("out.partial").read_bytes().count(b"\n") == 1
    expected = nmt("translate", write("in", TEXT), "-m", model).stdout_bytes
    for name in ("out", "out.gz"):
        nmt("translate", "in", "-o", name, "-m", model)
    assert Path("out").read_bytes() == gzip.decompress(Path("out.gz").read_bytes()) == expected


def test_an_input_named_like_an_unfinished_output_survives(model):
    nmt("translate", write("h.partial", TEXT), "-o", "h", "-m", model)
    assert Path("h.partial").read_text().splitlines() == TEXT
    assert Path("h").read_bytes().count(b"\n") == 2


def test_the_output_is_never_an_input():
    Path("link").symlink_to(write("in", TEXT))
    assert "is the input" in refused("translate", "in", "-o", "link")
    with redirected(0, "in", "r"):
        assert "is the input" in refused("translate", "-o", "in")
    with redirected(1, "in", "a"):
        assert "same file as in" in refused("translate", "in")
        assert "same file as in" in refused("score", write("other", TEXT), "in")
        with redirected(0, "in", "r"):
            assert "same file as standard input" in refused("translate")


def test_the_output_is_never_part_of_a_model_or_data_folder(model, data):
    shutil.copytree(model, "nmt-model")
    shutil.copytree(data, "d")
    Path("link").symlink_to("nmt-model/bpe.codes")
    names = ["model.safetensors", "config.json", "checkpoints/step-400/trainer.safetensors"]
    for path in [*(f"nmt-model/{name}" for name in names), "link", "d/test.target.txt"]:
        assert "is part of a" in refused("translate", write("in", TEXT), "-o", path)
    for path in ("nmt-model/hyp.txt", write("config.json", ["{}"])):
        nmt("translate", "in", "-o", path)


@pytest.mark.parametrize(
    "command",
    [
        ["train", "--force", "--model"],
        ["preprocess", "--force", "--data"],
        ["preprocess", "--valid"],
        ["export", "--to", "huggingface", "-o"],
        ["translate", "-o"],
        ["translate"],
    ],
    ids=" ".join,
)
def test_an_empty_path_is_not_the_current_folder(command):
    assert "the path is empty" in refused(*command, "")


def test_a_tilde_is_the_home_folder(model, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    Path("home").mkdir()
    write("home/in", TEXT)
    write("nmt.toml", ["[translate]", 'output = "~/out"'])
    assert "as configured" in nmt("translate", "~/in", "-m", model).stderr
    assert Path("home/out").exists()
    assert not Path("~").exists()


def test_a_pipe_that_nmt_toml_overrules_is_mentioned(model):
    text = write("text", TEXT)
    tables = ["[translate]", 'input = "text"', "[score]", 'source = "text"', 'target = "text"']
    write("nmt.toml", [*tables, "[bleu]", 'hyp = "text"'])
    with redirected(0, write("piped", TEXT), "r"):
        for command in (["translate"], ["score"], ["score", text], ["bleu", text]):
            assert "text, as configured" in nmt(*command, "-m", model).stderr
        for command in (["translate", text], ["score", "-"]):
            assert "as configured" not in nmt(*command, "-m", model).stderr
    with redirected(0, os.devnull, "r"):
        assert "as configured" not in nmt("translate", "-m", model).stderr


def test_translate_and_score_read_test_sets_and_tables_as_their_text(model):
    segments = [f'<seg id="{n}">{s.replace("&", "&amp;")}</seg>' for n, s in enumerate(TEXT, 1)]
    sgml = ['<srcset setid="x" srclang="en">', '<doc docid="a">', *segments, "</doc></srcset>"]
    sides = ['<src lang="en"><p>', *segments, '</p></src><ref lang="de" translator="A"><p>']
    xml = ['<dataset id="x"><doc id="a" origlang="en">', *sides, *segments, "</p></ref></doc>"]
    plain, table = write("in.txt", TEXT), write("in.csv", [TEXT[0], f'"{TEXT[1]}"'])
    results = {
        nmt("translate", name, "--format", "jsonl", "--greedy", "-m", model).stdout
        + nmt("score", name, name, "-m", model).stdout
        for name in (plain, table, write("in.sgm", sgml), write("in.xml", [*xml, "</dataset>"]))
    }
    assert len(results) == 1


DOCUMENTS = {
    "app.po": po(PAIRS),
    "app.xlf": xliff1(PAIRS),
    "en.json": json.dumps({"title": "A dog."}, indent=2),
    "film.srt": "1\r\n00:00:01,000 --> 00:00:02,000\r\nA dog.\r\n",
    "film.vtt": "WEBVTT\n\n00:01.000 --> 00:02.000\nA dog.\n",
    "page.html": "<!DOCTYPE html>\n<p>A dog.",
    "page.htm": '<html lang="en">\n<p>A dog.',
    "guide.docx": zipped({"word/document.xml": "A dog."}),
}


@pytest.mark.parametrize("name", [*DOCUMENTS, "README.MD", "notes.md.gz"])
def test_translate_refuses_a_document_before_it_loads_the_model(name):
    assert f"nmt document {name} -o" in refused("translate", saved(name, "A dog.\n"), "-o", "out")
    assert not Path("out").exists()


@pytest.mark.parametrize("name", DOCUMENTS)
def test_translate_refuses_a_document_through_a_pipe(name, model):
    with redirected(0, saved("piped", DOCUMENTS[name]), "r"):
        assert "nmt document FILE" in refused("translate", "-m", model)


@pytest.mark.parametrize("separator", "\t,;")
def test_translate_refuses_a_table_through_a_pipe(separator, model):
    with redirected(0, saved("piped", sheet(enumerate(TEXT), separator)), "r"):
        assert "several columns" in refused("translate", "-m", model)


def test_a_table_is_refused_even_if_its_rows_come_one_by_one(model, monkeypatch):
    monkeypatch.setattr("nmt_cli.text.lines._BLOCK_BYTES", 3)
    assert "several columns" in refused(
        "translate", write("in", ["a\tb"] * 2), "-o", "out", "-m", model
    )
    assert not Path("out").exists()


@pytest.mark.parametrize(
    "lines",
    [
        ["A dog\tsees."],
        ["\tA dog.", "\tA\tcat.", "A king.\t"],
        ["Yes, a dog.", "No, a cat."],
        ["1,000 dogs", "2,000 cats"],
        ["dog&amp;cat", "cat&amp;dog"],
        ["{name} sees a dog.", "<b>A cat.</b>"],
    ],
    ids=["one-line", "indented", "commas", "numbers", "entities", "codes"],
)
def test_translate_takes_prose_that_resembles_a_table(lines, model):
    with redirected(0, write("piped", lines), "r"):
        assert nmt("translate", "--greedy", "-m", model).stdout.count("\n") == len(lines)


@pytest.mark.parametrize("options", [[], ["--nbest", 2, "--alignment"]], ids=["best", "columns"])
def test_a_csv_output_has_the_cells_of_the_plain_output(options, model):
    command = "translate", write("in", [*TEXT, "", 'A "dog", a cat.']), "-m", model, *options
    command += "--protect", '".*",'
    expected = [line.split("\t") for line in nmt(*command).stdout.splitlines()]
    assert '"dog",' in str(expected)
    nmt(*command, "-o", "out.csv")
    with Path("out.csv").open(encoding="utf-8", newline="") as file:
        assert list(csv.reader(file, strict=True)) == expected
    assert "does not write CSV" in refused(*command, "-o", "out.csv", "--format", "jsonl")


def test_no_translation_becomes_a_formula(model):
    lines = ["=1+2", "@A1", "+A1", "-1-A1", "-5", "1; -1-1"]
    nmt("translate", write("in", lines), "-o", "out.csv", "--protect", ".+", "-m", model)
    cells = [cell for (cell,) in csv.reader(Path("out.csv").read_text().splitlines())]
    assert cells == ["'=1+2", "'@A1", "'+A1", "'-1-A1", "-5", "1; -1-1"]
    (cells,) = csv.reader([csv_row(["1", "a;=1+2"])], delimiter=";")
    assert not any(cell.startswith("=") for cell in cells)


@pytest.mark.parametrize("encoding", ["utf-8", "mac-roman"])
def test_a_macintosh_csv_is_the_same_glossary_and_memory(encoding, model):
    rows = [("en", "de"), ("dog", "Köter"), ("Yes, the\nking.", "Jawohl, König.")]
    saved("clean.csv", sheet(rows))
    saved("mac.csv", sheet(rows).replace("\r\n", "\r").encode(encoding))
    write("in.txt", [TEXT[0], "", "Yes, the king."])
    results = []
    for name, used in ("clean.csv", "utf-8"), ("mac.csv", encoding):
        options = "-m", model, "--encoding", used
        nmt("document", "in.txt", "-o", f"{name}.txt", "--memory", name, *options)
        terms = nmt("translate", "in.txt", "--glossary", name, *options).stdout
        results.append((terms, Path(f"{name}.txt").read_text(encoding=used)))
    assert results[0] == results[1]
    assert "Köter" in results[0][0]
    assert "Jawohl, König." in results[0][1]
