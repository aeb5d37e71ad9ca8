import re

import pytest
from lxml import etree
from translate.storage import xliff, xliff2

from nmt_cli import NmtError
from tests.documents.helpers import saying, shout, translated

FLAGS = {"Water": ["number"]}


def test_another_reader_finds_the_targets_and_their_states():
    file = xliff.xlifffile.parsestring(translated("app.xlf").encode())
    assert file.gettargetlanguage() == "de"
    assert [(unit.target, unit.isreview()) for unit in file.units] == [
        ("PRESS THE RED BUTTON & WAIT FOR .", True),
        ("READ <i>THE MANUAL</i> FIRST.", True),
        ("THE DOG RUNS. THE CAT SLEEPS.", True),
        ("Moin", False),
        (None, False),
        (None, False),
    ]


def test_targets_have_the_codes_of_their_sources():
    result = translated("app.xlf")
    assert '<g id="1" ctype="bold">RED BUTTON</g> &amp; WAIT FOR <x id="2" equiv-text=' in result
    assert '<mrk mtype="seg" mid="1">THE DOG RUNS.</mrk> <mrk mtype="seg" mid="2">THE' in result
    result = translated("app2.xliff")
    assert '<target>WE FOUND <ph id="1" dataRef="d"/> PICTURES IN <pc id="2">YOUR ALBUM' in result
    assert '<sc id="3"/>THE MANUAL<ec startRef="3"/> OF <mrk id="4" translate="no">Happy' in result


def test_version_2_has_its_states_and_text_stays_text():
    root = etree.fromstring(translated("app2.xliff", None, saying("<b> ]]> &x;")).encode())
    segments = root.findall(".//{*}segment")
    assert root.get("trgLang") == "de"
    assert [each.get("state") for each in segments] == ["translated", "translated", "final", None]
    targets = [each.findtext("{*}target") for each in segments]
    assert targets == ["<b> ]]> &x; We found ", "<b> ]]> &x; Read ", "Moin", None]


def test_another_reader_takes_version_2():
    units = xliff2.Xliff2File.parsestring(translated("app2.xliff").encode()).units
    assert units[0].target.startswith("WE FOUND")


def test_a_reason_is_a_note_with_the_prefix_of_its_unit():
    file = (
        '<x:xliff xmlns:x="urn:x" trgLang="de"><x:file target-language="de">{}</x:file></x:xliff>'
    )
    source, reason = "<x:source>Water</x:source>", "A number has changed (number)."
    result = translated("a.xlf", file.format(f"<x:trans-unit>{source}</x:trans-unit>"), flags=FLAGS)
    assert f'>WATER</x:target><x:note from="nmt">{reason}</x:note></x:trans-unit>' in result
    for notes in ("", "<x:notes><x:note>Hers</x:note></x:notes>"):
        unit = f"<x:unit>{notes}<x:segment>{source}</x:segment></x:unit>"
        root = etree.fromstring(translated("a.xlf", file.format(unit), flags=FLAGS))
        assert [child.tag for child in root[0][0]] == ["{urn:x}notes", "{urn:x}segment"]
        assert [note.text for note in root[0][0][0]] == ["Hers"] * bool(notes) + [reason, "model"]


def test_only_the_empty_sentences_of_a_target_are_filled():
    marks = '<mrk mtype="seg" mid="1">{}</mrk><mrk mtype="seg" mid="2">{}</mrk>'.format
    sides = f"<source>A é</source><seg-source>{marks('A', 'é')}</seg-source>"
    unit = f"<xliff><trans-unit>{sides}<target>{marks('Ä', '')}</target></trans-unit></xliff>"
    assert f'review-translation">{marks("Ä", "É")}</target>' in translated("a.xlf", unit)


def test_a_file_for_another_language_is_refused():
    with pytest.raises(NmtError, match="line 3: its source-language is en, but the model"):
        translated("app.xlf", langs="fr-de")


def target(source, table=shout):
    unit = f"<trans-unit><source>{source}</source></trans-unit>"
    return re.search("<target.*?>(.*)</target>", translated("a.xlf", unit, table))[1]


@pytest.mark.parametrize(
    "source",
    [
        '{VAR_PLURAL, plural, =1 {TEXT &amp; TEXT} other {<x id="INTERPOLATION"/> TEXT}}',
        'TEXT <g id="1">{a, select, b {&lt;b&gt;TEXT&lt;/b&gt;} other {TEXT {c}}}</g> TEXT',
        "TEXT %#@files@",
    ],
)
def test_a_plural_keeps_its_structure_and_its_codes(source):
    assert target(source.replace("TEXT", "text")) == source


def test_text_between_markers_stays():
    start, end = '<sm id="m" translate="no"/>', '<em startRef="m"/>'
    sources = [
        f"TEXT {start}Tom &amp; <pc id='1'>Jerry</pc>{end} TEXT",
        f"TEXT <pc id='2'>TEXT {start}kept</pc> kept",
        f"kept <pc id='3'>kept{end} TEXT</pc> <sm id='c' type='comment'/>TEXT<em startRef='c'/>",
    ]
    segments = (f"<segment><source>{s.replace('TEXT', 'text')}</source></segment>" for s in sources)
    result = translated("a.xlf", f"<xliff><unit>{''.join(segments)}</unit></xliff>")
    assert re.findall("<target>(.*?)</target>", result) == sources


def test_angulars_halves_of_a_tag_are_a_pair():
    pair = '<x id="START_LINK_1"/>{}<x id="CLOSE_LINK"/>'.format
    table = {'Read <g id="1">this</g>': '<g id="1">Das</g> lesen'}
    assert target(f"Read {pair('this')}", table) == f"{pair('Das')} lesen"
