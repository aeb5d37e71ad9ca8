"""Each way to save a corpus, against the pairs that were saved. The sentences are model-written."""

import bz2
import csv
import gzip
import lzma
import os
import random
import threading
import unicodedata
from xml.sax.saxutils import escape

import pytest

from nmt_cli import NmtError
from nmt_cli.corpus.reading.bilingual import read_pairs
from nmt_cli.corpus.reading.monolingual import read_lines
from nmt_cli.text.languages import Languages
from tests.corpus.writers import (
    BROKEN,
    NUMBERED,
    PAIRS,
    SWAPPED,
    document,
    hub_parquet,
    jsonl,
    located,
    opened,
    opus,
    parquet,
    po,
    saved,
    sdlxliff,
    sheet,
    tmx,
    tsv,
    unit,
    wmt_xml,
    workbook,
    xliff1,
    xliff2,
    zipped,
)


def with_tags(text):
    codes = '<bpt i="1">&lt;a title="<sub>Tip</sub>"&gt;</bpt><ph>&lt;img/&gt;</ph>'
    return f'{codes}{escape(text[:1])}<hi>{escape(text[1:])}</hi><ept i="1">&lt;/a&gt;</ept>'


SPELLINGS = {
    "no-header.tsv": tsv(PAIRS),
    "header.tsv": tsv([("en", "de"), *PAIRS]),
    "upper.TSV": tsv([("EN", "DE"), *PAIRS]),
    "regions.tsv": tsv([("de_DE", "en-US"), *SWAPPED]),
    "three-letters.tsv": tsv([("ger", "eng"), *SWAPPED]),
    "scripts.tsv": tsv([("sentence_deu_Latn", "sentence_eng_Latn"), *SWAPPED]),
    "names.tsv": tsv([("Deutsch", "ENGLISH"), *SWAPPED]),
    "roles.tsv": tsv([("Target text", "Source text"), *SWAPPED]),
    "reversed.de-en.tsv": tsv(SWAPPED),
    "title.tsv": "My phrases\n\n" + tsv(PAIRS),
    "joined.tsv": tsv([("en", "de"), *PAIRS[:2], ("en", "de"), *PAIRS[2:]]),
    "numbered.tsv": tsv(NUMBERED),
    "credits.txt": tsv((*pair, "CC-BY 2.0 (France) Attribution: #1") for pair in PAIRS),
    "anki.txt": "#separator:tab\n#html:false\n" + sheet([(*pair, "") for pair in BROKEN], "\t"),
    "quoted.tsv": sheet(BROKEN, "\t"),
    "all-quoted.tsv": sheet(PAIRS, "\t", quoting=csv.QUOTE_ALL),
    "no-header.csv": sheet(PAIRS),
    "windows.csv": "\ufeff" + sheet([("en", "de"), *PAIRS]),
    "semicolons.csv": sheet(PAIRS, ";"),
    "excel.csv": "sep=;\n" + sheet([("en", "de"), *PAIRS], ";"),
    "tabs.csv": tsv(PAIRS),
    "title.csv": sheet([("Phrases, part 1", ""), ("Saved", "May"), (), ("en", "de"), *PAIRS]),
    "title-alone.csv": sheet([("Phrases", ""), ("", ""), *PAIRS]),
    "line-breaks.csv": sheet(BROKEN),
    "empty-rows.csv": sheet([("", ""), *PAIRS[:3], (), ("", " "), *PAIRS[3:], ("", "")]),
    "extra.csv": sheet([("ID", "en", "de", "fr", "source"), *((*r, "Oui", "x") for r in NUMBERED)]),
    "flat.jsonl": jsonl(PAIRS),
    "roles.jsonl": jsonl(SWAPPED, ("tgt", "src")),
    "spelled.jsonl": "\n" + jsonl(NUMBERED, ("id", "ENG", "de-AT"), ensure_ascii=False) + "\n",
    "hub.json": jsonl(SWAPPED, ("de", "en"), lambda sides: {"id": 1, "translation": sides}),
    "plain.tmx": tmx(PAIRS),
    "wide.tmx": tmx(PAIRS, prologue='<?xml version="1.0" encoding="UTF-16"?>').encode("utf-16"),
    "marked.tmx": "\ufeff" + tmx(PAIRS, prologue='<?xml version="1.0" encoding="windows-1252"?>'),
    "marked.po": "\ufeff" + po(PAIRS, header='"Content-Type: text/plain; charset=ISO-8859-1\\n"\n'),
    "unmarked.xml": tmx(PAIRS).encode("utf-16-be"),
    "chinese.tmx": tmx(PAIRS, prologue='<?xml version="1.0" encoding="GB18030"?>').encode(
        "gb18030"
    ),
    "unicode-text.txt": sheet([("en", "de"), *PAIRS], "\t").encode("utf-16"),
    "wide-json.txt": jsonl(PAIRS).encode("utf-16"),
    "wide-po.txt": po(PAIRS).encode("utf-16"),
    "macintosh.csv": sheet([("en", "de"), *PAIRS]).replace("\r\n", "\r") + "\n",
    "macintosh-cells.csv": sheet(
        [("en", "de"), *PAIRS], lineterminator="\r", quoting=csv.QUOTE_ALL
    ).replace(" ", "\n", 1),
    "macintosh.tsv": tsv(PAIRS).replace("\n", "\r"),
    "dtd.xml": tmx(PAIRS, prologue='<!DOCTYPE tmx SYSTEM "tmx14.dtd">'),
    "old.tmx": tmx(PAIRS).replace("xml:lang", "lang"),
    "tags.tmx": tmx(BROKEN, text=with_tags),
    "three.tmx": tmx([("Oui", *pair) for pair in SWAPPED], ("fr", "DE-de", "eng")),
    "mixed.tmx": tmx(PAIRS[:5], ("en-US", "de"), more=unit(SWAPPED[5], ("deu", "EN-GB"))),
    "one.xlf": xliff1(BROKEN),
    "reversed.xliff": xliff1(SWAPPED, ("de", "en")),
    "tags.mqxliff": xliff1(PAIRS, text=with_tags).encode("utf-16"),
    "two.xliff": xliff2(PAIRS),
    "xliff.xml": xliff2(PAIRS),
    "trados.sdlxliff": sdlxliff(PAIRS),
    "de.po": po(BROKEN),
    "windows.po": "\ufeff" + po(PAIRS, "de_DE").replace("\n", "\r\n"),
    "wmt.xml": wmt_xml(PAIRS),
    "de-en.txt.zip": opus(PAIRS),
    "folder.zip": zipped(
        {"a/t.en": tsv(p[:1] for p in PAIRS), "a/t.de": tsv(p[1:] for p in PAIRS)}
    ),
    "hub.parquet": hub_parquet(PAIRS),
    "flat.parquet": parquet({"n": n, "audio": b"\xff", "de": b, "en": a} for n, a, b in NUMBERED),
    "variable.parquet": parquet(
        {"translation": {"language": ["de", "en"], "translation": list(pair)}} for pair in SWAPPED
    ),
    "plain.xlsx": workbook(A=BROKEN),
    "title.xlsx": workbook(
        A=[["Phrases"], [], ["No", "German", "English"], *((1, *p) for p in SWAPPED)]
    ),
    "sheets.xlsx": workbook(
        Notes=[["Saved by", "the office"]],
        Hidden=[("en", "de"), ("No", "Nein")],
        A=[("en", "de"), *PAIRS[:2]],
        B=[("de", "en"), *SWAPPED[2:]],
    ),
    "languages-first.tsv": tsv(("en", "de", *pair) for pair in PAIRS),
    "languages-between.csv": sheet(("deu", de, "eng", en) for en, de in PAIRS),
    "languages-last.tsv": tsv((*row, "English", "German") for row in NUMBERED),
    "languages-literal.tsv": tsv(
        [("en", "de", "source", "target"), *(("en", "de", *p) for p in PAIRS)]
    ),
    "languages-mixed.tsv": tsv(
        [
            ("tgt_lang", "src_lang", "source", "target"),
            *(("de", "en", *pair) for pair in PAIRS[:3]),
            ("fr", "en", "Yes", "Oui"),
            *(("en", "de", *pair) for pair in SWAPPED[3:]),
        ]
    ),
    "languages.jsonl": jsonl(
        [("de", "en", *pair) for pair in SWAPPED], ("src_lang", "tgt_lang", "src", "tgt")
    ),
    "turned.tsv": tsv([("en", "de"), *PAIRS[:2], ("de", "en"), *SWAPPED[2:]]),
    "turned-names.tsv": tsv([("EN", "DE"), *PAIRS[:2], ("Deutsch", "English"), *SWAPPED[2:]]),
    "turned-roles.csv": sheet([("src", "tgt"), *PAIRS[:2], ("Target", "Source"), *SWAPPED[2:]]),
    "turned-late.tsv": tsv([*PAIRS, ("deu", "eng")]),
    "ended.csv": sheet([("en", "de"), *((*pair, "") for pair in PAIRS)]),
    "all-columns.csv": sheet((*pair, *[""] * 16_382) for pair in PAIRS),
    "packed.po.gz": gzip.compress(po(PAIRS).encode()),
    "packed.parquet.gz": gzip.compress(hub_parquet(PAIRS)),
    "packed.tsv.xz": lzma.compress(tsv(PAIRS).encode()),
    "packed.csv.bz2": bz2.compress(sheet(PAIRS).encode()),
    "packed.jsonl.gz": gzip.compress(jsonl(PAIRS).encode()),
    "packed.tmx.gz": gzip.compress(tmx(PAIRS).encode()),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_same_as_the_clean_files(name):
    for column, code in enumerate(("en", "de")):
        saved(f"clean.{code}", "".join(f"{pair[column]}\n" for pair in PAIRS))
    clean = opened("clean.en", "clean.de")
    assert opened(saved(name, SPELLINGS[name]), langs="en-de") == clean == ("en-de", PAIRS)


@pytest.mark.parametrize(
    "name",
    [
        "no-header.tsv",
        "windows.csv",
        "hub.json",
        "wide.tmx",
        "one.xlf",
        "de.po",
        "wmt.xml",
        "de-en.txt.zip",
        "hub.parquet",
        "plain.xlsx",
    ],
)
def test_a_pipe_is_known_by_its_content(name):
    os.mkfifo("pipe")
    threading.Thread(target=saved, args=("pipe", SPELLINGS[name]), daemon=True).start()
    assert opened("pipe", langs="en-de")[1] == PAIRS


@pytest.mark.parametrize(
    ("name", "content", "options", "expected"),
    [
        ("a.tsv", tsv(PAIRS), {}, ("src-tgt", PAIRS)),
        ("a.pt-BR.tsv", tsv(PAIRS), {}, ("src-tgt", PAIRS)),
        ("a.eng-deu.tsv", tsv(PAIRS), {}, ("en-de", PAIRS)),
        ("a.en-de.tsv", tsv(PAIRS), {"columns": ("2", "1")}, ("de-en", SWAPPED)),
        ("a.tsv", tsv([("German", "EN-us"), *SWAPPED]), {}, ("de-en", SWAPPED)),
        ("a.en-de.tsv", tsv([("de", "en"), *SWAPPED]), {}, ("en-de", PAIRS)),
        ("a.tsv", tsv([("src", "tgt"), *PAIRS]), {}, ("src-tgt", PAIRS)),
        ("a.tsv", tsv([("A", "B"), *PAIRS]), {"columns": ("b", "a")}, ("src-tgt", SWAPPED)),
        ("a.tsv", tsv([("n", "en", "de"), *NUMBERED]), {"columns": ("3", "2")}, ("de-en", SWAPPED)),
        ("a.tsv", tsv([("ID", "en", "ind"), *NUMBERED]), {"langs": "id-en"}, ("id-en", SWAPPED)),
        ("a.tsv", tsv([("gsw", "en"), *SWAPPED]), {"langs": "en-gsw"}, ("en-gsw", PAIRS)),
        ("a.jsonl", jsonl(PAIRS, "qa"), {"columns": ("q", "a")}, ("src-tgt", PAIRS)),
        ("a.tmx", tmx(PAIRS, ("EN-US", "de-DE"), source="de-DE"), {}, ("de-en", SWAPPED)),
        ("a.tmx", tmx(PAIRS, ("pt-BR", "pt-PT"), source="pt-BR"), {}, ("pt-BR,pt-PT", PAIRS)),
        ("a.tmx", tmx(PAIRS).replace("<tu>", '<tu srclang="de">'), {}, ("de-en", SWAPPED)),
        (
            "a.tmx",
            tmx(PAIRS, source="*all*").replace("<tu>", '<tu srclang="EN">'),
            {},
            ("en-de", PAIRS),
        ),
        ("a.tmx", tmx(PAIRS).replace("<tu>", '<tu srclang="de">', 1), {}, ("en-de", PAIRS)),
        ("a.xlf", xliff1(PAIRS), {}, ("en-de", PAIRS)),
        (
            "a.xlf",
            xliff1(PAIRS, ("pt-BR", "pt-PT")),
            {"langs": "pt-PT,pt-BR"},
            ("pt-PT,pt-BR", SWAPPED),
        ),
        ("a.xlf", xliff1(PAIRS, ("en", "")), {"langs": "de-en"}, ("de-en", SWAPPED)),
        ("a.po", po(PAIRS, "sr@latin"), {}, ("en-sr", PAIRS)),
        ("pt_BR.po", po(PAIRS, ""), {}, ("en-pt", PAIRS)),
        ("a.po", po(PAIRS), {"langs": "de-en"}, ("de-en", SWAPPED)),
        ("a.po", po(PAIRS, header='"X-Source-Language: fr\\n"'), {}, ("fr-de", PAIRS)),
        ("a.zip", opus(PAIRS), {}, ("de-en", SWAPPED)),
        ("a.xml", wmt_xml(PAIRS), {}, ("en-de", PAIRS)),
        ("a.tsv", tsv(("en", "de", *pair) for pair in PAIRS), {}, ("en-de", PAIRS)),
        ("a.tsv", tsv([("es", "bzd", *PAIRS[0])]), {}, ("es-bzd", PAIRS[:1])),
        (
            "a.tsv",
            tsv(("en", "de", *p) for p in PAIRS),
            {"columns": ("4", "3")},
            ("de-en", SWAPPED),
        ),
        ("a.bzd-es.tsv", tsv(PAIRS), {"langs": "es-bzd"}, ("es-bzd", SWAPPED)),
        ("a.de-dev.tsv", tsv(PAIRS), {}, ("src-tgt", PAIRS)),
        ("a.tmx", tmx(PAIRS), {"default_languages": Languages("de", "en")}, ("de-en", SWAPPED)),
    ],
)
def test_the_direction(name, content, options, expected):
    assert opened(saved(name, content), **options) == expected


@pytest.mark.parametrize(
    "pair", [("No.", "Ne."), ("German", "Deutsch"), ("Yes", "Ja"), ('"Stop."', '"Halt."')]
)
def test_a_first_pair_is_no_header_and_keeps_its_quotes(pair):
    assert opened(saved("a.tsv", tsv([pair, *PAIRS])))[1] == [pair, *PAIRS]


@pytest.mark.parametrize(
    "pairs",
    [
        [('"One', "Eins"), ("Two", "Zwei"), ('Three"', "Drei"), ('"Four', 'Vier"')],
        [("One", '"Eins'), ('Two"', "Zwei")],
        [('"Go," I said.', '"Geh", sagte ich.')] * 3,
        [('"One', 'Eins"')] * 3,
    ],
)
def test_stray_quotes_are_text(pairs):
    assert opened(saved("a.tsv", tsv(pairs)))[1] == pairs


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", "en\tde\nYes\tJa\nAlone\n"),
        ("a.jsonl", '\n{"en": "Yes", "de": "Ja"}\n{"en": "Alone", "de": null}\n'),
        ("a.tmx", tmx([("Yes", "Ja")], more=unit(["Alone"], ["en"]))),
    ],
)
def test_a_missing_side_is_empty_and_has_its_line(name, content):
    ((corpus, *_),) = located(saved(name, content), langs="en-de").train
    assert list(read_pairs(corpus)) == [(2, "Yes", "Ja"), (3, "Alone", "")]


