"""Protected spans: text that must come through as it is."""

import re
from collections.abc import Iterable, Sequence

import regex

from nmt_cli.text.markup import ENTITY, PLAIN_TAG
from nmt_cli.text.words import UNSPACED, Range, pattern

_ITEM_NUMBER = r"\d{1,3}(?:\.\d{1,3})*"
MARKER = re.compile(  # It starts an item of a list.
    rf"(?:(?:[-*+>•‣◦▪▫●○■□·–—]|#{{1,6}}|\[[ xX]\]|{_ITEM_NUMBER}[.)]|(?:[a-z]|[ivx]{{2,4}})[.)]) "
    rf"|\((?:{_ITEM_NUMBER}|[a-z]|[ivx]{{2,4}})\)(?: |(?=[A-Z]))|[•‣◦▪●■]|\d{{1,3}}、)+"
)
EMOJI = (
    r"\p{Regional_Indicator}{1,2}\ufe0f?"  # \X would take quadratic time on many flags.
    r"|(?=\p{Emoji_Presentation}|[\p{Extended_Pictographic}--[©®™]]"
    r"|[©®™]\ufe0f|[#*0-9]\ufe0f?\u20e3)\X"
)
PRINTF = (  # After a digit, % is the per cent sign.
    r"(?<!\d)%(?:%|[A-Z_]{2,40}%|(?:\d{1,2}\$|\([\w.-]{1,80}\)|<\w{1,80}>)?[-+#0']{0,3}"
    r"(?:\d{1,3}|\*)?(?:\.(?:\d{1,3}|\*))?(?:hh|ll|[hlLqjzt])?[sdiufFeEgGxXocparnvqS@]|L?\d{1,2}\b)"
)
BRACES = r"[$#%]?\{(?:[^{}]{1,200}+|\{(?:[^{}]{1,200}+|\{[^{}]{0,200}+\}){0,9}+\}){0,40}+\}"
_TEMPLATE = (
    r"(?<![A-Za-z0-9$])\$(?:[A-Za-z_][A-Za-z0-9_]*+\$?|\(\w{1,80}\))|<%[^%]{0,200}+%>|\[\[\w+\]\]"
)
_ESCAPE = r"\\(?<!\w:\\|\\\w+\\)[nt]"  # Not in a Windows path.
_IN_URL = r"(?!&(?:lt|gt|quot|nbsp);)[^\s<>\"“”„«»()\[\]\u3000-\u303f\uff00-\uffef]"
_URL = (
    r"(?<![A-Za-z0-9.-])(?i:[a-z][a-z0-9+]{1,15}://|www\.|mailto:"
    r"|(?:[a-z0-9-]{1,63}\.){1,4}(?:com|org|net|edu|gov|io)(?=/\w))"
    rf"(?:(?:(?<=[/=#]|{UNSPACED})|(?!{UNSPACED})){_IN_URL}|\((?:{_IN_URL})*+\)|\[\w*\])+"
    r"(?<![.,;:!?'’…])"
)
_LOCAL = r"[\p{Latin}\d_.+-]"
_EMAIL = rf"(?<!{_LOCAL}){_LOCAL}{{1,64}}+@[\p{{Latin}}\d-]++(?:\.[\p{{Latin}}\d-]++)+"
_SPAN = "|".join([_URL, _EMAIL, BRACES, _TEMPLATE, PRINTF, _ESCAPE, PLAIN_TAG, EMOJI, "\ufffc"])
# Every span has a match of this pattern, which rules out most lines far more quickly.
_HINT = re.compile(r"[%{$<\\@/\[&©®\u203c-\u3299\ufe0f\ufffc\U0001f000-\U0001ffff]|[wW]\.")
_COUNT = r"%[^a-zA-Z(]*+(?:\(\w+\))?[hlqjzt]*[diuf]|\W+(?i:n|\w*(?:count|num|number|total))\W+|#"


def find_spans(text: str, protect: Sequence["regex.Pattern[str] | re.Pattern[str]"]) -> list[Range]:
    """Find the spans, and join those that overlap. No span ends inside an entity."""
    patterns = [*protect, pattern(_SPAN), pattern(ENTITY)] if _HINT.search(text) else protect
    return _merged(m.span() for each in patterns for m in each.finditer(text) if m[0].strip())


def is_count(span: str) -> bool:
    """Tell whether a placeholder stands for a number."""
    return bool(pattern(_COUNT).fullmatch(span))


def _merged(ranges: Iterable[Range]) -> list[Range]:
    merged = list[Range]()
    for start, end in sorted(ranges):
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        else:
            merged.append((start, end))
    return merged
