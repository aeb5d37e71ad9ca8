"""Puts text into the one normal form that the package uses."""

import re
import unicodedata
from itertools import chain, groupby

from nmt_cli.errors import NmtError

# Combining marks are neither letters nor spaces to `re`.
_LONG_RUN_OF_MARKS = re.compile(r"[^\w\s\x00-\u02ff]{64,}")


def normalize(text: str) -> str:
    """Return `text` in NFC with single spaces. A line with no visible character becomes empty.

    Zero-width characters beside visible ones stay: Persian, Khmer and emoji need them.
    """
    if len(text) > 1000:
        text = _LONG_RUN_OF_MARKS.sub(_in_canonical_order, text)
    text = unicodedata.normalize("NFC", text)
    if text.isprintable() and "  " not in text:  # Most lines take this quick way.
        return text.strip()
    text = " ".join(text.split())
    return "" if all(unicodedata.category(c) in ("Cf", "Cc", "Zs") for c in text) else text


def check_unicode(text: str) -> None:
    """A Python string can hold lone surrogates, which no encoding can."""
    try:
        text.encode()
    except UnicodeEncodeError as error:
        cause = f"{text[error.start]!a} is half a character. Remove it."
        raise NmtError(f"{text[:60]!a} is not Unicode text: {cause}") from error


def _in_canonical_order(run: re.Match[str]) -> str:
    """unicodedata sorts marks by insertion, which takes quadratic time unless they are in order."""
    decomposed = "".join(unicodedata.normalize("NFD", character) for character in run[0])
    groups = groupby(decomposed, lambda character: unicodedata.combining(character) > 0)
    return "".join(chain.from_iterable(sorted(g, key=unicodedata.combining) for _, g in groups))
