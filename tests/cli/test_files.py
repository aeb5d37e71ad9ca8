"""What commands read and write, and what they leave alone."""

import gzip
import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.helpers import nmt, refused

TEXT = ["The dog sees a cat.", "Yes, the king & the girl."]


def write(name, lines):
    Path(name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return name


@contextmanager
def redirected(descriptor, path, mode):
    """As a shell would do it, with < or >>."""
    saved = os.dup(descriptor)
    with Path(path).open(mode) as file:
        os.dup2(file.fileno(), descriptor)
    try:
        yield
    finally:
        os.dup2(saved, descriptor)
        os.close(saved)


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


def test_a_damaged_shortlist_blocks_only_what_would_use_it(model, data):
    (shutil.copytree(model, Path("nmt-model")) / "shortlist.safetensors").write_bytes(b"cut")
    text = write("text", TEXT)
    assert "shortlist.safetensors is damaged" in refused("translate", text, "--device", "cpu")
    assert nmt("score", text, text).stdout.count("\n") == 2
    with redirected(0, os.devnull, "r"):
        assert "BLEU" in nmt("bleu", "--data", data).stdout
