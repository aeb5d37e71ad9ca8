"""Protected spans: text that must come through as it is."""

import re
from collections.abc import Iterable, Sequence

import regex

from nmt_cli.text.light_markup import PROSE_ROLE, ROLE
from nmt_cli.text.markup import ENTITY, PLAIN_TAG
from nmt_cli.text.words import PLACEHOLDER, UNSPACED, Range, pattern

Patterns = Sequence["regex.Pattern[str] | re.Pattern[str]"]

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
    r"(?<!\d)%(?:%|[A-Z_]{2,40}%|(?:[A-Za-z_]\w{2,40}|\d{1,2})%(?![\w%])"
    r"|(?:\d{1,2}[$:]|\([\w.-]{1,80}\)|<\w{1,80}>)?[-+#0',]{0,3}(?:\d{1,3}|\*)?"
    r"(?:\.(?:\d{1,3}|\*))?(?:hh|ll|[hlLqjzt])?[sdiufFeEgGxXocparnvqS@]|L?\d{1,2}\b|t?[A-Za-z]\b)"
)
BRACES = r"[$#%]?\{(?:[^{}]{1,200}+|\{(?:[^{}]{1,200}+|\{[^{}]{0,200}+\}){0,9}+\}){0,40}+\}"
_NAME = r"[A-Za-z_][A-Za-z0-9_]*+"
_NOT_IN_NAME = r"(?<![A-Za-z0-9_$])"
_NOT_MONEY = r"(?![A-Za-z\d]|[.,]\d|[ -]\w+illion)"
_FIRST_ARGUMENT = rf"\$1{_NOT_MONEY}"
_PLACEHOLDERS = (
    PLACEHOLDER,
    BRACES,
    PRINTF,
    rf"(?<![A-Za-z0-9$])\$(?:t\([^()]{{1,200}}+\)|{_NAME}\$?|\(\w{{1,80}}\))",  # Shells, i18next
    # $2 is a sum of money, unless the text has $1 too.
    rf"{_NOT_IN_NAME}\$(?:1|[2-9](?:(?<={_FIRST_ARGUMENT}.{{0,200}})|(?=.{{0,200}}{_FIRST_ARGUMENT}))){_NOT_MONEY}",
    r"<%[^%]{0,200}+%>|\[\[\w+\]\]|\[X\d+X\]",  # ERB, wikis, Weblate
    rf"(?<![^\s(\[\"'“„«/-]):(?=\w\w){_NAME}(?![\w:]*`)",  # Laravel
    rf"{_NOT_IN_NAME}(?:@{_NAME}@|@(?:\.\w++)?:[\w.]*\w|__[A-Za-z]\w{{0,80}}__)",  # Autoconf, Vue
    r"(?<!\S)~[ADSads]\b",  # Lisp and Scheme
)
_LIGHT_MARKUP = (  # These kinds hold no prose. `find_pairs` finds the kinds that do.
    r"(?<!`)``(?![\s`]).{1,500}?(?<!\s)``(?!`)",
    rf"(?!{PROSE_ROLE}){ROLE}`[^`]{{1,500}}+(?<! <[^<]*>)`",
    r"(?<![A-Za-z0-9`\\]|\w:)`(?!\s)[^`]{1,500}+(?<!\s)`(?:(?<!>`)__?)?(?![`_])",
    r"(?<![A-Za-z0-9|])\|\w[\w.-]{0,80}+\|_{0,2}(?![A-Za-z0-9|])|\[[#*\w-]{1,40}\]_(?!\w)",
    r"(?i:\[code\].{1,500}?\[/code\]|\[img\].{1,500}?\[/img\])|\[/\w{1,20}\]",
    r"<(?:https?://|[\w.+-]{1,64}@)[^\s<>]{1,500}+>|(?<= )-->(?= )",
    rf"{_NOT_IN_NAME}[A-Za-z0-9]{{1,40}}+(?:\\_[A-Za-z0-9]++)+",
)
_ESCAPE = r"\\(?<!\w:\\|\\\w+\\)[nt*_`|]"  # Not in a Windows path.
_IN_FILE_NAME = r"[\p{Latin}\d_.$~*%-]"
_WINDOWS_PATH = (  # A folder's name may have spaces, as its backslash shows where it ends.
    rf"(?<![A-Za-z0-9])[A-Z]:\\(?:(?:{_IN_FILE_NAME}|[ ()]){{1,60}}+(?<! )\\)*+"
    rf"{_IN_FILE_NAME}*(?<!\.)"
)
_IN_URL = r"(?!&(?:lt|gt|quot|nbsp);)[^\s<>\"“”„«»()\[\]\u3000-\u303f\uff00-\uffef]"
URL = (
    r"(?<![A-Za-z0-9.-])(?i:[a-z][a-z0-9+]{1,15}://|www\.|mailto:"
    r"|(?:[a-z0-9-]{1,63}\.){1,4}(?:com|org|net|edu|gov|io)(?=/\w))"
    rf"(?:(?:(?<=[/=#]|{UNSPACED})|(?!{UNSPACED})){_IN_URL}|\((?:{_IN_URL})*+\)|\[\w*\])+"
    r"(?<![.,;:!?'’…])"
)
_LOCAL = r"[\p{Latin}\d_.+-]"
_EMAIL = rf"(?<!{_LOCAL}){_LOCAL}{{1,64}}+@[\p{{Latin}}\d-]++(?:\.[\p{{Latin}}\d-]++)+"
_SPAN = "|".join(
    [URL, _EMAIL, _WINDOWS_PATH, *_LIGHT_MARKUP, *_PLACEHOLDERS, _ESCAPE, PLAIN_TAG, EMOJI]
)
# Every span has a match of this pattern, which rules out most lines far more quickly.
_HINT = re.compile(
    r"[%{$<>\\@/\[&`|~_©®\u203c-\u3299\ufe0f\ufffc\U0001f000-\U0001ffff]|[wW]{3}\.|:\w|(?i:mailto:)"
)
_COUNT = (
    r"%[^a-zA-Z(]*+(?:\(\w+\))?[hlqjzt]*[diuf]|\W+(?i:n|\w*(?:count|num|number|total))\W*|#|\p{N}+"
)


def find_spans(text: str, protect: Patterns) -> list[Range]:
    """Find the spans, and join those that overlap. No span ends inside an entity."""
    patterns = [*protect, pattern(_SPAN), pattern(ENTITY)] if may_have_spans(text) else protect
    return merged(m.span() for each in patterns for m in each.finditer(text) if m[0].strip())


def may_have_spans(text: str) -> bool:
    return bool(_HINT.search(text))


def is_count(span: str) -> bool:
    """Tell whether a placeholder stands for a number."""
    return bool(pattern(_COUNT).fullmatch(span))


def merged(ranges: Iterable[Range]) -> list[Range]:
    """Sort ranges, and join those that overlap."""
    joined = list[Range]()
    for start, end in sorted(ranges):
        if joined and start < joined[-1][1]:
            joined[-1] = joined[-1][0], max(joined[-1][1], end)
        else:
            joined.append((start, end))
    return joined
