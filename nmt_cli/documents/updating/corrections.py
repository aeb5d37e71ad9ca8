"""Writing a reviewer's corrections, which spell a segment as the review list has shown it."""

import re
from collections.abc import Mapping
from typing import Unpack

from nmt_cli.documents.segments import Segment, Translate, Usage
from nmt_cli.documents.updating.record import correction_key
from nmt_cli.memory.formatting import spelled_out, takes_same_arguments, with_formatting
from nmt_cli.text.pieces import SEPARATORS, Code, Piece, Role, is_balanced, joined, shown


class Corrector:
    """A `Translate` that answers with a correction where there is one that fits."""

    def __init__(
        self, new: Mapping[str, str], earlier: Mapping[str, str], translate: Translate
    ) -> None:
        """A new correction has its whole unit translated again, so the `earlier` ones apply too."""
        self._corrections = {**earlier, **new} if new else {}
        self._translate = translate
        self.unused = dict(new)
        self.used = dict[str, str]()

    def __call__(self, source: list[Piece], place: str, /, **usage: Unpack[Usage]) -> Segment:
        whole = usage.get("whole", False)
        before, text, after = shown(source).partition(shown(source).strip() or " ")
        key = correction_key(text, usage.get("count"))
        if (wording := self._corrections.get(key)) is None:
            # A memory's match for a whole message would hide the corrections of its segments.
            if whole and self._corrections:
                return Segment(place, source, source)
            return self._translate(source, place, **usage)
        if whole:
            fits = takes_same_arguments(text, wording) and "\n" not in text
            target = list[Piece]([before + wording + after]) if fits else None
        else:
            target = _as_pieces(before + wording + after, source)
        if not target:
            return (
                Segment(place, source, source) if whole else self._translate(source, place, **usage)
            )
        self.unused.pop(key, None)
        self.used[key] = wording
        return Segment(place, source, target, changed=True, corrected=True)


def _as_pieces(wording: str, source: list[Piece]) -> list[Piece] | None:
    """Find the source's codes in a correction. It may leave out formatting, but no placeholder."""
    codes = [piece for piece in source if isinstance(piece, Code)]
    visible = [code for code in codes if code.shown.strip(" ")]
    target = spelled_out(wording, visible)
    missing = [code for code in visible if not any(code is piece for piece in target)]
    if any(code.role in (Role.WORD, Role.MARK) for code in missing):
        return None
    if not any(isinstance(piece, str) and "\n" in piece for piece in source):
        target = [re.sub(r"\s*\n\s*", " ", p) if isinstance(p, str) else p for p in target]
    unseen = [code for code in codes if not code.shown and code.role not in SEPARATORS]
    if unseen:  # A Word file's formatting has no spelling, so its place is a guess.
        return with_formatting(
            list(joined(target)), [p for p in source if p not in visible or _is_word(p)]
        )
    return target if is_balanced(target) or not is_balanced(source) else None


def _is_word(piece: Piece) -> bool:
    return isinstance(piece, Code) and piece.role is Role.WORD
