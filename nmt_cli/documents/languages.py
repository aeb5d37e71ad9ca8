"""What formats need to know about a language. The facts are CLDR's."""

import gettext
from functools import cache

from langcodes import Language, standardize_tag, tag_is_valid

from nmt_cli.text.languages import UNNAMED, base_code, likeness

COUNTS = range(200)  # Enough to meet every plural form but that for millions.


@cache
def tag_of(code: str) -> str:
    """Such as pt-BR. Empty if the model does not name its language."""
    return standardize_tag(code) if code not in UNNAMED and tag_is_valid(code) else ""


def is_like(one: str, other: str) -> bool:
    """Whether they are one language, in any region."""
    return bool(likeness(base_code(one), base_code(other)))


def in_full(tag: str) -> Language:
    """With its likely script and region."""
    return Language.get(tag).maximize()


def is_right_to_left(tag: str) -> bool:
    return in_full(tag).script in ("Arab", "Hebr", "Syrc", "Thaa", "Nkoo", "Adlm")


def plural_forms(tag: str) -> str:
    """For a PO header. Like gettext, it leaves out the form that French has for millions."""
    from babel import UnknownLocaleError
    from babel.messages.plurals import get_plural

    try:
        forms, rule = get_plural(tag.replace("-", "_") or "en")
    except (UnknownLocaleError, ValueError):
        forms, rule = get_plural("en")
    taken = list(map(gettext.c2py(rule), COUNTS))
    if len(set(taken)) == 2 and len(set(taken[2:])) == 1:
        forms, rule = 2, "(n > 1)" if taken[0] == taken[1] else "(n != 1)"
    return f"nplurals={forms}; plural={rule};"


@cache
def plural_categories(tag: str) -> set[str]:
    """Those that ICU needs beyond English's `one` and `other`."""
    from babel import Locale, UnknownLocaleError

    try:
        return set(map(Locale(base_code(tag)).plural_form, COUNTS)) - {"one", "other"}
    except (UnknownLocaleError, ValueError):
        return set()
