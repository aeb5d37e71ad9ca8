"""Words, in scripts with spaces and without."""

from collections.abc import Iterable
from functools import cache

import regex

Range = tuple[int, int]  # The index of the first character, and of the one after the last.
Edit = tuple[int, int, str]  # A range, and the text that takes its place.

PLACEHOLDER = "\ufffc"  # It stands in a text for something that is not text.
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
# A character of a word, in a script that puts spaces between words.
IN_WORD = rf"[[\p{{L}}\p{{M}}\p{{N}}\u200c\u200d]--{UNSPACED}]"
WORD = rf"{IN_WORD}+|\S\p{{M}}*"
# It matches no joiner or zero-width space that follows a letter of a script that needs them.
INVISIBLE = (
    r"(?=\p{Default_Ignorable_Code_Point})"
    r"(?:(?<![\p{L}\p{M}&&[^\p{Latin}\p{Greek}\p{Cyrillic}\p{Inherited}\p{Hangul}]]\p{M}{0,9})|"
    r"(?![\u200c\u200d\u180b-\u180f]|(?<=[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}])\u200b))."
)


@cache
def pattern(source: str) -> "regex.Pattern[str]":
    """Compile a pattern on first use, so that a command's start does not wait for all of them."""
    return regex.compile(source, regex.VERSION1)


def word_ranges(text: str, whole: Iterable[Range] = ()) -> list[Range]:
    """Find the words. A punctuation mark is one, and so is each letter of an unspaced script.

    The ranges in `whole`, which must not overlap, are one word each.
    """
    words, ranges, at = pattern(WORD), list[Range](), 0
    for start, end in sorted(whole):
        ranges += [*(match.span() for match in words.finditer(text, at, start)), (start, end)]
        at = end
    return ranges + [match.span() for match in words.finditer(text, at)]


def stands_for_space(line: str, start: int, end: int) -> bool:
    """Tell whether the tag or symbol in this range is all that separates two words."""
    before, after = line[start - 1 : start], line[end : end + 1]
    return after.isalnum() and (before.isalnum() or before in (*".,;:!?)>-–—•", PLACEHOLDER))


def has_letters(text: str) -> bool:
    return any(map(str.isalpha, text))


def is_unspaced(character: str) -> bool:
    return bool(pattern(UNSPACED).match(character))


def upper(text: str, language: str) -> str:
    return (text.replace("i", "İ") if language in ("tr", "az") else text).upper()


def lower(text: str, language: str) -> str:
    return (text.replace("I", "ı") if language in ("tr", "az") else text).replace("İ", "i").lower()


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]
