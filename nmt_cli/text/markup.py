"""The inline tags of a line, which may be only a fragment of a document."""

import html
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from nmt_cli.text.words import Edit, Range, pattern

ENTITY = r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][\w.-]{0,40});"
# In plain text, only what could hardly be anything else is a tag.
PLAIN_TAG = (
    r"</?(?P<name>[A-Za-z][\w:.-]*+|\d++)"
    r"""(?:\s++[\w:-]++=(?:"[^"<]*+"|'[^'<]*+'|[\w-]++))*+\s*+/?>"""
)
_TAG = (
    r"</?(?P<name>[\p{L}_][\w:.-]*+|\d++(?=/?>))"
    r"""(?:=\s*+"[^"]*+"|=\s*+'[^']*+'|[^<>=]++|=){0,400}+>"""
    r"|<!--(?:(?!<!--).)*?-->|<!\[CDATA\[(?:(?!<!\[CDATA\[).)*?\]\]>|<[!?][^<>]*+>"
)
_UNTRANSLATED = r"""(?i)\stranslate=["']?no\b|\bnotranslate\b|\smtype=.protected"""
_STOPS = tuple(".!?。！？")
_MAX_DEPTH = 100  # Deeper tags keep their order, but are placed one by one.

# What these hold is code, and stands for a word of the sentence.
_CODE = {"xml": {"ph"}, "html": {"code", "kbd", "samp", "var", "math", "svg"}, "none": set[str]()}
# What these hold is no part of the sentence.
_HIDDEN = {"xml": {"bpt", "ept", "it"}, "html": {"script", "style"}, "none": set[str]()}
VOID = "area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr"
BLOCK = (
    "address|article|aside|blockquote|body|button|caption|d[dlt]|details|div|fig(caption|ure)|"
    "footer|form|h[1-6r]|head|header|html|legend|li|main|nav|[ou]l|option|p|pre|section|summary|"
    "table|t(body|foot|head|[dhr])|title"
)


@dataclass(eq=False)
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
        spaces = _spaces_around(line, start, end)
        separates = after.isalnum() and (before.isalnum() or before in tuple(".,;:!?)>-–—•"))
        return cls(line[start:end], start, end, flag=flag, spaces=spaces, separates=separates)


@dataclass
class Markup:
    """What `parse` has found. Each list is in the order of the line."""

    edits: list[Edit] = field(default_factory=list)  # They take the tags out.
    tags: list[Tag] = field(default_factory=list)  # For each edit, so a pair is here twice.
    code: list[Range] = field(default_factory=list)  # Elements to protect whole.
    breaks: list[int] = field(default_factory=list)  # No sentence goes on across these.

    def add(self, tag: Tag, start: int, end: int, gap: str) -> None:
        self.tags.append(tag)
        self.edits.append((start, end, gap))

    def within(self, start: int, end: int) -> list[Tag]:
        """The tags in this range of the line. Empty if it holds only half of a pair."""
        tags = self.tags[bisect_left(self.edits, (start,)) : bisect_left(self.edits, (end,))]
        return tags if all(start <= tag.start and tag.end <= end for tag in tags) else []


def parse(line: str, kind: str) -> Markup:
    """A tag with no partner stands alone. With `kind` none, it is left in the text."""
    found = list(pattern(PLAIN_TAG if kind == "none" else _TAG).finditer(line))
    names = [(m["name"] or "") if kind == "xml" else (m["name"] or "").lower() for m in found]
    closers = dict(_pairs([m[0] for m in found], names, kind))
    markup, opened, index = Markup(), dict[int, Tag](), 0  # Open pairs, by their closer's index.
    while index < len(found):
        match, name, closer = found[index], names[index], closers.get(index)
        start, end, gap = match.start(), found[closer or index].end(), ""
        if kind != "xml" and re.fullmatch(BLOCK, name):
            markup.breaks.append(start)
            gap = " "
        elif name == "br" and line[max(0, start - 2) : start].rstrip().endswith(_STOPS):
            markup.breaks.append(start)
        untranslated = kind != "none" and pattern(_UNTRANSLATED).search(match[0])
        content = line[match.end() : found[closer].start()] if closer == index + 1 else None
        hidden = name in _HIDDEN[kind] or (content is not None and not content.strip())
        if index in opened:
            markup.add(opened.pop(index), *match.span(), gap)
        elif closer and (name in _CODE[kind] or untranslated):
            markup.code.append((start, end))
            index = closer
        elif closer and hidden:
            tag = Tag.alone(line, start, end)
            tag.separates &= content != ""  # An empty pair may stand inside a word.
            markup.add(tag, start, end, " " if tag.separates else gap)
            index = closer
        elif closer and len(opened) < _MAX_DEPTH:
            opened[closer] = tag = Tag(match[0], start, end, found[closer][0])
            tag.separates = bool(gap) and not any(_spaces_around(line, start, end))
            markup.add(tag, *match.span(), gap)
        elif kind != "none" or match[0].endswith("/>") or name == "br":
            tag = Tag.alone(line, *match.span())
            tag.separates |= name == "br"
            markup.add(tag, *match.span(), " " if tag.separates else gap)
        index += 1
    return markup


def nested(tags: Iterable[Tag]) -> list[Tag]:
    """Give each pair its children. Returns the outermost tags."""
    outermost, opened = list[Tag](), list[Tag]()
    for tag in sorted(tags, key=lambda tag: tag.start):
        while opened and opened[-1].end <= tag.start:
            opened.pop()
        (opened[-1].children if opened else outermost).append(tag)
        if tag.closing:
            opened.append(tag)
    return outermost


def _spaces_around(line: str, start: int, end: int) -> tuple[bool, bool]:
    return line[start - 1 : start].isspace(), line[end : end + 1].isspace()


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
        elif name and not tag.endswith("/>") and (kind == "xml" or not re.fullmatch(VOID, name)):
            opened.append(index)
            counts[name] += 1


def character_of(entity: str) -> str | None:
    """None for one that only its document could explain."""
    character = html.unescape(entity)
    return character if len(character) == 1 else None


def escape(text: str) -> str:
    """XML has no way at all to write most control characters."""
    return html.escape(pattern(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]").sub("", text), False)
