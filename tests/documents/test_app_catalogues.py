"""The catalogues of Android, Apple's systems, .NET and Qt, as other readers see them."""

import json
import plistlib

import pytest
from lxml import etree
from translate.storage import aresource, properties, resx, ts2

from nmt_cli import NmtError
from nmt_cli.documents.pairing import with_language
from tests.documents.helpers import SAMPLES, Fake, saying, translate_content, translated

AWKWARD = """@"l'a" \\n <b> & ]]>"""


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (r"it\'s \"so\"", r"IT\'S \"SO\""),
        ('''"it's"''', r"IT\'S"),
        ("\n  one\n  two\n", "ONE TWO"),
        (r"\u00e9 \ud83d\ude00 \\", r"É 😀 \\"),
        (r"\@home or \?", r"\@HOME OR ?"),
        ('"end "', r"END\u0020"),
        ("?attr/title", "?attr/title"),
        ('<![CDATA[<a href="%s">a</a>]]>', r"<![CDATA[<a href=\"%s\">A</a>]]>"),
        ("&lt;b>bold&lt;/b> 5%% of %d", "&lt;b&gt;BOLD&lt;/b&gt; 5%% OF %d"),
        ("5% off", "5% OFF"),
    ],
)
def test_androids_escapes(source, expected):
    string = '<resources><string name="a">{}</string></resources>'.format
    assert translated("a.xml", string(source)) == string(expected)


def test_androids_stated_language_follows():
    file = "<resources tools:locale='{}'><string name='a'>{}</string></resources>".format
    assert translated("a.xml", file("en", "yes")) == file("de", "YES")


def test_android_leaves_out_what_is_not_translatable():
    kept = '<resources>\n<color name="c">red</color>{}\n</resources>'.format
    assert translated("a.xml", kept('\n<string name="a" translatable="false">a</string>')) == kept(
        ""
    )


@pytest.mark.parametrize(
    ("langs", "forms"),
    [("en-ja", "other"), ("en-de", "one other"), ("en-ru", "one few many other")],
)
def test_a_plural_has_the_targets_forms(langs, forms):
    root = etree.fromstring(translated("strings.xml", langs=langs).encode())
    assert root.xpath("//@quantity") == forms.split()
    rule = plistlib.loads(translated("Localizable.stringsdict", langs=langs).encode())["photos"]
    assert list(rule["count"])[2:] == ["zero", *forms.split()]
    assert rule["NSStringLocalizedFormatKey"] == "%#@count@"
    catalog = json.loads(translated("Localizable.xcstrings", langs=langs))
    target = catalog["strings"]["photos"]["localizations"][langs[3:]]
    assert list(target["variations"]["plural"]) == sorted(forms.split())


@pytest.mark.parametrize(
    ("langs", "counts"),
    [
        ("en-he", [1, 2]),
        ("en-tr", [2]),
        ("en-de", [1, 2]),
        ("en-ro", [1, 2, 20]),
        ("en-ar", [0, 1, 2, 3, 11, 100]),
    ],
)
def test_each_numerus_form_is_translated_with_a_count_that_takes_it(langs, counts):
    translator = Fake(langs=langs)
    result = translate_content(translator, "a.ts", (SAMPLES / "app.ts").read_bytes())
    forms = etree.fromstring(result).xpath("//numerusform/text()")
    assert forms == [f"You have %n photo{'s' * (count != 1)}." for count in counts]
    assert len(translator.asked) == 2 + len(counts)


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("strings.xml", lambda b: aresource.AndroidResourceFile.parsestring(b).units[1].target),
        (
            "Localizable.strings",
            lambda b: properties.stringsutf8file.parsestring(b).units[0].source,
        ),
        ("Localizable.stringsdict", lambda b: plistlib.loads(b)["photos"]["count"]["zero"]),
        ("Resources.resx", lambda b: resx.RESXFile.parsestring(b).units[0].target),
        ("app.ts", lambda b: ts2.tsfile.parsestring(b).units[0].target),
    ],
)
def test_what_the_model_writes_stays_text(name, read):
    words = AWKWARD.replace(" <b> &", "") if name == "strings.xml" else AWKWARD
    result = translated(name, (SAMPLES / name).read_bytes(), saying(words))
    assert words.removesuffix(" ]]>") in read(result)


def test_placeholders_that_change_places_are_numbered():
    table = {'<ph id="0"></ph> has <ph id="2"></ph>': '<ph id="2"></ph> hat <ph id="0"></ph>'}
    assert translated("a.strings", 'a = "%@ has %lld";', table) == 'a = "%2$lld hat %1$@";'


