import json

import pytest

from tests.documents.helpers import saying, translated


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
        "{g, select, female {HER {n, plural, offset:1 =2 {CAT} other {# CATS}}} other {# CAT}} RAN",
        "{n,selectordinal,one{#ST}other{#TH}} ON {day, date, short}",
        "IT''S '{'A'}' {n, plural, =1 {A} other {'#' IS #}}",
        "HI {{name}}, SEE $t(menu.open) <0>HERE</0> | OR %{there}",
        "NOT {n, plural, other {CLOSED",
    ],
)
def test_a_message_keeps_its_structure(message):
    def swap(line, _):
        return line.translate(str.maketrans("AEIO", "ÄËÏÖ"))

    assert json.loads(translated("a.json", json.dumps([message]), swap)) == [swap(message, "")]


def test_what_the_model_writes_is_no_syntax():
    result = translated("a.json", '["{n, plural, other {# cats}}"]', saying("{\"#} l'"), "en-ja")
    assert json.loads(result) == ["{n, plural, other {'{'\"'#}' l' # cats '{'\"'#}' l’}}"]
    table = {'the <ph id="1"></ph>': 'l\'<ph id="1"></ph>'}
    assert translated("a.json", '["the {name}"]', table) == '["l’{name}"]'


def test_identifiers_stay_and_labels_do_not():
    kept = {"type": "button", "align": "left", "icon": "house", "textAlign": "center"}
    kept |= {"icon-name": "arrow-up", "icons": ["home"], "justify": "flexStart"}
    labels = {"save": "save", "title": "house", "color": "color", "size": "Size", "left": "left"}
    result = json.loads(translated("a.json", json.dumps(kept | labels)))
    assert result == kept | {key: label.upper() for key, label in labels.items()}


def test_components_are_a_pair_around_their_words():
    table = {'Read <g id="1">this</g> <ph id="5"></ph>': '<ph id="5"></ph> <g id="1">das</g> lesen'}
    result = translated("a.json", '["Read {{strong}}this{{/strong}} {{name}}"]', table)
    assert result == '["{{name}} {{strong}}das{{/strong}} lesen"]'


def test_a_sentence_without_spaces_is_not_taken_for_a_name():
    table = {"版本1.0已发布": "Version 1.0 is out"}
    assert translated("a.json", '["版本1.0已发布"]', table, "zh-en") == '["Version 1.0 is out"]'


@pytest.mark.parametrize("message", ["%name% of %all%", "%1% of %2%", "%0:s of %1:s"])
def test_placeholders_with_names_or_numbers_may_change_places(message):
    def swapped(line, markup):
        return " von ".join(reversed(line.split(" of ")))

    (result,) = json.loads(translated("a.json", json.dumps([message]), swapped))
    assert result == swapped(message, "")
