"""Routes and detection, against the same models used one by one."""

import json
import subprocess
from pathlib import Path

import pytest

from nmt_cli import LineError, NmtError, Router, Translator
from nmt_cli.memory.matches import Memory
from nmt_cli.text.pieces import Code, Role
from tests.helpers import NMT, nmt, refused

ENGLISH = "The teacher needs the beautiful book."
GERMAN = "Die Schwester hält heute die schöne Blume."
SPANISH = "Todavía no he recibido mi pedido y quiero que me devuelvan el dinero."


@pytest.fixture
def second(relabelled):
    return relabelled("de-fr")


def texts(results):
    return [result.text for result in results]


def test_a_route_is_one_model_after_the_other(model, second, translator, sources):
    router = Router([model, second], max_bytes=1)
    assert (router.default, router.loaded) == (("en", "fr"), [])
    shares, lines = [], [*sources[:4], ""]
    found = router.translate(lines, nbest=2, on_progress=shares.append)
    first = translator.translate(lines)
    last = Translator.load(second).translate(texts(first), nbest=2)
    assert [each.source for each in found] == lines
    assert [each.hypotheses for each in found] == [each.hypotheses for each in last]
    assert [set(r.flags) for r in found] == [
        {*a.flags, *b.flags} for a, b in zip(first, last, strict=True)
    ]
    assert shares == sorted(shares)
    assert router.loaded == [(second,)]
    assert texts(router.stream(lines, nbest=2, read_ahead=2)) == texts(found)


def test_tags_placeholders_and_terms_cross_both_models(model, second):
    router = Router([model, second])
    lines = ["The <b>dog</b> sees {name} and AB-7.", "The king holds the book."]
    options = {"markup": "xml", "protect": r"AB-\d", "glossary": {"book": "livre"}}
    tagged, termed = router.translate(lines, alignment=True, **options)
    assert all(tagged.text.count(kept) == 1 for kept in ("<b>", "</b>", "{name}", "AB-7"))
    assert "livre" in termed.text.lower()  # The toy model may start a sentence with it.
    assert "livre" not in tagged.text.lower()
    links = {(lines[0][a:b], tagged.text[c:d]) for a, b, c, d in tagged.hypotheses[0].alignment}
    assert ("{name}", "{name}") in links
    code = Code.of(Role.WORD, "%s")
    (result,) = router.translate_pieces([["The book sees ", code, "."]], glossary={"book": "livre"})
    assert code in result.pieces
    assert "livre" in "".join(map(str, result.pieces)).lower()


def test_a_memory_is_for_the_whole_direction(model, second, translator):
    router, memory = Router([model, second]), Memory()
    memory.add("An aunt holds the book.", "Une tante tient le livre.")
    memory.add(translator.translate([ENGLISH])[0].text, "This is for no direction here.")
    known, new = router.translate(["An aunt holds the book.", ENGLISH], memory=memory)
    assert (known.text, known.origin) == ("Une tante tient le livre.", "memory")
    assert [new] == router.translate([ENGLISH])
    (termed,) = router.translate([known.source], memory=memory, glossary={"book": "bouquin"})
    assert "bouquin" in termed.text


def test_a_route_of_one_model_hands_it_the_memory(model, second, translator):
    memory = Memory()
    memory.add("An aunt holds the book.", "Eine Tante hat das Buch.")
    lines = ["An aunt holds the book.", f"An aunt holds the book. {ENGLISH}"]
    options = {"langs": "en-de", "memory": memory, "split_sentences": True}
    found = Router([model, second]).translate(lines, **options)
    assert [each.origin for each in found] == ["memory", "adapted"]
    assert found == translator.translate(lines, **options)


def test_each_hypothesis_has_the_flags_of_both_models(model, second, translator):
    line = "The dog sees the ball. The cat needs the small bird. The king holds the book."
    (pivot,) = translator.translate([line])
    (final,) = Translator.load(second).translate([pivot.text], nbest=3)
    (found,) = Router([model, second]).translate([line], nbest=3)
    assert set(pivot.flags) - set(final.flags)
    expected = [{*pivot.flags, *each.flags} for each in final.hypotheses]
    assert [set(each.flags) for each in found.hypotheses] == expected


def test_models_that_share_the_direction_are_an_ensemble_if_that_is_allowed(model, relabelled):
    twin = relabelled("en-de")
    for ensembles, loaded in ((True, (model, twin)), (False, (model,))):
        router = Router([model, twin], ensembles=ensembles)
        router.translate([ENGLISH])
        assert router.loaded == [loaded]


def test_each_line_goes_the_way_of_its_own_language(model, translator):
    lines = [GERMAN, ENGLISH, SPANISH, "12", ""]
    found = Router(model).translate(lines, langs="auto-de")
    assert texts(found) == [GERMAN, translator.translate([ENGLISH])[0].text, SPANISH, "12", ""]
    assert [each.language for each in found] == ["de", "en", "es", None, None]
    assert ["language" in each.flags for each in found] == [False, False, True, False, False]


def test_mistakes_are_named(model, second):
    router = Router([model, second])
    for langs in ("fr-en", "auto-ko"):
        with pytest.raises(NmtError, match=f"No model translates {langs}"):
            router.route(langs)
    with pytest.raises(LineError, match="Line 3"):
        list(router.stream([GERMAN, ENGLISH, 7], langs="auto-fr", read_ahead=2))


def test_the_command_takes_a_route(model, second):
    Path("in").write_text(f"{ENGLISH}\n")
    (expected,) = Router([model, second]).translate([ENGLISH])
    both = "translate", "in", "-m", model, "-m", second
    result = nmt(*both, "--langs", "en-fr")
    assert result.stdout == nmt(*both).stdout == f"{expected.text}\n"
    assert "through de" in result.stderr
    assert "--trace needs one model" in refused(*both, "--trace")
    assert "-m auto" in refused("translate", "in")
    assert "-m auto" in refused("serve")


def test_a_glossary_serves_the_detected_languages_that_it_has(model, relabelled):
    Path("in").write_text(f"{ENGLISH}\n{SPANISH}\n", encoding="utf-8")
    Path("terms.tsv").write_text("en\tde\nbook\tApfel\n")
    command = "translate", "in", "-m", model, "-m", relabelled("es-de"), "--langs", "auto-de"
    result = nmt(*command, "--glossary", "terms.tsv")
    assert "Apfel" in result.stdout.splitlines()[0]
    assert "terms.tsv is not used for es-de" in result.stderr
    Path("terms.es-de.tsv").write_text("book\tApfel\n")
    result = nmt(*command, "--glossary", "terms.es-de.tsv")
    assert "Apfel" not in result.stdout.splitlines()[0]
    assert "terms.es-de.tsv is not used for en-de" in result.stderr
    assert "none.tsv is not a file" in refused(*command, "--glossary", "none.tsv")


def test_an_open_pipe_is_answered_line_by_line(model):
    command = [*NMT, "translate", "-m", model, "--langs", "auto-de", "--format", "jsonl"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(command, **pipes) as process:
        for line, language in ((ENGLISH, "en"), (GERMAN, "de"), ("12", None)):
            print(line, file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline())["language"] == language
