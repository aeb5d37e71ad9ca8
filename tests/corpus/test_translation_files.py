"""What is particular to TMX, XLIFF, PO and Excel. The sentences are model-written."""

import datetime
import sys

import pytest

from nmt_cli import NmtError
from nmt_cli.corpus.reading.bilingual import read_pairs
from nmt_cli.text import lines
from tests.corpus.writers import (
    PAIRS,
    hub_parquet,
    located,
    opened,
    po,
    saved,
    tmx,
    workbook,
    xliff1,
    xliff2,
)


def read(name, content):
    """The pairs, and what the report will say about them."""
    ((corpus, *_),) = located(saved(name, content)).train
    return [pair[1:] for pair in read_pairs(corpus)], dict(corpus.remarks)


@pytest.mark.parametrize(
    ("write", "segment", "text"),
    [
        (tmx, "A dog<ph>&lt;br/&gt;</ph>runs.", "A dog runs."),
        (tmx, "A dog<ph>\\line </ph>(runs).", "A dog (runs)."),
        (tmx, 'A dog<ph type="lb"/>"runs".', 'A dog "runs".'),
        (tmx, "Dog<ept>&lt;/li&gt;</ept><bpt>&lt;li&gt;</bpt>Cat", "Dog Cat"),
        (tmx, 'A dog<ph x="1"/>runs<ph x="2"/>.', "A dog runs."),
        (tmx, "<bpt>{\\b </bpt>D<ept>}</ept>og<ph>&lt;b&gt;</ph>s", "Dogs"),
        (tmx, "Hello <ph>%s</ph>, you", "Hello %s, you"),
        (tmx, "Hello <ph>{0}</ph><ph>&amp;nbsp;</ph>you", "Hello {0} you"),
        (tmx, "A &lt;g0&gt;d&lt;/g0&gt;og&lt;x1/&gt;runs&lt;x2/&gt;.", "A dog runs."),
        (tmx, "A &lt;u8&gt; in &lt;h1&gt;a&lt;/h1&gt;", "A <u8> in <h1>a</h1>"),
        (tmx, "<![CDATA[A <b> & c]]>", "A <b> & c"),
        (xliff1, 'A <g id="1">d</g>og<x id="2" ctype="lb"/>(runs)', "A dog (runs)"),
        (xliff1, 'Hi <x equiv-text="{{ name }}"/><x equiv-text="&lt;b&gt;"/>!', "Hi {{ name }}!"),
        (xliff1, 'Hi <ph>&lt;mq:rxt displaytext="a" val="%s" /&gt;</ph>!', "Hi %s!"),
        (
            xliff1,
            'A <mrk mtype="x-sdl-deleted">cat</mrk><mrk mtype="x-sdl-added">dog</mrk>',
            "A dog",
        ),
        (
            xliff2,
            'A <pc id="1">d</pc>og<cp hex="B"/><sc id="2"/>runs<ec startRef="2"/>',
            "A dog runs",
        ),
        (xliff1, 'A <mrk mq:tctype="del">cat</mrk><mrk mq:tctype="ins">dog</mrk>', "A dog"),
        (xliff2, 'Hi <ph id="1" equiv="%s"/>!', "Hi %s!"),
    ],
)
def test_inline_codes(write, segment, text):
    assert read("a.xml", write([(segment, "Ja")], text=str))[0] == [(text, "Ja")]


def test_the_tags_of_omegat_are_counted():
    memory = tmx([("A <f0>dog", "Ein <x1/> Hund")]).replace(
        "<header", '<header creationtool="OmegaT"'
    )
    pairs, remarks = read("a.tmx", memory)
    assert pairs == [("A dog", "Ein Hund")]
    assert remarks == {"segments with OmegaT's tags, such as <x1/>, removed": 2}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("control", ["&#xB;", "&#x001f;", "&#11;", "\x0b"])
def test_a_character_that_xml_forbids_is_a_space(control, encoding, monkeypatch):
    monkeypatch.setattr(lines, "_BLOCK_BYTES", 3)
    memory = tmx([(f"A dog{control}runs&#33;", "Ja &amp;#xB;")], text=str).encode(encoding)
    assert read("a.tmx", memory)[0] == [("A dog runs!", "Ja &#xB;")]