TWICE = [(*pair, pair[0]) for pair in PAIRS]
BOMB = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
EN_DE = {"langs": "en-de"}


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.tsv", tsv(TWICE), {}, "3 columns.*--columns 1,2"),
        ("a.tsv", tsv([("en", "de", "fr"), *TWICE]), {}, "which way.*--langs en-de"),
        ("a.tsv", tsv([("en-US", "de", "en-GB"), *TWICE]), EN_DE, "more than once.*--columns"),
        ("a.tsv", tsv([("en", "fr"), *PAIRS]), EN_DE, "it has 'en', 'fr'.*--langs"),
        ("a.tsv", tsv([("en", "de"), *PAIRS]), {"columns": ("2", "1"), **EN_DE}, "wrong way"),
        ("a.tsv", tsv(PAIRS), {"columns": ("1", "3")}, "No file has the columns 1 and 3"),
        ("a.tsv", "en\tde\n", {}, "no pairs below"),
        ("a.tsv", tsv(PAIRS).encode("utf-16-le"), {}, "line 1: .*--encoding"),
        ("a.txt", "Well, no.\nYes, please.\n", {}, "only one file"),
        ("a.csv", "en,de\nYes,Ja\nWell, no,Nein\n", {}, "line 3: 3 cells.*quotation marks"),
        ("a.csv", 'en,de\nYes,Ja\n"Open,Auf\nNo,Nein\n', {}, "line 3: .*quotation mark"),
        ("a.csv", 'Yes,Ja\n"Open,Auf\nNo,Nein\n', {}, "line 2: .*quotation mark"),
        ("a.csv", "en,de\nYes, please.,\n", {}, "line 2: 3 cells.*quotation marks"),
        ("a.csv", "en;de;\nA;B;\nYes; please.;;\nC;D;\n", {}, "line 3: 4 cells"),
        ("a.csv", "Yes,Ja\nYes, please.,\nNo,Nein\n", {}, "line 2: 3 cells"),
        ("a.tsv", tsv([("en", "de"), *PAIRS, ("en", "fr")]), {}, "line 8: a header for other"),
        ("a.tsv", tsv([("en", "de", "A", "B"), ("en", "fr", "A", "C")]), {}, "which way"),
        ("a.xlf", xliff1(PAIRS, ("en", "fr")), EN_DE, "no pairs of en and de: it has 'en-fr'"),
        ("a.xlf", xliff1([("Yes", "")]), {}, "no pair.*untranslated segments left out: 1"),
        ("a.xlf", xliff1(PAIRS)[:-30], {}, "line 7: this is not well-formed"),
        ("a.xlf", xliff1([("<g>" * 200, "")], text=str), {}, "line 2: .*nested"),
        ("a.po", po(PAIRS, "en"), EN_DE, "no pairs of en and de"),
        ("a.po", 'msgid "Yes"\nmsgstr "Ja\n', {}, "line 2: this is not PO syntax"),
        ("a.po", 'msgid "Yes"\nmsgid "No"\nmsgstr "Nein"', {}, "line 2: msgid is out of place"),
        ("a.po", 'msgid "Yes"\nmsgstr "Ja"\n\nmsgid "No"', {}, "line 4: .*no msgstr"),
        ("a.po", po(PAIRS).encode("cp1252"), {}, "line 23: .*--encoding"),
        ("a.po", 'msgid ""\n' + f'"{"a" * 1000}"\n' * 1001, {}, "1,000,000 bytes"),
        ("a.zip", zipped({"word/document.xml": "x"}), {}, "zip archive with 'document.xml'"),
        ("a.zip", opus(PAIRS)[:-30], {}, "damaged"),
        ("a.zip", zipped({"t.en": "a\nb", "t.de": "a"}), EN_DE, "t.en in a.zip has 2 lines"),
        ("a.zip", zipped({"t.en": "a", "t.de": "a"}), {}, "which way"),
        ("a.parquet", hub_parquet(PAIRS), {}, "which way.*--langs de-en"),
        ("a.parquet", hub_parquet(PAIRS)[:-30], {}, "Cannot read a.parquet as Parquet"),
        ("a.parquet", "version https://git-lfs.github.com/spec/v1\noid sha256:0", {}, "git lfs"),
        ("a.xlsx", tsv(PAIRS), {}, "as an Excel workbook"),
        ("a.xlsx", workbook(A=[["Yes"], ["No"]]), {}, "no sheet with two columns"),
        ("a.xls", b"\xd0\xcf\x11\xe0\xa1", {}, "old or password-protected"),
        ("a.tsv", gzip.compress(b"a"), {}, "gzip data. End its name in .gz"),
        ("a.tar.gz", gzip.compress(b"a" * 257 + b"ustar\0"), {}, "a tar archive"),
        ("a.xml", "<resources>\n<string>\tYes</string></resources>", {}, "markup.*<resources>"),
        ("a.jsonl", jsonl(PAIRS), {}, "which way.*--langs en-de"),
        ("a.jsonl", jsonl(PAIRS, "qa"), EN_DE, "keys 'q', 'a'.*--columns"),
        ("a.jsonl", jsonl(PAIRS) + '{"en": "Cut', EN_DE, "line 7: this is not a JSON object"),
        ("a.jsonl", jsonl([(["Yes"], "Ja")]), EN_DE, "line 1: 'en' is not a string"),
        ("a.jsonl", jsonl([("\ud83e", "Ja")]), EN_DE, "line 1: .*half a character"),
        ("a.json", "[" * 100_000, EN_DE, "line 1: this is not a JSON object"),
        ("a.tmx", tmx(PAIRS, source="*all*"), {}, "which way.*--langs en-de"),
        ("a.tmx", tmx(TWICE, ("en", "de", "fr")), {}, "which way.*--langs en-de"),
        ("a.tmx", tmx(PAIRS, ("en", "pt-PT")), {"langs": "en,pt-BR"}, "it has 'en', 'pt-PT'"),
        ("a.tmx", tmx(PAIRS)[:-30], {}, "line 7: this is not well-formed"),
        ("a.tmx", tmx([("a" * 1_000_001, "b")]), {}, "line 2: .*1,000,000 bytes"),
        ("a.tmx", "<tmx><tu><tuv><seg>" + "a" * 4_000_000, {}, "1,000,000 bytes"),
        ("a.tmx", b"<tmx>\n<tu>Caf\xe9</tu></tmx>", {}, "line 2: .*--encoding"),
        ("a.tmx", tmx(PAIRS, prologue=f'<!DOCTYPE tmx [<!ENTITY e0 "x">{BOMB}]>'), {}, "&e0; is"),
    ],
)
def test_what_is_ambiguous_or_broken_is_named(name, content, options, message):
    with pytest.raises(NmtError, match=message):
        opened(saved(name, content), **options)


