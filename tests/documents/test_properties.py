"""Java's .properties files, with their escapes and MessageFormat's."""

import random
from pathlib import Path

import pytest
from translate.storage.properties import javafile

from tests.documents.helpers import Fake, saying, translate_content, translated
from tests.documents.updating.helpers import edit, read, run, write


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("# a \\\nb=c\n  ! d\ne f\ng\t: h\ni\nj=\n", "# a \\\nb=C\n  ! d\ne F\ng\t: H\ni\nj=\n"),
        ("a\\ b\\=c=d\\\\\ne=f\\ng", "a\\ b\\=c=D\\\\\ne=F\\nG"),
        ("a=\\\n  b\\\n  # c\n", "a=\\\n  B# C\n"),
        ("a=caf\\u00e9 \\ud83e\\udd8a", "a=CAF\\u00c9 \\ud83e\\udd8a"),
        ("\\\n# a\\\nb=c", "\\\n# a\\\nb=C"),
        ("a=café", "a=CAFÉ"),
        ("a=\\ b", "a=\\ B"),
        ("a=true\nb=logo.png", "a=true\nb=logo.png"),
        ("a=use ''{0}'' or '{'b'}' {1,number,#}", "a=USE ''{0}'' OR '{'B'}' {1,number,#}"),
    ],
)
def test_only_the_values_change(source, expected):
    assert translated("a.properties", source) == expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("b", "l'a b l'a"),
        ("b {0}", "l''a b {0} l''a"),
        ("b %s", "l'a b %s l'a"),
        ("b {0,choice,0#c|1<{0} d}", "{0,choice,0#l''a b c l''a|1<l''''a b {0} d l''''a}"),
    ],
)
def test_an_apostrophe_is_doubled_for_message_format_alone(source, expected):
    assert translated("a.properties", f"a={source}", saying("l'a")) == f"a={expected}"


def test_latin_1_stays_and_escapes_write_what_it_lacks():
    result = translate_content(Fake({"Café": "Kavárně"}), "a.properties", b"a=Caf\xe9", "latin-1")
    assert result == b"a=Kav\xe1rn\\u011b"


def test_another_reader_gets_any_translation():
    chance = random.Random(0)
    for _ in range(50):
        new = "".join(chance.choices(["a", " b", "é", "=", ":", "#", "!", "\\"], k=60)).strip()
        result = translated("a.properties", b"a=w \\\n  w\nb=1\n", {"w w": new})
        assert [unit.source for unit in javafile.parsestring(result).units] == [new, "1"]


def test_a_person_s_wording_keys_and_comments_stay():
    write("en/messages.properties", "a=one\nb=two\n")
    run()
    edit("de/messages.properties", "b=TWO", "# Kurz!\nb = Zwölf\nown=Eigen")
    write("en/messages.properties", "b=two\nc=three\na=one\n")
    assert run().asked == ["three"]
    assert read("de/messages.properties") == "# Kurz!\nb = Zwölf\nown=Eigen\nc=THREE\na=ONE\n"


def test_settings_in_a_folder_are_no_documents():
    write("en/app_en.properties", "a=ok\n")
    write("en/shop.properties", "a=Pay now\nb=Cancel\n")
    write("en/log4j.properties", "log4j.rootLogger=INFO, file\nlevel=warn\n")
    written = [file.output for file in run().written]
    assert written == [Path("de/app_en.properties"), Path("de/shop.properties")]
