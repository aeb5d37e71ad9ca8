import json

import pytest

from nmt_cli.documents.job import translate_document
from tests.documents.helpers import SAMPLES, Fake, saying, translated


def test_only_the_values_that_are_text_change():
    text = '{"a":["one", 1.50, null], "a" : {"b c": "two\\u00e9"}, "icon": "add_box", "x": "#fff"}'
    assert translated("a.json", text) == text.replace("one", "ONE").replace(
        "two\\u00e9", "TWO\\u00c9"
    )


@pytest.mark.parametrize(
    ("catalogue", "expected"),
    [
        (
            {"@@locale": "en", "a": "one", "@a": {"description": "note"}},
            {"@@locale": "de", "a": "ONE", "@a": {"description": "note"}},
        ),
        (
            {"a": {"message": "hi $user$", "description": "note"}},
            {"a": {"message": "HI $user$", "description": "note"}},
        ),
        ({"a": {"message": "hi", "title": "one"}}, {"a": {"message": "HI", "title": "ONE"}}),
    ],
)
def test_notes_for_translators_stay(catalogue, expected):
    assert json.loads(translated("a.json", json.dumps(catalogue))) == expected


@pytest.mark.parametrize(
    "message",
    [
        "{g, select, female {HER {n, plural, offset:1 =0 {CAT} other {# CATS}}} other {# CAT}} RAN",
        "{n,selectordinal,one{#ST}other{#TH}} ON {day, date, short}",
        "IT''S '{'A'}' {n, plural, other {'#' IS #}}",
        "HI {{name}}, SEE $t(menu.open) <0>HERE</0> | OR %{there}",
        "NOT {n, plural, other {CLOSED",
    ],
)
def test_a_message_keeps_its_structure(message):
    def swap(line, _):
        return line.translate(str.maketrans("AEIO", "ÄËÏÖ"))

    assert json.loads(translated("a.json", json.dumps([message]), swap)) == [swap(message, "")]


def test_what_the_model_writes_is_no_syntax():
    result = translated("a.json", '["{n, plural, other {# cats}}"]', saying("{\"#} l'"))
    assert json.loads(result) == ["{n, plural, other {'{'\"'#}' l' # cats '{'\"'#}' l’}}"]
    table = {'the <ph id="1"></ph>': 'l\'<ph id="1"></ph>'}
    assert translated("a.json", '["the {name}"]', table) == '["l’{name}"]'


def test_a_singular_is_translated_as_one_and_missing_forms_are_flagged():
    translator = Fake({"You have <n>1</n> picture.": "Ai <n>o</n> poză."}, "en-ro")
    report = translate_document(translator, SAMPLES / "app.json", "ro.json")
    assert "one {Ai # poză.}" in report.written[0].output.read_text(encoding="utf-8")
    assert {(row.place, *row.flags) for row in report.flagged} == {
        ("count", "plural"),
        ("shared", "plural"),
    }
    assert not translate_document(Fake(langs="en-fr"), SAMPLES / "app.json", "fr.json").flagged


def test_a_sentence_without_spaces_is_not_taken_for_a_name():
    table = {"版本1.0已发布": "Version 1.0 is out"}
    assert translated("a.json", '["版本1.0已发布"]', table, "zh-en") == '["Version 1.0 is out"]'