@pytest.mark.parametrize("doctype", ['[<!ENTITY x SYSTEM "other.txt">]', 'SYSTEM "other.dtd"'])
def test_no_outside_entity_is_expanded(doctype):
    saved("other.txt", "Outside")
    saved("other.dtd", '<!ENTITY x "Outside">')
    memory = tmx([("&x;", "Ja")], text=str, prologue=f"<!DOCTYPE tmx {doctype}>")
    with pytest.raises(NmtError, match="&x; is not expanded"):
        opened(saved("a.tmx", memory))


def test_xml_that_declares_no_encoding_is_read_in_the_named_one():
    memory = tmx([("Café", "Küche")], prologue="").encode("cp850")
    assert opened(saved("a.tmx", memory), encoding="cp850")[1] == [("Café", "Küche")]


def test_a_memory_is_read_as_it_arrives():
    """The pairs before a cut come out first, so the file was not loaded whole."""
    ((corpus, *_),) = located(saved("a.tmx", tmx(PAIRS * 900)[:-30])).train
    pairs = read_pairs(corpus)
    assert next(pairs)[1:] == PAIRS[0]
    with pytest.raises(NmtError, match="not well-formed"):
        list(pairs)


def test_two_files_are_still_two_sides():
    for name in ("a.txt", "b.txt"):
        saved(name, "One\ttwo\n")
    for name in ("a.en.csv", "a.de.csv"):
        saved(name, "Well, no.\n")
    for name in ("a.csv", "b.csv"):
        saved(name, "One\n")
    assert opened("a.txt", "b.txt")[1] == [("One two", "One two")]
    assert opened("a.en.csv", "a.de.csv")[1] == [("Well, no.", "Well, no.")]
    assert opened("a.csv", "b.csv")[1] == [("One", "One")]


