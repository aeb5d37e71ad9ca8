"""Tells a file's format by its ending or else by its first bytes."""

import re
from collections.abc import Iterator
from enum import Enum
from itertools import chain
from pathlib import Path

from nmt_cli.errors import NmtError
from nmt_cli.text.decoding import preview
from nmt_cli.text.lines import STDIN, name_of, read_bytes, suffix_of


class Format(Enum):
    TEXT = "plain text"
    TABLE = "a table"
    JSONL = "JSON lines"
    SGML = "WMT's SGML"
    WMT_XML = "WMT's XML"
    TMX = "a TMX memory"
    TBX = "a TBX termbase"
    XLIFF = "an XLIFF file"
    PO = "a PO catalogue"
    CATALOGUE = "a catalogue of Xcode or Qt"
    ZIP = "a zip archive"
    EXCEL = "an Excel workbook"
    PARQUET = "a Parquet file"


TABLE_SUFFIXES = (".tsv", ".tab", ".csv")
SUFFIXES = {
    **dict.fromkeys(TABLE_SUFFIXES, Format.TABLE),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), Format.JSONL),
    **dict.fromkeys((".sgm", ".sgml"), Format.SGML),
    **dict.fromkeys((".xlf", ".xliff", ".sdlxliff", ".mqxliff", ".mxliff"), Format.XLIFF),
    **dict.fromkeys((".xlsx", ".xlsm"), Format.EXCEL),
    ".tmx": Format.TMX,
    ".tbx": Format.TBX,
    ".po": Format.PO,
    ".xcstrings": Format.CATALOGUE,
    ".zip": Format.ZIP,
    ".parquet": Format.PARQUET,
}
_ROOTS = {
    **dict.fromkeys(("mteval", "srcset", "refset", "tstset"), Format.SGML),
    "dataset": Format.WMT_XML,
    "tmx": Format.TMX,
    **dict.fromkeys(("tbx", "martif"), Format.TBX),
    "xliff": Format.XLIFF,
    "ts": Format.CATALOGUE,
}
_MARKUP_SUFFIXES = (".xml", ".html", ".htm", ".xhtml")
_SIGNATURES = {
    rb"PK(\x03\x04|\x05\x06)": Format.ZIP,
    rb"PAR1\x15": Format.PARQUET,
}
_PO_START = r'(#[^\r\n]*+[\r\n]|\s)*+msg(id|ctxt) "(?s:.*?)[\r\n]msgstr'
USE_DOCUMENT = "To translate a document, use: nmt document FILE -o FOLDER"
_UNPACK = "Unpack it first"
_UNREADABLE = {
    rb"\x1f\x8b\x08": "gzip data. End its name in .gz, or unpack it first",
    rb"\xfd7zXZ\0": "xz data. End its name in .xz, or unpack it first",
    rb"BZh\d1AY&SY": "bzip2 data. End its name in .bz2, or unpack it first",
    rb"\x28\xb5\x2f\xfd": f"Zstandard data. {_UNPACK}",
    rb"7z\xbc\xaf\x27\x1c": f"a 7z archive. {_UNPACK}",
    rb"Rar!\x1a\x07": f"a RAR archive. {_UNPACK}",
    rb"(?s).{257}ustar(\0|  \0)": f"a tar archive. {_UNPACK}",
    rb"\xd0\xcf\x11\xe0": "an old or password-protected Office file. Save it as .xlsx or .txt",
    rb"(?s)PK\x03\x04.{26}mimetype": "an OpenDocument or EPUB file. Save it as .xlsx or .txt",
    rb"%PDF-\d": "a PDF document. Save its text as .txt",
    rb"\{\\rtf1": "an RTF document. Save its text as .txt",
    rb"\xde\x12\x04\x95|\x95\x04\x12\xde": "a compiled catalogue. Make a .po of it with msgunfmt",
    rb"SQLite format 3\0": "an SQLite database, as a Trados memory is. Export it as TMX or CSV",
    rb"ARROW1\0|\xff\xff\xff\xff": "an Arrow file. Save it as Parquet",
    rb"version https://git-lfs\S+\s+oid ": "a Git LFS pointer. Fetch its content with git lfs pull",
}


def identify(path: Path) -> tuple[Format, bytes, Iterator[bytes]]:
    """Return the format, the first block and the whole content, as a pipe opens only once."""
    content = read_bytes(path)
    start = next(content, b"")
    return _format_of(path, start), start, chain([start], content) if start else content


def format_on_disk(path: Path) -> Format:
    """Tell the format as far as that is possible without consuming a pipe."""
    if named := SUFFIXES.get(suffix_of(path)):
        return named
    return identify(path)[0] if path != STDIN and path.is_file() else Format.TEXT


def holds_both_sides(path: Path) -> bool:
    """Return whether the file is a corpus by itself. Its reader reports any fault in it."""
    try:
        found = format_on_disk(path)
    except NmtError:
        return False
    if found == Format.WMT_XML:  # Sources and references are also published apart.
        start = preview(identify(path)[1])
        return "<src" in start and "<ref" in start
    return found not in (Format.TEXT, Format.SGML)


def _format_of(path: Path, start: bytes) -> Format:
    for signature, what in _UNREADABLE.items():
        if re.match(signature, start):
            raise NmtError(f"Cannot read {name_of(path)}: it is {what}.")
    named = SUFFIXES.get(suffix_of(path))
    signed = next((kind for sign, kind in _SIGNATURES.items() if re.match(sign, start)), None)
    text = preview(start)
    if re.match(_PO_START, text):
        signed = Format.PO
    if named == Format.EXCEL:  # A workbook has the signature of a zip archive.
        return named
    if found := signed or named:
        return found
    if "<" not in text[:200]:
        return Format.TEXT
    from nmt_cli.corpus.formats.xml_elements import root_tag

    root = root_tag(start)
    if root in _ROOTS:
        return _ROOTS[root]
    declared = re.match(r"(?i)\W*<(\?xml\s|!DOCTYPE\s)", text[:200])
    if root and (declared or suffix_of(path) in _MARKUP_SUFFIXES):
        raise NmtError(
            f"Cannot read {name_of(path)}: it is markup that starts with <{root}>, and not TMX, "
            f"XLIFF or a WMT test set. Save its sentences as .txt, one on each line. {USE_DOCUMENT}"
        )
    return Format.TEXT
