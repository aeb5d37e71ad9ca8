"""Mending the seams of a sentence that was cut, as a model treats each part as a whole one."""

from dataclasses import replace

from nmt_cli.text.words import pattern
from nmt_cli.translation.target.drafts import Draft


def is_seam(first: Draft, second: Draft) -> bool:
    """Tell whether the sources of two neighbouring drafts are parts of one sentence."""
    ending, start = first.part.source.text[-1], second.part.source.text[0]
    return ending in ",;" or (ending.isalnum() and start.islower())


def left_open(draft: Draft) -> Draft:
    """End a draft with its source's comma or semicolon, if it has one, and not with a full stop."""
    ending = draft.part.source.text[-1]
    text = pattern(r"(?<=\w{4}|[)\"”»])\.$").sub("", draft.text)  # A short word may be abbreviated.
    if ending in ",;" and (text[-1:].isalnum() or text != draft.text):
        text += ending
    return replace(draft, text=text)


def continuing(draft: Draft) -> Draft:
    """Start a draft with a small letter, if the vocabulary knows that spelling better."""
    word = pattern(r"\p{Lu}\p{Ll}*\b").match(draft.text)
    is_kept = any(at and at[0] == 0 for at in draft.found)
    if not word or is_kept or not draft.part.source.text[0].islower():
        return draft

    def rarity(spelling: str) -> tuple[int, tuple[int, ...]]:
        tokens = draft.subwords.encode_text(spelling, "target")
        return len(tokens), tokens  # Common tokens have low ids.

    usual = min(word[0], word[0].lower(), key=rarity)
    return replace(draft, text=usual + draft.text[word.end() :])