def test_sgml_pairs_documents_by_name():
    sources, targets = zip(*PAIRS, strict=True)
    saved("src.eng.sgm", f"<srcset>\n{document(sources[:2])}{document(sources[2:], 'b')}</srcset>")
    shuffled = document(map(escape, targets[2:]), "b") + document(targets[:2])
    saved("ref.deu.sgm.gz", gzip.compress(shuffled.replace("seg", "SEG").encode()))
    saved("ref.de", "\n".join(targets))
    assert opened("src.eng.sgm", "ref.deu.sgm.gz") == ("en-de", PAIRS)
    assert opened("src.eng.sgm", "ref.de") == ("en-de", PAIRS)
    saved("short.de.sgm", document(targets[:1]) + document(targets[1:], "b"))
    with pytest.raises(NmtError, match=r"2 segments in document a, but short\.de\.sgm has 1"):
        opened("src.eng.sgm", "short.de.sgm")


def test_sgml_unescapes_whole_entities_only():
    lines = ["R&D &amp; a?b&copy=1 &#228;&nope;", "", "two\nlines"]
    expected = ["R&D & a?b&copy=1 ä&nope;", "", "two lines"]
    assert list(read_lines(saved("a.sgm", document(lines)))) == expected


def test_sgml_with_several_references():
    documents = (document([name + system], name, system) for name in "ab" for system in "12")
    path = saved("a.sgm", "".join(documents))
    with pytest.raises(NmtError, match="line 8: a second translation"):
        list(read_lines(path))


