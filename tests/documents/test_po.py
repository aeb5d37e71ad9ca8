import io
import re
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


@pytest.mark.parametrize(
    ("stated", "language", "expected"),
    [
        ("", "zh_TW", "zh_TW"),
        ("", "zh_Hant", "zh_TW"),
        ("", "sr_Latn", "sr@latin"),
        ("sr@latin", "sr_Latn", "sr@latin"),
        ("zh_CN", "zh_Hant", "zh_TW"),
    ],
)
def test_a_header_names_its_script_as_gettext_does(stated, language, expected):
    result = translated("a.po", HEADER.format("UTF-8", stated), langs=f"en-{language}")
    assert f"Language: {expected}\n" in units(result)[0].target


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


# fmt: off
DIRECTIVES = {
    "c": "%-5s %<PRIu64> %.*f", "objc": "%@ %ld", "awk": "%s %5d", "javascript": "%s %j",
    "tcl": "%s %ld", "librep": "%s %S", "python": "%(a)s %(b)5.2f", "lua": "%q %d",
    "elisp": "%S %d", "perl": "%vd %s", "php": "%'*10s %d", "java-printf": "%,d %tY",
    "ruby": "%{a} %<b>5.2f", "boost": "%1% %2%", "object-pascal": "%0:s %1:-8.2f",
    "gcc-internal": "%qs %<if%> %q+D %wd", "gfc-internal": "%s %L", "smalltalk": "%1 %2",
    "ycp": "%1 %2", "qt": "%L1 %2", "qt-plural": "%Ln", "kde": "%1 %2", "kde-kuit": "%1 %2",
    "lisp": "~A ~10,2F ~:D", "scheme": "~a ~s", "sh": "$a ${b}", "perl-brace": "{a} {b}",
    "python-brace": "{a} {b:5}", "csharp": "{0} {1,5:N}", "java": "{0} {1,number}",
    # gettext 0.21 does not check these.
    "go": "%[2]v %[1]d", "d": "%(%s, %) %,d", "ocaml": "%s %!", "rust": "{a:?} {}",
    "c++": "{:>5} {}", "es": "${a.b}", "vue": "{a} @:(b.c) @.lower:d", "laravel": ":a :Total",
    "percent-placeholders": "%name% %b_2%", "i18next-interpolation": "{{- a}} $t(b)",
}
# fmt: on


def between_words(directives):
    return f"see {' and '.join(re.split(r'(?<!,)(?<!-) ', directives))} here"


@pytest.mark.parametrize("kind", DIRECTIVES)
def test_the_model_sees_no_part_of_a_directive(kind):
    source, asked = between_words(DIRECTIVES[kind]), []
    result = filled(source, lambda line, _: asked.append(line) or f"so {line}", f"{kind}-format")
    assert re.fullmatch(r"see X( and X)* here", re.sub("<ph.*?</ph>", "X", asked[0]))
    assert result == f"so {source}"


@pytest.mark.skipif(not shutil.which("msgfmt"), reason="needs gettext")
def test_msgfmt_accepts_each_kind_whatever_the_model_does():
    def unruly(line, _):
        return "%5 %n % ~ ~a $ $x {x} {0} { it's " + " ".join(reversed(line.split(" and ")))

    entry = '#, {0}-format\nmsgctxt "{0}"\nmsgid "{1}"\nmsgstr ""\n\n'.format
    template = "".join(entry(kind, between_words(each)) for kind, each in DIRECTIVES.items())
    command = ["msgfmt", "--check-format", "--use-fuzzy", "-o", "a.mo", "-"]
    result = translated("a.po", template, unruly).encode()
    checked = subprocess.run(command, input=result, capture_output=True)
    assert (checked.returncode, checked.stderr) == (0, b"")


@pytest.mark.parametrize(
    ("flag", "source"),
    [
        ("lisp-format", "TEXT ~~ TEXT~%TEXT~&"),
        ("java-printf-format", "TEXT %d%%%nTEXT"),
        ("vue-format", "TEXT|TEXT{'@'}TEXT"),
        ('placeholders:"the one":§x:r"a+", no-wrap', "TEXT the one TEXT §x"),
    ],
)
def test_escapes_breaks_and_listed_placeholders_stay(flag, source):
    assert filled(source.replace("TEXT", "text"), shout, flag) == source


def test_an_icu_plural_is_translated():
    message = "{n, plural, =1 {a cat} other {# cats}} here"
    assert filled(message, shout, "no-wrap") == "{n, plural, =1 {A CAT} other {# CATS}} HERE"


@pytest.mark.parametrize("kept", ["http://a.org", ":ref:`help`", "[hl]x[/hl]"])
def test_an_accelerator_is_not_put_into_an_address_or_markup(kept):
    table = {f"{kept} is home": f"{kept} ist daheim"}
    result = translated("a.po", f'msgid "{kept} is _home"\nmsgstr ""', table)
    assert f'msgstr "{kept} ist da_heim"' in result
