"""Looking up a line or a sentence whose approved translation can stand as it is."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from nmt_cli.text.pieces import Piece, bare
from nmt_cli.translation.glossary import Glossary

if TYPE_CHECKING:
    from nmt_cli.memory import ExactMatch, Memory


def approved(
    memory: "Memory",
    glossary: Glossary | None,
    pieces: Sequence[Piece],
    context: str = "",
    count: int | None = None,
) -> "ExactMatch | None":
    """A glossary wins over the memory, so a match that lacks one of its terms is only close."""
    if not (match := memory.exact(pieces, context, count)):
        return None
    source, target = ("".join(map(bare, side)) for side in (pieces, match.pieces))
    target = " ".join(target.split()).casefold()
    for _, _, forms in glossary.find(source) if glossary else ():
        if not any(form.casefold() in target for form in forms):
            return None
    return match
