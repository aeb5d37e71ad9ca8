"""What formats need to know about a language. The facts are CLDR's."""

import gettext
import re

from langcodes import Language

from nmt_cli.text.languages import AUTO, base_code, identify, is_group, likeness, stated_script
from nmt_cli.text.languages import tag_of as tag_of

COUNTS = range(200)  # Enough to meet every plural form but that for millions.
_ANDROIDS_CODES = {"he": "iw", "id": "in", "yi": "ji"}  # Its resources still have these.


def is_like(one: str, other: str) -> bool:
    """Tell whether they are one language in one script, in any region. A group has any language."""
    if other == AUTO or is_group(other):
        return True
    scripts = {stated_script(language) for language in map(identify, (one, other)) if language}
    return bool(likeness(base_code(one), base_code(other))) and len(scripts - {None}) < 2


def android_locale(code: str) -> str:
    """Return the qualifier of a resource folder: de, pt-rBR, or b+sr+Latn."""
    tag = tag_of(code)
    if re.fullmatch("[a-z]{2,3}(?:-[A-Z]{2})?", tag) and not tag.startswith("car"):  # A UI mode.
        language, _, region = tag.partition("-")
        language = _ANDROIDS_CODES.get(language, language)
        return f"{language}-r{region}" if region else language
    return tag and "b+" + tag.replace("-", "+")


def apple_locale(code: str) -> str:
    """Return Xcode's name for a language, in which Chinese always has its script."""
    tag = tag_of(code)
    return f"zh-{in_full(tag).script}" if tag in ("zh", "zh-CN", "zh-TW") else tag


def underscored_tag(code: str) -> str:
    """Return the spelling of Java, Qt and Flutter, such as pt_BR."""
    return tag_of(code).replace("-", "_")


def in_full(tag: str) -> Language:
    """Return the language with its likely script and region."""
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
