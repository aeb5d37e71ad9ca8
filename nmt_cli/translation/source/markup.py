"""The inline tags of a line, which may be only a fragment of a document."""

import html
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from nmt_cli.text.words import pattern
from nmt_cli.translation.source.tracked import Edit

ENTITY = r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][\w.-]{0,40});"
# In plain text, only what could hardly be anything else is a tag.
PLAIN_TAG = (
    r"</?(?P<name>[A-Za-z][\w:.-]*+|\d++)"
    r"""(?:\s++[\w:-]++=(?:"[^"<]*+"|'[^'<]*+'|[\w-]++))*+\s*+/?>"""
)
_TAG = (
    r"</?(?P<name>[\p{L}_][\w:.-]*+|\d++(?=/?>))"
    r"""(?:=\s*+"[^"]*+"|=\s*+'[^']*+'|[^<>])*+>"""
    r"|<!--(?:(?!<!--).)*?-->|<!\[CDATA\[(?:(?!<!\[CDATA\[).)*?\]\]>|<[!?][^<>]*+>"
)
_UNTRANSLATED = r"""(?i)\stranslate=["']?no\b|\bnotranslate\b|\smtype=.protected"""
_MAX_DEPTH = 100  # Deeper tags keep their order, but are placed one by one.

# What these hold is code, and stands for a word of the sentence.
_CODE = {"xml": {"ph"}, "html": {"code", "kbd", "samp", "var", "math", "svg"}, "none": set[str]()}
# What these hold is no part of the sentence.
_HIDDEN = {"xml": {"bpt", "ept", "it"}, "html": {"script", "style"}, "none": set[str]()}
_VOID = "area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr"
_BLOCK = (
    "address|article|aside|blockquote|body|button|caption|d[dlt]|details|div|fig(caption|ure)|"
    "footer|form|h[1-6r]|head|header|html|legend|li|main|nav|[ou]l|option|p|pre|section|summary|"
    "table|t(body|foot|head|[dhr])|title"
)


@dataclass
class Tag:
    """A pair of tags, or something that stands alone between words. Positions are in the line."""

    text: str
    start: int
    end: int  # Of the closing tag, if there is one.
    closing: str = ""
    children: "list[Tag]" = field(default_factory=list)
    flag: str = "markup"  # For a line in which its place is a guess.
    spaces: tuple[bool, bool] = (False, False)  # Before and after one that stands alone.
    separates: bool = False  # It stands in place of a space, as <br> or <p> may.

    @classmethod
    def alone(cls, line: str, start: int, end: int, flag: str = "markup") -> "Tag":
        before, after = line[start - 1 : start], line[end : end + 1]
        spaces = before.isspace(), after.isspace()
        separates = after.isalnum() and (before.isalnum() or before in tuple(".,;:!?)>-–—•"))
        return cls(line[start:end], start, end, flag=flag, spaces=spaces, separates=separates)


@dataclass
class Markup:
    tags: list[Tag] = field(default_factory=list)  # The outermost.
    edits: list[Edit] = field(default_factory=list)  # They take the tags out.
    code: list[Edit] = field(default_factory=list)  # Elements to protect, with their text.
    breaks: list[int] = field(default_factory=list)  # No sentence goes on across these.

    def add(self, tag: Tag) -> None:
        """One that stands alone, to the pair that it is in."""
        siblings = self.tags
        while pair := next(
            (t for t in siblings if t.closing and t.start < tag.start < t.end), None
        ):
            siblings = pair.children
        siblings.append(tag)


def parse(line: str, kind: str) -> Markup:
    """A tag with no partner stands alone. With `kind` none, it is left in the text."""
    found = list(pattern(PLAIN_TAG if kind == "none" else _TAG).finditer(line))
    names = [(m["name"] or "") if kind == "xml" else (m["name"] or "").lower() for m in found]
    closers = dict(_pairs([m[0] for m in found], names, kind))
    markup, opened, index = Markup(), list[tuple[int, Tag]](), 0
    while index < len(found):
        match, name, closer = found[index], names[index], closers.get(index)
        siblings, gap = opened[-1][1].children if opened else markup.tags, ""
        if kind != "xml" and re.fullmatch(_BLOCK, name):
            markup.breaks.append(match.start())
            gap = " "
        untranslated = kind != "none" and pattern(_UNTRANSLATED).search(match[0])
        is_empty = closer == index + 1 and not line[match.end() : found[closer].start()].strip()
        hidden = is_empty or name in _HIDDEN[kind]
        if opened and opened[-1][0] == index:
            opened.pop()
            markup.edits.append((*match.span(), gap))
        elif closer and (name in _CODE[kind] or untranslated):
            index, start, end = closer, match.start(), found[closer].end()
            markup.code.append((start, end, line[start:end]))
        elif closer and not hidden and len(opened) < _MAX_DEPTH:
            siblings.append(
                tag := Tag(match[0], match.start(), found[closer].end(), found[closer][0])
            )
            opened.append((closer, tag))
            tag.separates = bool(gap)
            markup.edits.append((*match.span(), gap))
        elif kind != "none" or hidden or match[0].endswith("/>") or name == "br":
            index = closer if closer and hidden else index
            siblings.append(tag := Tag.alone(line, match.start(), found[index].end()))
            if is_empty and match.end() == found[index].start():  # It may stand inside a word.
                tag.separates = False
            markup.edits.append((tag.start, tag.end, " " if tag.separates else gap))
        index += 1
    return markup


def _pairs(tags: list[str], names: list[str], kind: str) -> Iterator[tuple[int, int]]:
    """The index of each opening tag, and of its closing one. Pairs never cross."""
    opened, counts = list[int](), Counter[str]()
    for index, (tag, name) in enumerate(zip(tags, names, strict=True)):
        if tag.startswith("</"):
            while counts[name]:
                counts[names[opener := opened.pop()]] -= 1
                if names[opener] == name:
                    yield opener, index
                    break
        elif name and not tag.endswith("/>") and (kind == "xml" or not re.fullmatch(_VOID, name)):
            opened.append(index)
            counts[name] += 1


def character_of(entity: str) -> str | None:
    """None for one that only its document could explain."""
    character = html.unescape(entity)
    return character if len(character) == 1 else None


def escape(text: str) -> str:
    """XML has no way at all to write most control characters."""
    return html.escape(pattern(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]").sub("", text), False)
