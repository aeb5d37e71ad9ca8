"""The mark before the letter that opens a menu, as in _File or E&xit."""

import re
from typing import NamedTuple

from nmt_cli.text.pieces import Piece

# The mark is before a word, or early in one with a capital. file_name and R&D have none.
_MARK = re.compile(
    r"(?:(?<!\S)|(?<=\b[A-Z])|(?<=\b[A-Z][a-z])|(?<=\b[A-Z][a-z]{2}))"
    r"[_&](?=[^\W\d_][a-z]*(?![\w;]))"
)
_LABEL_WORDS = 8  # A longer message has no accelerator.


class Accelerator(NamedTuple):
    mark: str
    letter: str
    ends_line: bool

    def put_into(self, pieces: list[Piece]) -> list[Piece]:
        """Mark the same letter, or else the first Latin one, or else add it as Japanese does."""
        for letter in (re.escape(self.letter), "[a-z]"):
            for index, piece in enumerate(pieces):
                if isinstance(piece, str) and (at := re.search(letter, piece, re.IGNORECASE)):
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
