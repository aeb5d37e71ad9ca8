"""Keeps a spreadsheet from running a cell's text as a formula."""

import re

# A spreadsheet that splits rows at another separator than the file's ignores its quotation marks.
_CELL_START = r"(?:^|(?<=[;\t\r\n]))"
_FORMULA = r'(?=[ "\xa0]*+[=+\-@＝＋－＠])(?![-+][\d.,]++\Z)'  # A signed number is safe.


def guarded(cell: str, may_split: bool = True) -> str:
    """Put a ' wherever a formula could start. Unless the cell may be split, only its start can."""
    return re.sub((_CELL_START if may_split else r"^\s*+") + _FORMULA, r"\g<0>'", cell)


def unguarded(cell: str) -> str:
    return re.sub(f"{_CELL_START}'{_FORMULA}", "", cell)