@pytest.mark.parametrize("rest", ["", '<seg id="2">Two</seg>\n'])
def test_an_unclosed_segment_is_named(rest):
    with pytest.raises(NmtError, match=r"line 2: .*</seg>"):
        list(read_lines(saved("a.sgm", f'<doc>\n<seg id="1">One\n{rest}')))


PIECES = [
    *'""\',;|\t\n\r  \\&<>#{}\xa0\u2028',
    "Wort",
    "e\u0301",
    "天气",
    "שלום",
    "🦊",
    "]]>",
    "&lt;",
]
HEADER = ("en", "de")
WRITERS = {
    "commas.csv": lambda pairs: sheet([HEADER, *pairs]),
    "semicolons.csv": lambda pairs: sheet([HEADER, *pairs], ";"),
    "quoted.csv": lambda pairs: sheet(pairs, quoting=csv.QUOTE_ALL),
    "plain.tsv": lambda pairs: tsv([map(tidy, pair) for pair in pairs]),
    "quoted.tsv": lambda pairs: sheet([HEADER, *pairs], "\t", quoting=csv.QUOTE_ALL),
    "minimal.tsv": lambda pairs: sheet(
        [[side.replace("\t", " ").replace("\r", "\n") for side in pair] for pair in pairs], "\t"
    ),
    "flat.jsonl": lambda pairs: jsonl(pairs, ensure_ascii=False),
    "hub.jsonl": lambda pairs: jsonl(pairs, wrap=lambda sides: {"translation": sides}),
    "memory.tmx": tmx,
    "wide.tmx": lambda pairs: tmx(pairs).encode("utf-16"),
}


