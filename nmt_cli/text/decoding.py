"""Turns the bytes of a user's file into text. Every reader follows `choose_encoding`."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain

import webencodings

from nmt_cli.errors import NmtError, option

_XML_DECLARATION = rb"\A<\?xml[^>]*?encoding=[\"']([\w.:-]+)"
_XML_IN_UTF16 = {b"<\0": "utf-16-le", b"\0<": "utf-16-be"}  # XML 1.0, appendix F.
# webencodings knows no UTF-32, and would take the first of these for the mark of UTF-16.
_UTF32_MARKS = {codecs.BOM_UTF32_LE: "utf-32-le", codecs.BOM_UTF32_BE: "utf-32-be"}


def choose_encoding(content: bytes, named: str, declared: str | None = None) -> str:
    """A byte-order mark wins, then what the file has `declared`, then what the user `named`."""
    if content[:4] in _UTF32_MARKS:
        return _UTF32_MARKS[content[:4]]
    codec = codecs.lookup(declared or named)
    _, chosen = webencodings.decode(content[:3], webencodings.Encoding(codec.name, codec), "ignore")
    return str(chosen.codec_info.name)


def decode(content: Iterator[bytes], name: str, encoding: str) -> Iterator[str]:
    """Yield the text of the file `name` as it arrives, up to the first byte that does not fit.

    A byte-order mark stays in the text, as U+FEFF.
    """
    start = next(content, b"")
    encoding = choose_encoding(start, encoding)
    line_feeds = returns = 0
    try:
        for text in codecs.iterdecode(chain([start], content), encoding):
            yield text
            line_feeds += text.count("\n")
            returns += text.count("\r")
    except UnicodeError as error:
        text = ""
        if isinstance(error, UnicodeDecodeError):
            yield (text := error.object[: error.start].decode(encoding, "replace"))
        line_ends = line_feeds + text.count("\n") or returns + text.count("\r")
        raise NmtError(f"{name}, line {line_ends + 1}: {wrong_encoding(encoding)}") from error


def wrong_encoding(encoding: str) -> str:
    return (
        f"this is not {encoding.upper()} text. Save the file as UTF-8, or name its encoding, such "
        f"as {option('encoding', 'cp1252')} or {option('encoding', 'utf-16-le')}. That covers all "
        "of a command's files, except those that state their own encoding."
    )


def preview(start: bytes, named: str = "utf-8") -> str:
    """Decode the start of a file well enough to tell its format."""
    encoding = choose_encoding(start, named, xml_encoding(start))
    return start.decode(encoding, "replace").removeprefix("\ufeff")


def declared_encoding(start: bytes, declaration: bytes) -> str | None:
    """Return the encoding that the group of the pattern `declaration` finds."""
    if not (found := re.search(declaration, start)):
        return None
    try:
        name = codecs.lookup(found[1].decode()).name
        is_written_in_it = found[1].decode(name) == found[1].decode()
    except (LookupError, ValueError):  # A PO template says CHARSET.
        return None
    return name if is_written_in_it else None


def xml_encoding(start: bytes) -> str | None:
    return _XML_IN_UTF16.get(start[:2]) or declared_encoding(start, _XML_DECLARATION)