def test_xliff_leaves_out_what_is_not_a_translation():
    more = """
    <trans-unit><source>No target</source></trans-unit>
    <trans-unit><source>Copy</source><target state="needs-translation">Copy</target></trans-unit>
    <group translate="no"><trans-unit><source>nmt</source><target>nmt</target></trans-unit>
    <trans-unit translate="yes"><source>Yes</source><target>Ja</target></trans-unit></group>"""
    assert read("a.xlf", xliff1([], more=more)) == (
        [("Yes", "Ja")],
        {"untranslated segments left out": 2, "units marked as not to be translated left out": 1},
    )


def test_xliff_2_keeps_its_codes_apart():
    more = """<unit><originalData><data id="d">%s</data></originalData>
    <mtc:matches><mtc:match><source>No</source><target>Nein</target></mtc:match></mtc:matches>
    <segment state="initial"><source>Copy</source><target>Copy</target></segment>
    <segment state="initial"><source>Hi <ph dataRef="d"/></source><target>Hallo</target></segment>
    </unit>"""
    assert read("a.xlf", xliff2([], more=more))[0] == [("Hi %s", "Hallo")]


def test_a_document_embedded_in_xliff_has_no_limit():
    embedded = f"<header><internal-file>{'QUJD' * 1_000_000}</internal-file></header><body>"
    assert read("a.sdlxliff", xliff1(PAIRS).replace("<body>", embedded))[0] == PAIRS


def test_po_leaves_out_what_is_not_a_translation():
    more = r"""
#, c-format, fuzzy
#| msgid "Old"
msgid "Close"
msgstr "Alt"

msgid "New"
msgstr ""

#, fuzzy
#~ msgid "Gone"
#~ msgstr "Weg"
msgctxt "menu"
msgid "Gr\303\274n\x21 C:\\new"
msgstr "A\tb"
# The end
"""
    assert read("a.po", po([], more=more)) == (
        [("Grün! C:\\new", "A b")],
        {"fuzzy messages left out": 1, "untranslated messages left out": 1},
    )


@pytest.mark.parametrize(
    ("rule", "pairs"),
    [
        ("nplurals=2; plural=(n != 1);", [("file", "form 0"), ("files", "form 1")]),
        ("nplurals=1; plural=0;", [("file", "form 0")]),
        ("nplurals=4; plural=n<3 ? n : 3;", [("file", "form 1"), ("files", "form 3")]),
        ("nplurals=INTEGER; plural=EXPRESSION;", [("file", "form 0"), ("files", "form 1")]),
    ],
)
def test_po_plurals_follow_the_rule_in_the_header(rule, pairs):
    forms = "".join(f'msgstr[{n}] "form {n}"\n' for n in range(4))
    message = f'msgid "file"\nmsgid_plural "files"\n{forms}'
    assert read("a.po", po([], header=f'"Plural-Forms: {rule}\\n"\n', more=message))[0] == pairs


def test_po_is_read_in_the_encoding_that_it_declares():
    header = '"Content-Type: text/plain; charset=KOI8-R\\n"\n'
    assert read("a.po", po([("Yes", "Да")], "ru", header).encode("koi8-r"))[0] == [("Yes", "Да")]


def test_cells_in_excel_are_read_as_they_are_shown():
    rows = [("en", "de"), (7, 0.1 + 0.2), (datetime.date(2024, 5, 1), True), ("a_x000D_b", "#N/A")]
    assert read("a.xlsx", workbook(A=rows, Notes=[["Checked"]])) == (
        [("7", "0.3"), ("2024-05-01", "TRUE"), ("a b", "")],
        {"rows left out in the sheet 'Notes', which has no header": 1},
    )


def test_parquet_names_its_extra(monkeypatch):
    path = saved("a.parquet", hub_parquet(PAIRS))
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(NmtError, match=r"pip install 'nmt-cli\[parquet\]'"):
        opened(path, langs="en-de")
