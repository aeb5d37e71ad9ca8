"""A program's messages, in any catalogue: text with placeholders, tags, plurals and layout."""

from typing import NamedTuple

from nmt_cli.documents.formats.messages import icu
from nmt_cli.documents.formats.messages.accelerators import without_accelerator
from nmt_cli.documents.formats.messages.codes import in_order, message_pieces
from nmt_cli.documents.formats.messages.syntaxes import UNKNOWN, Syntax
from nmt_cli.documents.formats.plurals import with_count
from nmt_cli.documents.segments import Translate
from nmt_cli.text.languages import Languages
from nmt_cli.text.pieces import Escape, Piece, written


class Dialect(NamedTuple):
    """How a catalogue spells a message."""

    languages: Languages
    syntax: Syntax = UNKNOWN
    escape: Escape = str  # It writes text for the file, as XML needs.
    has_accelerators: bool = False


def with_whole_characters(text: str) -> str:
    """Join the halves of the characters that a file has written as two escapes of UTF-16."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def translated(
    message: list[Piece],
    dialect: Dialect,
    translate: Translate,
    place: str,
    count: int | None = None,
) -> str:
    """Return a message's translation, or "" if nothing has changed.

    The message may have its file's inline codes. For a plural form, `count` takes that form.
    """
    syntax, escape = dialect.syntax, dialect.escape
    texts = [piece for piece in message if isinstance(piece, str)]
    is_plain = len(message) == len(texts) == 1
    if is_plain and (remembered := translate(message, place, whole=True, count=count)).changed:
        return written(remembered.target, escape)
    is_icu = syntax.is_icu or (not syntax.placeholders and any(map(icu.CHOICE.search, texts)))
    if is_icu and (new := icu.translated(message, dialect.languages, translate, place, escape)):
        return new
    accelerator = None
    if dialect.has_accelerators and is_plain:
        bare, accelerator = without_accelerator(texts[0])
        message = [bare]
    pieces = list[Piece]()
    for part in message:
        pieces += message_pieces(part, syntax, escape) if isinstance(part, str) else [part]
    segment = translate(with_count(pieces, count), place, count=count)
    if not segment.changed:
        return ""
    target = in_order(segment, syntax.can_number)
    target = accelerator.put_into(target) if accelerator else target
    return written(target, lambda text: escape(syntax.escape(text)))