def tidy(text):
    return " ".join(unicodedata.normalize("NFC", text).split())


def random_pairs(seed):
    rng = random.Random(seed)

    def sentence():  # It ends in a letter: a plain TSV cell in quotes could be a quoted one.
        return "".join(rng.choices(PIECES, k=rng.randrange(12))) + "x"

    return [(sentence(), sentence()) for _ in range(rng.choice([3, 30, 300]))]


@pytest.mark.parametrize("name", WRITERS)
def test_random_pairs_come_back(name):
    for seed in range(15):
        pairs = random_pairs(seed)
        found = opened(saved(name, WRITERS[name](pairs)), langs="en-de")[1]
        assert found == [tuple(map(tidy, pair)) for pair in pairs], seed


def test_random_pairs_come_back_from_sgml():
    for seed in range(15):
        pairs = random_pairs(seed)
        for name, side in zip(("a.sgm", "b.sgm"), zip(*pairs, strict=True), strict=True):
            saved(name, document(map(escape, side)))
        assert opened("a.sgm", "b.sgm")[1] == [tuple(map(tidy, pair)) for pair in pairs], seed


def test_a_column_past_the_header():
    path = saved("a.csv", "en,de\nYes,Ja,Oui\n")
    assert opened(path, columns=("1", "3"))[1] == [("Yes", "Oui")]


