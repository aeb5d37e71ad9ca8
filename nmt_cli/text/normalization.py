"""The one normal form of text."""

import unicodedata

import regex

from nmt_cli.errors import NmtError

_INVISIBLE = regex.compile(r"[\p{Cf}\p{Cc} ]*")


def normalize(text: str) -> str:
    """NFC with single spaces. A line with nothing to see becomes empty.

    Zero-width characters beside visible ones stay: Persian, Khmer and emoji need them.
    """
    text = unicodedata.normalize("NFC", text)
    if text.isprintable() and "  " not in text:  # Most lines, and much quicker to tell.
        return text.strip()
    text = " ".join(text.split())
    return "" if _INVISIBLE.fullmatch(text) else text


def check_unicode(text: str) -> None:
    """A Python string can hold lone surrogates, which no encoding can."""
    try:
        text.encode()
    except UnicodeEncodeError as error:
        cause = f"{text[error.start]!a} is half a character. Remove it."
        raise NmtError(f"{text[:60]!a} is not Unicode text: {cause}") from error
