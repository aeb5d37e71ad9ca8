"""Sample pairs, and ways to save them. The sentences are model-written."""

import csv
import io
import json
import re
import zipfile
from pathlib import Path
from xml.sax.saxutils import escape

from nmt_cli.corpus.locate import locate
from nmt_cli.corpus.reading.base import ReadOptions
from nmt_cli.corpus.reading.bilingual import read_pairs
from nmt_cli.text.languages import Languages

PAIRS = [
    ("Hi.", "Hallo!"),
    ('"Look," she said.', '"Schau", sagte sie.'),
    ("Salt, oil; and <b> & more", "Salz, Öl; und <b> & mehr"),
    ('"An open quote', "„Ein offenes Zitat"),
    ("It ends here.", 'Es endet hier."'),
    ("=1+1 [/red] </s>", "NA"),
]
SWAPPED = [pair[::-1] for pair in PAIRS]
BROKEN = [tuple(side.replace(" ", "\n", 1) for side in pair) for pair in PAIRS]
NUMBERED = [(n, *pair) for n, pair in enumerate(PAIRS)]


def tsv(rows):
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


def sheet(rows, delimiter=",", **options):
    csv.writer(text := io.StringIO(), delimiter=delimiter, **options).writerows(rows)
    return text.getvalue()


def jsonl(pairs, keys=("en", "de"), wrap=lambda sides: sides, **options):
    records = (wrap(dict(zip(keys, pair, strict=True))) for pair in pairs)
    return "".join(json.dumps(record, **options) + "\n" for record in records)


def unit(sides, codes=("en", "de"), text=escape):
    both = zip(codes, sides, strict=True)
    variants = (f'<tuv xml:lang="{code}"><seg>{text(side)}</seg></tuv>' for code, side in both)
    return f"<tu><note>No text</note>{''.join(variants)}</tu>\n"


def tmx(pairs, codes=("en", "de"), text=escape, source="en", prologue="", more=""):
    units = "".join(unit(pair, codes, text) for pair in pairs)
    return f'{prologue}<tmx><header srclang="{source}"/><body>\n{units}{more}</body></tmx>\n'


def document(lines, name="a", system="ref"):
    segments = "".join(f'<seg id="{n}">{line}</seg>\n' for n, line in enumerate(lines, 1))
    return f'<doc sysid="{system}" docid="{name}">\n<p>\n{segments}</p>\n</doc>\n'


def xliff1(pairs, codes=("en-US", "de-DE"), text=escape, more=""):
    units = "".join(
        f'<trans-unit id="{n}"><source>{text(source)}</source><target>{text(target)}</target>'
        "<note>No text</note><alt-trans><target>Nein</target></alt-trans></trans-unit>\n"
        for n, (source, target) in enumerate(pairs)
    )
    return (
        '<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">'
        f'<file source-language="{codes[0]}" target-language="{codes[1]}"><body>\n'
        f"{units}{more}</body></file></xliff>\n"
    )


def xliff2(pairs, text=escape, more=""):
    segments = "<ignorable><source> </source></ignorable>".join(
        f"<segment><source>{text(source)}</source><target>{text(target)}</target></segment>\n"
        for source, target in pairs
    )
    return (
        '<xliff version="2.0" xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en" '
        f'trgLang="de"><file id="f">\n<unit id="u">{segments}</unit>{more}</file></xliff>\n'
    )


def sdlxliff(pairs):
    """One paragraph, as Trados divides it."""
    sources, targets = (
        [f'<mrk mtype="seg" mid="{n}">{escape(text)}</mrk>' for n, text in enumerate(side)]
        for side in zip(*pairs, strict=True)
    )
    paragraph = (
        '<group><trans-unit id="x" translate="no"><source><x id="1"/></source></trans-unit>'
        f'<trans-unit id="p"><source>All of it</source><seg-source>{" ".join(sources)}</seg-source>'
        f'<target><g id="2">{" ".join(reversed(targets))}</g></target>'
        '<sdl:seg-defs><sdl:seg id="1" conf="Translated"/></sdl:seg-defs></trans-unit></group>'
    )
    return "\ufeff" + xliff1([], more=paragraph)


def po(pairs, language="de", header="", more=""):
    def quoted(text):  # JSON's escapes are C's.
        return json.dumps(text, ensure_ascii=False)

    messages = (
        f'#: a.c:1\nmsgid {quoted(source)}\nmsgstr ""\n'
        f"{quoted(target[:2])}\n{quoted(target[2:])}\n\n"
        for source, target in pairs
    )
    top = f'# Title\n#, fuzzy\nmsgid ""\nmsgstr ""\n"Language: {language}\\n"\n{header}\n'
    return top + "".join(messages) + more


def wmt_xml(pairs):
    source, target = (
        "".join(f'<seg id="{n}">{escape(text)}</seg>\n' for n, text in enumerate(side, 1))
        for side in zip(*pairs, strict=True)
    )
    return (
        f'<?xml version="1.0"?>\n<dataset id="t"><doc id="a"><src lang="en"><p>{source}</p></src>'
        f'<ref lang="de" translator="A"><p>{target}</p></ref></doc></dataset>\n'
    )


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return data.getvalue()


def opus(pairs, name="Books.de-en"):
    sources, targets = (tsv(zip(side)) for side in zip(*pairs, strict=True))
    others = dict.fromkeys(["README", f"{name}.ids", f"{name}.xml", f"__MACOSX/._{name}.de"], "x")
    return zipped({f"{name}.en": sources, f"{name}.de": targets, **others})


def parquet(records):
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(list(records)), data := io.BytesIO())
    return data.getvalue()


def hub_parquet(pairs):
    return parquet({"id": "1", "translation": {"de": de, "en": en}} for en, de in pairs)


def workbook(**sheets):
    import openpyxl

    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        page = book.create_sheet(title)
        page.sheet_state = "hidden" if title == "Hidden" else "visible"
        for row in rows:
            page.append(row)
        for cell in (cell for row in page for cell in row if cell.data_type == "f"):
            cell.data_type = "s"  # As if typed after an apostrophe.
    book.save(data := io.BytesIO())
    with zipfile.ZipFile(data) as archive:  # Without the clock, the seeded fuzzing is repeatable.
        members = {name: archive.read(name) for name in archive.namelist()}
    timeless = re.sub(rb"[\d-]{10}T[\d:]{8}", b"2000-01-01T00:00:00", members["docProps/core.xml"])
    return zipped(members | {"docProps/core.xml": timeless})


def saved(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(name)


def located(*names, langs=None, **options):
    options = ReadOptions(langs and Languages.parse(langs), **options)
    return locate(list(map(str, names)), [], [], options)


def opened(*names, **options):
    corpora = located(*names, **options)
    pairs = [pair[1:] for each in corpora.train for pair in read_pairs(each.corpus)]
    return str(corpora.train[0].languages), pairs
