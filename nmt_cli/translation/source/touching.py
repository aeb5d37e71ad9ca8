"""Pairs of tags that touch a word or each other, with no space to say where a word ends.

The same shape may be a part of a word (<b>T</b>he), notation (H<sub>2</sub>O), a footnote's number
(law<sup>7</sup>) or a list of items (<key>Ctrl</key><key>C</key>).
"""

from collections.abc import Iterable

from nmt_cli.text.pieces import Code
from nmt_cli.text.words import IN_WORD, PLACEHOLDER, Range, pattern
from nmt_cli.translation.source.repertoire import Repertoire
from nmt_cli.translation.source.tags import Tag
from nmt_cli.translation.source.tracked import Tracked

PROSE_WORD = r"\p{L}\p{Ll}{2}"  # A word that ends like this is no unit or formula, as km or NaCl.

# Editors cut these anywhere, even inside a word. "format" holds a run's properties in Word.
_FORMATTING = "format|b|i|u|s|em|strong|span|font|small|big|mark|ins|del|su[bp]|bookmark.*"
_LETTER = rf"[{IN_WORD}{PLACEHOLDER}]"
_SENTENCE_END = r"[.:!?]"
_FOOTNOTE_NUMBER = r"\[?\d+(?:[,–-] ?\d+)*\]?"
_REACH = 40  # No word is followed further than this many characters from a tag.
_LONG_ITEM = 3  # An item with this many words is translated by itself.


class TouchingPairs:
    """Classifies a line's pairs as list items, separate texts, footnotes' marks or notation."""

    def __init__(self, text: Tracked, tags: Iterable[Tag], repertoire: Repertoire) -> None:
        self._text, self._repertoire = text, repertoire
        self.item_starts = list[Tag]()  # Each starts a new item of a sequence within a sentence.
        self.text_starts = list[Tag]()  # Each starts a text that is translated by itself.
        self.footnotes = list[Tag]()  # Each is a footnote's mark.
        self.notation = list[Range]()  # These words of the text stay as they are.
        pairs = sorted((tag for tag in tags if tag.closing), key=lambda tag: tag.start)
        # Where several pairs start or end together, the outermost one stands for them.
        starting = {text.at(tag.start): tag for tag in reversed(pairs) if self._content(tag)}
        ending = {text.at(tag.end): tag for tag in reversed(pairs) if self._content(tag)}
        self._word_ends = set[int]()  # A word ends at each of these indices.
        self._leading_items = set[int]()  # Only other items precede these in their sentence.
        for at, tag in sorted(starting.items()):
            self._find_boundary(ending.get(at), tag, at)
        for tag in pairs:
            self._classify(tag)

    def _find_boundary(self, previous: Tag | None, tag: Tag, at: int) -> None:
        """Decide whether a pair starts a new item or text, though no space precedes it."""
        left, right = (
            self._before(at, rf"{_LETTER}+|{_SENTENCE_END}"),
            self._after(at, f"{_LETTER}+"),
        )
        if not (left and right):
            return
        ends_text = bool(pattern(_SENTENCE_END).match(left))
        if ends_text or not previous:
            starts_text = (ends_text or left[-1].islower()) and right[0].isupper()
            if not (starts_text and (previous or " " in self._content(tag).strip())):
                return
            self.text_starts.append(tag)
            self._leading_items.add(at)
        elif self._is_one_word(left, right, _name(previous), _name(tag)):
            return
        else:
            start = self._text.at(previous.start)
            if (
                not start
                or start in self._leading_items
                or self._before(start, f"{_SENTENCE_END} ?")
            ):
                self._leading_items.add(at)
            words = max(len(self._content(each).split()) for each in (previous, tag))
            if at in self._leading_items and words >= _LONG_ITEM:
                self.text_starts.append(tag)
            else:
                self.item_starts.append(tag)
        self._word_ends.add(at)
        tag.follows = previous

    def _is_one_word(self, left: str, right: str, *names: str) -> bool:
        """Tell whether the letters on both sides of two touching pairs make one word."""
        if "sup" in names or "sub" in names:
            return True
        if left[-1].islower() and right[0].isupper():
            return False
        if any(map(pattern(_FORMATTING).fullmatch, names)):
            return True
        if len(right) == 1 or not right.islower():
            return False
        ids = self._repertoire.ids  # The vocabulary knows "house" better than "hou" and "se".
        return len(ids(left + right)) < len(ids(left)) + len(ids(right))

    def _classify(self, tag: Tag) -> None:
        """Find out whether a short pair is a footnote's mark, or a part of notation."""
        start, content = self._text.at(tag.start), self._content(tag).rstrip(" ")
        end = start + len(content)
        if not 0 < len(content) <= _REACH or pattern(f"^ |{PROSE_WORD} ").search(content):
            return
        left = "" if start in self._word_ends else self._before(start, f"{IN_WORD}+")
        right = "" if end in self._word_ends else self._after(end, f"{IN_WORD}+")
        is_sub_or_sup = _name(tag) in ("sup", "sub")
        follows_word = not right and self._before(start, rf"{PROSE_WORD}[.,;:!?)\"”’]*")
        starts_note = not left and len(right) > 1 and right.istitle()
        is_mark = _name(tag) == "sup" or pattern(f"{_FOOTNOTE_NUMBER}|TM").fullmatch(content)
        if is_mark and (follows_word or starts_note) and start not in self._word_ends:
            self.footnotes.append(tag)
        elif (left or right) and (is_sub_or_sup or _is_notation(left, content, right)):
            self.notation.append((start - len(left), end + len(right)))

    def _content(self, tag: Tag) -> str:
        return self._text.text[self._text.at(tag.start) : self._text.at(tag.end)]

    def _before(self, at: int, source: str) -> str:
        """Return the match of a pattern that ends at an index, or "" if there is none."""
        found = pattern(f"(?r){source}").match(self._text.text[max(0, at - _REACH) : at])
        return found[0] if found else ""

    def _after(self, at: int, source: str) -> str:
        found = pattern(source).match(self._text.text[at : at + _REACH])
        return found[0] if found else ""


def _is_notation(left: str, content: str, right: str) -> bool:
    """Judge by a word's letters alone, as the name of a tag in Word or XLIFF says nothing."""
    if " " in content or not pattern(rf"[+−-]?{IN_WORD}|[+−]").match(content):
        return False
    has_index = len(left) == 1 and not right  # As in x<g>i</g>, and unlike a drop cap.
    return has_index or bool(pattern(r"[\d+−]").search(left + content + right))


def _name(tag: Tag) -> str:
    return tag.pieces[0].name if isinstance(tag.pieces[0], Code) else ""
