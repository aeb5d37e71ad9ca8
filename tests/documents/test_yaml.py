"""YAML: only strings change, and PyYAML reads each one as it was meant."""

import random
from pathlib import Path

import pytest
import yaml

from nmt_cli import NmtError
from tests.documents.helpers import translated
from tests.documents.updating.helpers import edit, read, run, write

PLURAL = "en:\n  a:\n    zero: no file\n    one: one file  # b\n    other: '%{count} files'\n"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (
            "# é🦊\na: &b c  # d\ne: *b\n'f g': !!str h\n",
            "# é🦊\na: &b C  # d\ne: *b\n'f g': !!str H\n",
        ),
        ("a:\n- 'b'\n- c: \"d\"\n  e: [f, {g: h}]\n", "a:\n- 'B'\n- c: \"D\"\n  e: [F, {g: H}]\n"),
        (
            "a: |+ # b\n  c\n\n  d\n\ne: >-\n    f\n    g\n",
            "a: |+ # b\n  C\n\n  D\n\ne: >-\n    F G\n",
        ),
        ("a: |\n  b \n    \nc: d", "a: |\n  B \n    \nc: D"),
        ("---\na: b\n...\n---\na: c\n", "---\na: B\n...\n---\na: C\n"),
        ("en:  # a\n  b: c\n", "de:  # a\n  b: C\n"),
        ("'en-US': {b: c}", "'de': {b: C}"),
        ("ui:\n  b: c\n", "ui:\n  b: C\n"),
    ],
)
def test_only_the_strings_change(source, expected):
    assert translated("a.yml", source) == expected


def test_values_for_the_program_stay():
    source = (
        "a: [true, no, ~, 1e3, 2001-02-03, !ruby/regexp /b c/, logo.png]\nb:\nc: :year\n"
        "align: left\ndate: {order: [day], formats: {long: '%b %-d, %Y'}}\n"
    )
    assert translated("a.yaml", source) == source


@pytest.mark.parametrize("word", ["no", "Yes", "off", "n", "null", "12", "1e3", "1,000", ":a"])
def test_a_translation_stays_a_string(word):
    assert translated("a.yml", "a: word\n", {"word": word}) == f'a: "{word}"\n'


def test_the_root_key_of_norwegian_is_a_string():
    assert yaml.safe_load(translated("a.yml", "en: {a: b}", langs="en-no")) == {"no": {"a": "B"}}


def test_any_translation_reads_back_in_any_style():
    chance = random.Random(0)
    source = "a: w\nb: 'w'\nc: \"w\"\nd: |-\n  w\ne: >-\n  w\nf: [w, w] # g\nh:\n- w # i\n"
    parts = [*"a é🦊:#-,[]*&!|>'\"\\%@`?\x85\u2028", ": ", " #", "- ", "--- "]
    for _ in range(150):
        new = "".join(chance.choices(parts, k=chance.randrange(1, 6))).strip() or "x"
        expected = dict.fromkeys("abcde", new) | {"f": [new, new], "h": [new]}
        assert yaml.safe_load(translated("a.yml", source, {"w": new})) == expected


@pytest.mark.parametrize(
    ("language", "forms"),
    [("de", "zero one other"), ("ro", "zero one few other"), ("ja", "zero other")],
)
def test_a_plural_gets_its_language_s_forms(language, forms):
    result = yaml.safe_load(translated("a.yml", PLURAL, langs=f"en-{language}"))
    assert list(result[language]["a"]) == forms.split()
    assert result[language]["a"].get("few", "%{count} FILES") == "%{count} FILES"


def test_a_plural_in_brackets_gets_them_too():
    result = translated("a.yml", "a: {one: b, other: '%{count} c'}", langs="en-ro")
    assert result == "a: {one: B, few: '%{count} C', other: '%{count} C'}"


def test_aliases_are_never_expanded():
    bomb = "a0: &a0 [b]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(99))
    assert translated("a.yml", bomb) == bomb.replace("[b]", "[B]")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("a: b\nc: d: e", "line 2: this is not YAML"),
        ("a: b\nc: \x01", "line 2: this is not YAML"),
        ("[" * 101, "nested over 100 deep"),
        ("fr:\n  a: b", "it has texts in fr. Name a file that has only en"),
        ("en:\n  a: b\nfr:\n  a: c", "it has texts in en, fr"),
    ],
    ids=range(5),
)
def test_a_refusal_names_its_cause(source, message):
    with pytest.raises(NmtError, match=message):
        translated("a.yml", source)


def test_a_person_s_wording_keys_and_comments_stay():
    write("en/a.yml", "en:\n  a: one\n  b:\n    c: two\n    size: 2\n")
    run()
    edit("de/a.yml", "a: ONE", "# Kurz!\n  a: |-\n    Eins,\n    ja")
    edit("de/a.yml", "TWO\n    size: 2", "Zwei  # Gut.\n    own: Eigen\n    size: 3")
    write(
        "en/a.yml", "en:\n    new: three\n    a: one # d\n    b:\n        c: two\n        size: 2\n"
    )
    assert run().asked == ["three"]
    assert read("de/a.yml") == (
        'de:\n    new: THREE\n    # Kurz!\n    a: "Eins,\\nja" # d\n    b:\n'
        "        c: Zwei  # Gut.\n        own: Eigen\n        size: 3\n"
    )


def test_a_translation_in_another_layout_is_adopted():
    write("en/a.yml", "en:\n  a:\n  - b\n  - c\n  d: [e, f]\n  g: h\n  i:\n  j: k\n")
    write("de/a.yml", "de-DE:\n    a: [Be, Ce]\n    d:\n    - E, e\n    - Ef\n    g:\n    i: I\n")
    assert run().asked == ["h", "k"]
    assert yaml.safe_load(read("de/a.yml")) == {
        "de-DE": {"a": ["Be", "Ce"], "d": ["E, e", "Ef"], "g": "H", "i": "I", "j": "K"}
    }


def test_a_key_that_does_not_fit_leaves_the_file_alone():
    write("en/a.yml", "en: {a: b, c: d}\n")
    write("de/a.yml", theirs := "de:\n  a: Be\n  own: Eigen\n")
    assert "do not fit" in str(run().failed)
    assert read("de/a.yml") == theirs


def test_settings_in_a_folder_are_no_documents():
    catalogues = ["a.yml", "en.yml", "locales/en/app.yaml", "messages.en.yml"]
    for name in catalogues:
        write(f"en/{name}", "en:\n  a: b\n" if name == "a.yml" else "a: b\n")
    write("en/mkdocs.en.yml", "nav:\n- Home: index.md\n")
    write("en/docker-compose.yml", "services:\n  web:\n    command: run it\n")
    write("en/ci/it.yml", "jobs:\n  test:\n    runs-on: linux\n")
    write("en/_data/authors.yml", "ann:\n  name: Ann\n")
    assert [file.output for file in run().written] == [Path("de", name) for name in catalogues]
