"""A translation has its own language's plural forms."""

import json
import re

import pytest
from babel import Locale

from nmt_cli import NmtError
from tests.documents.helpers import numbered, translated


def icu(message, langs):
    return json.loads(translated("a.json", json.dumps([message]), numbered, langs))[0]


def test_an_icu_plural_gets_the_forms_that_it_lacks():
    message = "{n, plural,\n =0 {none}\n one {# file}\n other {# files}\n}"
    assert icu(message, "en-ro") == (
        "{n, plural,\n =0 {NONE}\n one {# FILE/1}\n few {# FILES/2}\n other {# FILES/20}\n}"
    )


@pytest.mark.parametrize("language", ["ro", "ru", "ar", "pl", "cy", "fr", "ja", "lv"])
@pytest.mark.parametrize("kind", ["plural", "selectordinal"])
def test_every_count_finds_a_form_that_was_made_for_its_like(language, kind):
    result = icu(f"{{n, {kind}, one {{# file}} other {{# files}}}}", f"en-{language}")
    samples = {name: int(count) for name, count in re.findall(r"(\w+) \{# \w+/(\d+)", result)}
    rule = Locale(language).plural_form if kind == "plural" else Locale(language).ordinal_form
    assert all(rule(samples[rule(count)]) == rule(count) for count in range(130))


@pytest.mark.parametrize(
    ("source", "langs", "expected"),
    [
        ("plural, one {a file} other {# files}", "en-de", "one {A FILE} other {# FILES/2}"),
        ("plural, one {a file} other {# files}", "en-ru", "one {# FILES/21} few {# FILES/2} many"),
        ("plural, =1 {a file} other {# files}", "en-ro", "=1 {A FILE} few {# FILES/2} other"),
        ("plural, other {# x}", "ja-en", "plural, one {# X/1} other {# X/2}"),
        ("selectordinal, one {#st} other {#th}", "en-sv", "one {#ST/21} other {#TH/20}"),
        ("selectordinal, one {#st} two {#nd} other {#th}", "en-fr", "other {#TH/20}"),
    ],
)
def test_a_form_translates_the_source_for_its_count(source, langs, expected):
    assert expected in icu(f"{{n, {source}}}", langs)


def test_keys_get_the_forms_that_they_lack():
    source = """{
  "file_one": "{{count}} file",
  "file_other" : "{{count}} files",
  "gender_other": "other",
  "place_ordinal_one": "{{count}}st", "place_ordinal_other": "{{count}}th",
  "tree": {"one": "%d tree", "other": "%d trees"}
}"""
    expected = """{
  "file_one": "{{count}} FILE/1",
  "file_few" : "{{count}} FILES/2",
  "file_other" : "{{count}} FILES/20",
  "gender_other": "OTHER",
  "place_ordinal_one": "{{count}}ST/1", "place_ordinal_other": "{{count}}TH/20",
  "tree": {"one": "%d TREE/1", "few": "%d TREES/2", "other": "%d TREES/20"}
}"""
    assert translated("a.json", source, numbered, "en-ro") == expected
    keys = list(json.loads(translated("a.json", source, langs="en-ar")))
    assert keys[:6] == [f"file_{name}" for name in ("one", "zero", "two", "few", "many", "other")]


@pytest.mark.parametrize(
    ("head", "depth", "cause"),
    [
        ("plural", 2000, "over 20 deep"),
        ("select", 2000, "over 20 deep"),
        ("plural", 12, "too many"),
    ],
)
def test_a_message_that_would_cost_too_much_is_refused(head, depth, cause):
    with pytest.raises(NmtError, match=cause):
        icu(f"{{n, {head}, other {{" * depth + "a" + "}}" * depth, "en-ar")
