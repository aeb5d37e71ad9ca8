"""Paired markup that plain text may have: reStructuredText, Markdown, BBCode and {{b}}…{{/b}}."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from nmt_cli.text.words import Range, pattern

# A code with this spelling may be a part of a delimiter, though a format has read it as a word.
IN_DELIMITER = re.compile(r"\{\{/?\w+\}\}|<[^<>]+>")
# These roles of Sphinx hold prose. Others hold a name, unless they have a title.
PROSE_ROLE = ":(?:guilabel|menuselection|dfn|emphasis|strong):"
ROLE = r":(?:[\w.+-]{1,40}:){1,3}"

_TITLE = r"[^`<\s][^`<]{0,500}?"
_TARGET = r" <[^<>`]{1,500}+>`"
_ADDRESS = r'(?:[^()\s]|\([^()\s]{0,99}+\)){1,500}+(?: "[^"]{0,200}+")?'
_NOT_AFTER_WORD = r"(?<![A-Za-z0-9\\*_~`])"
_PAIRS = (  # Each has a group for the content, and the delimiters are what lies around that.
    r"\{\{(\w{1,40})\}\}(?P<content>.{1,500}?)\{\{/\1\}\}",
    r"(?i)\[(?!code|img)([a-z]{1,20})(?:[= ][^\[\]]{1,500}+)?\](?P<content>.{1,500}?)\[/\1\]",
    r"(?<![\w\]\\])!?\[(?!\d+\])(?P<content>[^\[\]]{1,500}+)\]"
    rf"(?:\({_ADDRESS}\)|\[[a-z\d][\w -]{{0,40}}\])",
    r"(?<!\w)\[X\d+X\](?P<content>\w[^\[]{0,500}+)(?<!\s)\[X\d+X\](?!\w)",  # Weblate
    rf"{ROLE}`(?P<content>{_TITLE}){_TARGET}",
    rf"{PROSE_ROLE}`(?P<content>[^`]{{1,500}}+)`",
    rf"{_NOT_AFTER_WORD}`(?P<content>{_TITLE}){_TARGET}__?",
    *(
        rf"{_NOT_AFTER_WORD}{mark}(?P<content>[^\s*_~.,/)].{{0,500}}?)(?<![\s\\*]){mark}"
        r"(?![A-Za-z0-9*_~])"
        for mark in (r"\*\*\*", r"\*\*", r"\*", r"\\\*", "__", "_", "~~")
    ),
)
# Every pair has a match of this pattern, which rules out most texts far more quickly.
_HINT = re.compile(r"[*`_]|~~|\[[/X]|\][(\[]|\{\{/")


class Pair(NamedTuple):
    opening: Range
    closing: Range


def may_have_pairs(text: str) -> bool:
    return bool(_HINT.search(text))


def find_pairs(text: str) -> Iterator[Pair]:
    """Yield the pairs of delimiters. Pairs of different kinds may cross."""
    for source in _PAIRS if may_have_pairs(text) else ():
        for match in pattern(source).finditer(text):
            start, end = match.span("content")
            yield Pair((match.start(), start), (end, match.end()))
