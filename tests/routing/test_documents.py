"""`nmt document` with a route, and with a detected source."""

from pathlib import Path

from nmt_cli import Router
from tests.helpers import nmt, refused
from tests.routing.test_router import ENGLISH, GERMAN, SPANISH


def test_each_direction_has_its_own_way(model, relabelled, translator):
    second = relabelled("de-fr")
    Path("a.txt").write_text(f"{ENGLISH}\n")
    nmt("document", "a.txt", "-o", "{lang}", "-m", model, "-m", second, "--langs", "en-de,en-fr")
    for language, way in (("de", translator), ("fr", Router([model, second]))):
        (expected,) = way.translate([ENGLISH])
        assert Path(language, "a.txt").read_text(encoding="utf-8") == f"{expected.text}\n"


def test_each_file_lends_its_own_language(model, translator):
    Path("in").mkdir()
    english = f'<div lang="en"><p>{ENGLISH}</p><p>{ENGLISH} {ENGLISH}</p></div>'
    Path("in/en.html").write_text(english, encoding="utf-8")
    kept = {"de.md": f"# Hallo\n\n{GERMAN}\n", "es.md": f"# Hola\n\n{SPANISH}\n"}
    for name, text in kept.items():
        Path("in", name).write_text(text, encoding="utf-8")
    command = "document", "in", "-o", "out", "-m", model, "--langs", "auto-de"
    nmt(*command, "--review", "review.csv")
    assert {name: Path("out", name).read_text(encoding="utf-8") for name in kept} == kept
    (expected,) = translator.translate([ENGLISH])
    assert Path("out/en.html").read_text(encoding="utf-8").count(expected.text) == 3
    review = Path("review.csv").read_text(encoding="utf-8-sig")
    assert SPANISH in review
    assert GERMAN not in review
    nmt(*command, "--check")
    Path("terms.tsv").write_text("book\tBuch\n")
    assert "one source language" in refused(*command, "--glossary", "terms.tsv")
