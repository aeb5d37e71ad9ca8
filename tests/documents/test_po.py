import io
import shutil
import subprocess

import pytest
from translate.storage import pypo

from nmt_cli import NmtError
from tests.documents.helpers import saying, shout, translated

HEADER = 'msgid ""\nmsgstr "Content-Type: text/plain; charset={}\\nLanguage: {}\\n"\n\n'


def units(text):
    return pypo.pofile(io.BytesIO(text.encode())).units


def filled(source, table, flag="c-format"):
    """One message's translation."""
    return units(translated("a.po", f'#, {flag}\nmsgid "{source}"\nmsgstr ""\n', table))[1].target


@pytest.mark.skipif(not shutil.which("msgfmt"), reason="needs gettext")
@pytest.mark.parametrize(("language", "forms"), [("ja", 1), ("fr", 2), ("ru", 3), ("ar", 6)])
def test_msgfmt_accepts_a_filled_template(language, forms):
    result = translated("app.pot", None, saying('5% "{" \\ %s'), f"en-{language}")
    command = ["msgfmt", "--check", "--use-fuzzy", "-o", "a.mo", "-"]
    checked = subprocess.run(command, input=result.encode(), capture_output=True)
    assert (checked.returncode, checked.stderr) == (0, b"")
    header, *messages, _ = units(result)
    assert f"Language: {language}\n" in header.target
    assert f"nplurals={forms};" in header.target
    assert all(
        unit.isfuzzy() and all(unit.target.strings if unit.hasplural() else [unit.target])
        for unit in messages
    )
    assert len(messages[2].target.strings) == forms


def test_each_plural_form_is_translated_with_a_count_that_takes_it():
    table = {"<n>1</n> file": "<n>один</n> файл", "<n>2</n> files": "<n>2</n> файла"}
    table |= {"<n>5</n> files": "5 <n>файлов</n>", "<n>21</n> files": "<n>21</n> файл"}
    message = '#, c-format\nmsgid "{}"\nmsgid_plural "%d files"\nmsgstr[0] ""\nmsgstr[1] ""\n'
    for singular in ("%d file", "One file"):  # Russian's first form is for 21 too.
        result = translated("a.po", message.format(singular), table, "en-ru")
        assert units(result)[1].target.strings == ["%d файл", "%d файла", "%d файлов"]


def test_what_a_catalogue_has_stays():
    header = HEADER.format("UTF-8", "de_AT")[:-3] + 'Plural-Forms: nplurals=2; plural=n>1;\\n"\n\n'
    done = '# Ours.\nmsgid "Yes"\nmsgstr "Jo"\n\n#, fuzzy\nmsgid "No"\nmsgstr "Na"\n\n'
    half = '#: a.c:1\n{}#| msgid "Old"\nmsgid "Cat"\nmsgid_plural "Cats"\nmsgstr[0] "Katze"\n'
    result = translated(
        "a.po", header + done + half.format("") + 'msgstr[1] ""\n', flags={"Cats": ["term"]}
    )
    note = "# nmt: From the model. A term was put in by force (term).\n"
    assert result == header + done + note + half.format("#, fuzzy\n") + 'msgstr[1] "CATS"\n'


def test_a_catalogue_of_another_language_is_refused():
    with pytest.raises(NmtError, match="its translations are in fr, not de"):
        translated("a.po", HEADER.format("UTF-8", "fr") + 'msgid "Yes"\nmsgstr "Oui"\n')


@pytest.mark.parametrize(("target", "charset"), [("Grüße", "ISO-8859-1"), ("„Grüße“", "UTF-8")])
def test_a_charset_stays_while_it_has_every_character(target, charset):
    text = HEADER.format("ISO-8859-1", "de") + 'msgid "Café"\nmsgstr ""\n'
    result = translated("a.po", text.encode("latin-1"), {"Café": target}).decode(charset)
    assert f"charset={charset}\\n" in result
    assert result.endswith(f'msgid "Café"\nmsgstr "{target}"\n')


@pytest.mark.parametrize(
    ("flag", "expected"),
    [("c-format", "In %2$s: %1$d"), ("python-format", "In %d: %s"), ("no-wrap", "In %d: %s")],
)
def test_placeholders_that_change_places_keep_their_arguments(flag, expected):
    def swap(line, _):
        first, second = line.split(" in ")
        return f"In {second}: {first}"

    assert filled("%d in %s", swap, flag) == expected


@pytest.mark.parametrize(
    ("source", "table", "expected"),
    [
        ("_Save as", {"Save as": "Unter Speichern"}, "Unter _Speichern"),
        ("E&xit", {"Exit": "Beenden"}, "&Beenden"),
        ("_File", {"File": "ファイル"}, "ファイル(_F)"),
        ("R&D in file_name", shout, "R&D IN FILE_NAME"),
        ("\\n  --all   show every\\n  file\\n", shout, "\n  --all   SHOW EVERY\n  FILE\n"),
        ("90%% full", {"90% full": "zu 90 % voll"}, "zu 90 %% voll"),
    ],
)
def test_accelerators_and_layout_stay(source, table, expected):
    assert filled(source, table) == expected


@pytest.mark.parametrize("target", ['<br id="1"/>a b', 'a b<br id="1"/>'])
def test_a_line_break_does_not_move_to_an_end(target):
    assert filled("one\\ntwo", lambda *_: target) == "a b"


def test_java_doubles_an_apostrophe():
    table = {'It\'s <ph id="1"></ph>': "C'est l'<ph id=\"1\"></ph>"}
    assert filled("It''s {0}", table, "java-format") == "C''est l''{0}"


def test_an_icu_plural_is_translated():
    message = "{n, plural, =0 {no cats} other {# cats}} here"
    assert filled(message, shout, "no-wrap") == "{n, plural, =0 {NO CATS} other {# CATS}} HERE"