def test_strings_keep_their_comments_and_a_lone_key_gets_a_value():
    text = '/* "a" = "b"; */\n"a" /* c */ = "x // y"; // z\n"\\U00e9\\101";'
    expected = '/* "a" = "b"; */\n"a" /* c */ = "X // Y"; // z\n"\\U00e9\\101" = "ÉA";'
    assert translated("a.strings", text) == expected


def test_resx_translates_only_strings():
    root = etree.fromstring(translated("Resources.resx").encode())
    values = ["WELCOME BACK, {0}!", "&CLOSE THE WINDOW", "Bottom", "close"]
    assert root.xpath("//data/value/text()") == values


def test_qt_gets_its_language_and_asks_for_review():
    root = etree.fromstring(translated("app.ts", langs="en-pt_BR").encode())
    assert root.get("language") == "pt_BR"
    assert root.xpath("//translation/@type") == ["unfinished"] * 3


def test_a_string_catalog_only_gains_lines_and_keeps_xcodes_layout():
    before = (SAMPLES / "Localizable.xcstrings").read_text(encoding="utf-8")
    after = translated("Localizable.xcstrings")
    catalog = json.loads(after)
    assert after == json.dumps(catalog, indent=2, separators=(",", " : ")) + "\n"
    strings = catalog["strings"]
    expected = {"stringUnit": {"state": "needs_review", "value": "WELCOME BACK, %@!"}}
    assert strings["Welcome back, %@!"].pop("localizations") == {"de": expected}
    for key in ("Close the window", "photos"):
        del strings[key]["localizations"]["de"]
    assert catalog == json.loads(before)


def test_a_string_catalogs_substitutions_and_devices():
    def unit(value):
        return {"stringUnit": {"state": "needs_review", "value": value}}

    def localization(case):
        plural = {"one": unit(case("a cat")), "other": unit(f"%arg {case('cats')}")}
        cats = {"argNum": 1, "formatSpecifier": "lld", "variations": {"plural": plural}}
        devices = {"mac": unit(f"{case('click')} %#@cats@"), "other": unit(case("tap"))}
        return {"substitutions": {"cats": cats}, "variations": {"device": devices}}

    catalog = {
        "sourceLanguage": "en",
        "strings": {"a": {"localizations": {"en": localization(str)}}},
    }
    result = json.loads(translated("a.xcstrings", json.dumps(catalog)))
    assert result["strings"]["a"]["localizations"]["de"] == localization(str.upper)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xml", "<manifest/>", "not Android's"),
        ("a.ts", "export const a = '<TS>';", "TypeScript is not translated"),
        ("a.strings", '"a" = "b";\n"c" = "d"\n', "a.strings, line 2"),
        ("a.stringsdict", "bplist00", "compiled"),
        ("a.strings", "bplist00", "compiled"),
        ("a.stringsdict", "<plist><dict><key>a</key></dict></plist>", "line 1: each <key>"),
        ("a.resx", "<html/>", "not .NET's"),
        ("a.xcstrings", '{"sourceLanguage": "fr", "strings": {}}', "sourceLanguage is fr"),
        ("a.xcstrings", '{"sourceLanguage": "en", "strings": {"a": 1}}', "not a string catalog"),
        (
            "a.ts",
            "<TS language='fr'><context><message><source>Yes</source>"
            "<translation>Oui</translation></message></context></TS>",
            "translations are in fr",
        ),
    ],
)
def test_a_bad_file_gets_its_cause(name, content, message):
    with pytest.raises(NmtError, match=message):
        translated(name, content)


@pytest.mark.parametrize(
    ("template", "code", "expected"),
    [
        ("res/values-{lang}", "pt-BR", "res/values-pt-rBR"),
        ("{lang}/values-{lang}/strings.xml", "sr-Latn", "sr-Latn/values-b+sr+Latn/strings.xml"),
        ("values-{lang}", "es-419", "values-b+es+419"),
        ("values-{lang}", "heb_Hebr", "values-iw"),
        ("{lang}.lproj", "pt_BR", "pt-BR.lproj"),
        ("{lang}.lproj/a.strings", "zh", "zh-Hans.lproj/a.strings"),
        ("messages_{lang}.properties", "pt-BR", "messages_pt_BR.properties"),
        ("app_{lang}.ts", "pt-BR", "app_pt_BR.ts"),
        ("Resources.{lang}.resx", "deu_Latn", "Resources.de.resx"),
        ("{lang}/LC_MESSAGES", "sr-Latn", "sr@latin/LC_MESSAGES"),
        ("po/{lang}.po", "pt-BR", "po/pt_BR.po"),
        ("_locales/{lang}/messages.json", "pt-BR", "_locales/pt_BR/messages.json"),
        ("i18n/{lang}", "pt-BR", "i18n/pt-BR"),
    ],
)
def test_a_language_has_its_platforms_spelling(template, code, expected):
    assert with_language(template, code) == expected