@pytest.mark.parametrize(
    "rows",
    [
        [('"One', "Eins"), ("Alone",), ('Three"', "Drei")],
        [("One", '"Eins'), ("Alone",), ('Three"', "Drei")],
        [("One", '"Eins'), ("Two", "Zwei"), ('Alone"',)],
    ],
)
def test_stray_quotes_around_a_line_with_one_side(rows):
    assert opened(saved("a.tsv", tsv(rows)))[1] == [(*row, "")[:2] for row in rows]


@pytest.mark.parametrize("ending", ["csv", "CSV", "csv.gz"])
def test_two_columns_from_a_spreadsheet(ending):
    pairs = [("Well, no.", "Nein"), ("Two\nlines", 'Ein "Wort"'), ("", "Leer"), ("Yes", "Ja")]
    pack = gzip.compress if ending.endswith("gz") else bytes
    for code, side in zip(("en", "de"), zip(*pairs, strict=True), strict=True):
        saved(f"a.{code}.{ending}", pack(sheet(zip(side)).encode()))
        saved(f"b.{code}.{ending}", pack(b"Well, no.\n"))
    expected = [tuple(map(tidy, pair)) for pair in pairs]
    assert opened(f"a.en.{ending}", f"a.de.{ending}") == ("en-de", expected)
    assert opened(f"b.en.{ending}", f"b.de.{ending}") == ("en-de", [("Well, no.",) * 2])


