"""Looking up a line or a sentence whose approved translation can stand as it is."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from nmt_cli.text import markup
from nmt_cli.text.normalization import normalize
from nmt_cli.text.pieces import Code, Copied, Piece, Role, bare, shown
from nmt_cli.text.spans import find_spans
from nmt_cli.text.words import PLACEHOLDER, pattern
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
    """Return the exact match. A glossary wins, so a match that lacks a term is only close."""
    if not (match := memory.exact(pieces, context, count)):
        return None
    return match if keeps_terms(glossary, pieces, match.pieces) else None


def approved_line(
    memory: "Memory", glossary: Glossary | None, line: str, kind: str
) -> "ExactMatch | None":
    """Look up a line in this kind of markup. A match whose tags would be escaped is only close."""
    pieces = markup.read(line, kind)
    match = approved(memory, glossary, pieces)
    if not match or kind == "none":
        return match
    if has_tags(_text(match.pieces)) and not has_tags(_text(pieces)):
        return None
    return unescaped(match, shown(pieces))


def keeps_terms(
    glossary: Glossary | None, source: Sequence[Piece], target: Sequence[Piece]
) -> bool:
    """Tell whether a target has its source's terms. A word in a URL or placeholder is no term."""
    if not glossary:
        return True
    text = normalize("".join(bare(piece, PLACEHOLDER) for piece in source))
    translation = normalize("".join(map(bare, target))).casefold()
    spans = find_spans(text, ())
    return all(
        any(normalize(form).casefold() in translation for form in forms)
        for start, end, forms in glossary.find(text)
        if not any(first <= start and end <= last for first, last in spans)
    )


def has_tags(text: str) -> bool:
    return markup.read(text, "none") != [text]


def unescaped(match: "ExactMatch", source: str) -> "ExactMatch":
    """Decode a match's entities, which writing it as markup would escape a second time.

    They stay if the decoded `source` spells an entity too, as a text about HTML may.
    """
    if pattern(markup.ENTITY).search(source):
        return match
    from nmt_cli.memory import inline  # It imports every reader of corpora.

    pieces = [p if isinstance(p, Code | Copied) else inline.unescaped(p) for p in match.pieces]
    return match._replace(pieces=pieces)


def _text(pieces: Sequence[Piece]) -> str:
    """Join the text and the entities, and leave out the tags."""
    return shown([p for p in pieces if isinstance(p, str) or p.role is Role.CHARACTER])
