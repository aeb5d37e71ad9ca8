"""The plural forms that a translation needs, and the counts that make a model write them."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from nmt_cli.documents.languages import COUNTS, tag_of
from nmt_cli.text.languages import Languages, base_code
from nmt_cli.text.pieces import Code, Piece, Role

if TYPE_CHECKING:
    from babel.plural import PluralRule

CATEGORIES = ("zero", "one", "two", "few", "many", "other")  # These are CLDR's, in its order.
_PLACEHOLDER_START = re.compile("[%{#~$\ufffc]")


class Form(NamedTuple):
    """How one of the target language's plural categories is made."""

    source: str  # The source's text for this category is translated.
    sample: int | None  # This count takes the form. A form for fractions or millions has none.


def forms(
    languages: Languages,
    texts: Mapping[str, str],
    is_ordinal: bool = False,
    exact: Collection[int] = (),
) -> dict[str, Form]:
    """Return the target language's forms by category, or none if its rules are unknown.

    `texts` has the source's forms by category, with `other` among them. The counts in `exact` have
    texts of their own, so a category that only they take is left out.
    """
    source_rule = _rule(languages.source, is_ordinal) or _rule("en", is_ordinal)
    assert source_rule

    def form(category: str, count: int) -> Form:
        is_extra = category not in {*source_rule.tags, "other"}  # English may have a `zero`.
        source = category if is_extra and category in texts else source_rule(count)
        return Form(source if source in texts else "other", count)

    # Russian's `one` is for 21 too, so a form such as "One file" will not do for it.
    with_counts = {name for name, text in texts.items() if has_count(text, texts["other"])}
    found = dict[str, Form]()
    for category, all_counts in _counts(languages.target, is_ordinal).items():
        counts = [count for count in all_counts if count not in exact]
        if all_counts and not counts and category != "other":
            continue
        choices = (form(category, count) for count in counts)
        usable = (each for each in choices if len(counts) == 1 or each.source in with_counts)
        found[category] = next(usable, Form("other", None))
    return found


def has_count(text: str, plural: str) -> bool:
    """Tell whether a form shows its count, by having as many placeholders as the plural has."""
    return len(_PLACEHOLDER_START.findall(text)) >= len(_PLACEHOLDER_START.findall(plural))


def with_count(pieces: list[Piece], count: int | None) -> list[Piece]:
    """Give the sample to the only placeholder that looks like a count, or else to the only one."""
    words = [piece for piece in pieces if isinstance(piece, Code) and piece.role is Role.WORD]
    counts = (
        [code for code in words if re.search(r"\bcount\b", code.text)]
        or [code for code in words if re.search("count|num|[diu]$", code.text)]
        or [code for code in words if not code.text.startswith("{{")]  # i18next names its count.
    )
    if len(counts) != 1:
        return pieces
    return [counts[0]._replace(sample=count) if piece is counts[0] else piece for piece in pieces]


@cache
def _counts(language: str, is_ordinal: bool) -> dict[str, list[int]]:
    """Return each category's counts, without 0 or small ordinals where it has larger ones."""
    if not (rule := _rule(language, is_ordinal)):
        return {}
    counts = defaultdict[str, list[int]](list)
    for count in COUNTS:
        counts[rule(count)].append(count)
    counts["other"] = [count for count in counts["other"] if count > 1]
    least = 20 if is_ordinal else 1  # A model spells out a smaller ordinal, as in "second".
    return {
        category: [count for count in counts[category] if count >= least] or counts[category]
        for category in CATEGORIES
        if category in {*rule.tags, "other"}
    }


@cache
def _rule(language: str, is_ordinal: bool) -> "PluralRule | None":
    from babel import Locale, UnknownLocaleError

    try:
        locale = Locale(base_code(tag_of(language)))
    except (UnknownLocaleError, ValueError):
        return None
    return locale.ordinal_form if is_ordinal else locale.plural_form