@pytest.mark.parametrize(
    ("place", "options"), [(0, EN_DE), (2, EN_DE), (2, {}), (1, {"columns": ("1", "2")})]
)
def test_words_that_are_codes_are_a_pair(place, options):
    words = [("I", "ich"), ("you", "du"), ("we", "wir")]
    words.insert(place, ("it", "es"))
    assert opened(saved("a.tsv", tsv(words)), **options)[1] == words


def test_a_header_below_a_dated_title():
    path = saved("a.tsv", tsv([("Exported on", "1 May"), ("it", "es"), ("io", "yo")]))
    assert opened(path) == ("it-es", [("io", "yo")])


@pytest.mark.parametrize(
    ("name", "languages"),
    [("en_to_de", "en-de"), ("EN-to-DE", "en-de"), ("news_to_de", "src-tgt"), ("a.to-en", "to-en")],
)
def test_to_between_two_words_is_not_tongan(name, languages):
    assert opened(saved(f"{name}.tsv", tsv(PAIRS)))[0] == languages


@pytest.mark.parametrize("middle", ["en-de", "v2"])
def test_held_out_sets_named_like_the_training_file(middle):
    for name in (f"train.{middle}", f"valid.{middle}", f"test.{middle}", "test.en-fr", "test.a"):
        saved(f"{name}.tsv", tsv(PAIRS))
    found = located()
    assert found.valid[0].corpus.path.name == f"valid.{middle}.tsv"
    assert found.test[0].corpus.path.name == f"test.{middle}.tsv"


def test_one_file_is_not_both_sides_in_silence():
    for name in ("train.es-bzd.es", "train.es-bzd.bzd"):
        saved(name, "One\n")
    with pytest.raises(NmtError, match=r"es-bzd\.es would be both the source and the target"):
        located("train.es-bzd", langs="es-bzd,es-cni")
    assert "are one file" in located("train.es-bzd.es", "train.es-bzd.es").warnings[0]


@pytest.mark.parametrize("name", ["de.po", "one.xlf", "wmt.xml", "plain.xlsx"])
def test_two_bilingual_files_are_two_corpora(name):
    assert opened(saved(name, SPELLINGS[name]), saved(f"b.{name}", SPELLINGS[name]))[1] == PAIRS * 2
