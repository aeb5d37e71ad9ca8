"""The form in which two sources are compared: words, with quotation marks and dashes folded."""

import re

from rapidfuzz.distance import Indel

from nmt_cli.text.normalization import normalize
from nmt_cli.text.words import WORD, pattern

_FOLDED = str.maketrans(
    dict.fromkeys("“”„‟«»″＂「」『』", '"')
    | dict.fromkeys("‘’‚‛‹›′ʼ", "'")
    | dict.fromkeys("‐‑‒–—―−", "-")
    | dict.fromkeys("\u00ad\u200b\u2060\ufeff")
)
_SINGLE_QUOTE = re.compile(r"'(?<!\d')")  # After a digit it may mean feet, which are not inches.
_ASCII_WORD = re.compile(r"[A-Za-z0-9]+|\S")  # It finds the same words several times as fast.


def folded(text: str) -> str:
    return _SINGLE_QUOTE.sub('"', text if text.isascii() else text.translate(_FOLDED))


def words_of(text: str) -> list[str]:
    text = folded(normalize(text))
    words: list[str] = (_ASCII_WORD if text.isascii() else pattern(WORD)).findall(text)
    return words


def key_of(text: str) -> str:
    """Return the lower-cased words of a bare text, with a space between them."""
    return " ".join(words_of(text)).lower()


def similarity(key: str, other: str) -> float:
    """Return the share of the words of two keys that both have, in the same order."""
    return Indel.normalized_similarity(key.split(" "), other.split(" "))
