"""Keeping text from becoming a template's code, while the source's own tags stay live."""

import re

from nmt_cli.documents.segments import Segment
from nmt_cli.text.pieces import Escape, Piece, joined

# This matches a tag of Jinja, Liquid, Mustache, ERB or the like, or else a part of one.
_TAG = re.compile(r"((?:\$t\(|[$#]?\{++(?:[^{}]{0,500}+\}++|[%#])?|\}++|<%(?:[^%]{0,500}+%>)?|%>))")
_INSIDE_OPENER = re.compile(r"(?<=\{)(?=[{%#])|(?<=<)(?=%)|(?<=\$)(?=\{|t\()")
_WORD_JOINER = "\u2060"


def except_own_tags(source: str, escape: Escape) -> Escape:
    """Make an escape that leaves a tag as it is if `source` spells it in that way."""

    def escaped(text: str) -> str:
        parts = _TAG.split(text)
        own = set(_TAG.findall(" ".join(source.split()))) if len(parts) > 1 else set()
        return "".join(
            part if " ".join(part.split()) in own else escape(part) for part in parts if part
        )

    return escaped


def with_entities(text: str) -> str:
    """Escape what starts or ends a tag in HTML or Markdown. A template ignores a backslash."""
    text = text.replace("{", "&#123;").replace("}", "&#125;")
    return text.replace("<%", "&lt;%").replace("<?", "&lt;?")


def defused(segment: Segment) -> list[Piece]:
    """Return the target for a format with no escapes. An invisible character breaks new tags."""
    if segment.corrected:
        return segment.target
    source = "".join(piece for piece in segment.source if isinstance(piece, str))
    escape = except_own_tags(source, lambda text: _INSIDE_OPENER.sub(_WORD_JOINER, text))
    return [escape(piece) if isinstance(piece, str) else piece for piece in joined(segment.target)]
