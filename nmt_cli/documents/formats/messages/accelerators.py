"""The mark before the letter that opens a menu, as in _File or E&xit."""

import re
from typing import NamedTuple

from nmt_cli.text.light_markup import find_pairs
from nmt_cli.text.pieces import Piece
from nmt_cli.text.spans import find_spans

# The mark is before a word, or early in one with a capital. file_name and R&D have none.
_MARK = re.compile(
    r"(?:(?<!\S)|(?<=\b[A-Z])|(?<=\b[A-Z][a-z])|(?<=\b[A-Z][a-z]{2}))"
    r"[_&](?=[^\W\d_][a-z]*(?![\w;]))"
)
_LABEL_WORDS = 8  # A longer message has no accelerator.


class Accelerator(NamedTuple):
    mark: str
    letter: str
    ends_line: bool  # The message ends with a line break, which must stay last.

    def put_into(self, pieces: list[Piece]) -> list[Piece]:
        """Mark the same letter, or else the first Latin one, or else append it, as in 開く(_O)."""
        for letter in (re.escape(self.letter), "[a-z]"):
            for index, piece in enumerate(pieces):
                if isinstance(piece, str) and (at := _search_prose(letter, piece)):
                    marked = piece[: at.start()] + self.mark + piece[at.start() :]
                    return [*pieces[:index], marked, *pieces[index + 1 :]]
        end = len(pieces) - 1 if self.ends_line else len(pieces)
        return [*pieces[:end], f"({self.mark}{self.letter.upper()})", *pieces[end:]]


def without_accelerator(message: str) -> tuple[str, Accelerator | None]:
    found = _MARK.search(message)
    if not found or message.count(found[0]) > 1 or len(message.split()) > _LABEL_WORDS:
        return message, None
    accelerator = Accelerator(found[0], message[found.end()], message.endswith("\n"))
    return message.replace(found[0], ""), accelerator


def _search_prose(letter: str, text: str) -> re.Match[str] | None:
    """Find a letter outside addresses, placeholders and light markup, which a mark would break."""
    kept = [*find_spans(text, ()), *(delimiter for pair in find_pairs(text) for delimiter in pair)]
    matches = re.finditer(letter, text, re.IGNORECASE)
    return next((m for m in matches if not any(a <= m.start() < b for a, b in kept)), None)
