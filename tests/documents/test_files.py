import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from lxml import etree

from nmt_cli import NmtError
from nmt_cli.cli.main import nmt as commands
from nmt_cli.documents.job import translate_document
from nmt_cli.documents.updating.record import RECORD
from tests.documents.helpers import SAMPLES, Fake, shout
from tests.helpers import nmt, refused


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, "utf-8")


def tree(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file() and path.name != RECORD)
    return {path.relative_to(folder).as_posix(): path.read_text("utf-8") for path in paths}


def test_a_folder_keeps_its_tree_and_a_bad_file_stops_no_other():
    write(
        {
            "d/a.md": "one",
            "d/bad.json": "{",
            "d/e/b.txt": "one\n\ntwo",
            "d/c.png": "",
            "d/.f.md": "",
        }
    )
    Path("d/e/loop").symlink_to("..")
    for _ in range(2):  # The second time, the first one's results are inside the folder.
        report = translate_document(translator := Fake(shout), "d", "d/de")
        assert tree("d/de") == {"a.md": "ONE", "e/b.txt": "ONE\n\nTWO"}
    assert (list(report.failed), report.skipped) == ([Path("d/bad.json")], [Path("d/c.png")])
    assert translator.calls == []
    with pytest.raises(NmtError, match="this is not JSON"):
        translate_document(translator, "d/bad.json", "d/de")


def test_several_sources_keep_their_names():
    write({"d/a.md": "one", "e/a.md": "two", "e/app.pot": ""})
    translate_document(Fake(shout), ["d", "e"], "de")
    assert sorted(tree("de")) == ["d/a.md", "e/a.md", "e/app.po"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.md -o a.md", "a.md is an input"),
        ("a.md -o .", "a.md is an input"),
        ("d -o d", "a.md is an input"),
        ("a.md -o link.md", "link.md is an input"),
        ("a.md d/a.md -o de", "a.md and d/a.md would both be written to de/a.md"),
        ("b.html -o de --review b.html", "b.html is an input"),
        ("b.html -o de --review de/b.html", "and the review list would both be written"),
        ("a.md -o de --glossary c.csv --review c.csv", "c.csv is an input"),
        ("a.md -o de --memory c.csv --review c.csv", "c.csv is an input"),
        ("a.md -o de --review list.xlsx", "ends in .csv or .html"),
        ("a.md -o a.docx", "keeps its format"),
        ("a.srt -o a.vtt", "keeps its format"),
        ("a.md b.html -o c.csv", "c.csv is not a folder"),
    ],
)
def test_nothing_is_written_over_an_input_or_twice(arguments, message):
    write({"a.md": "one", "d/a.md": "two", "b.html": "three", "c.csv": "a,b"})
    Path("link.md").symlink_to("a.md")
    before = tree(".")
    assert message in refused("document", *arguments.split())
    assert tree(".") == before


def test_the_command_keeps_every_code_with_a_real_model(model):
    shutil.copytree(SAMPLES, "in")
    write({"terms.tsv": "button\t<Knopf>\n"})
    options = "-m", model, "--greedy", "--glossary", "terms.tsv", "--review", "review.csv"
    files = len(list(SAMPLES.iterdir()))
    assert f"in {files} files" in nmt("document", "in", "-o", "out", *options).stderr
    for name in ("app.xlf", "app2.xliff"):
        for target in etree.parse(f"out/{name}").iter("{*}target"):
            source = target.getprevious()
            codes = (
                sorted(str([e.tag, e.items()]) for e in side.iterdescendants())
                for side in (source, target)
            )
            assert next(codes) == next(codes)
    assert "&lt;Knopf" in Path("out/app.xlf").read_text("utf-8")

    result = CliRunner().invoke(
        commands, ["document", "no.md", "in/film.srt", "-o", "de", "-m", str(model)]
    )
    assert result.exit_code == 1
    assert "Error: Cannot read no.md" in result.stderr
    assert list(tree("de")) == ["film.srt"]
