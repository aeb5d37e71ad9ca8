"""Reading a line's tags and entities as pieces, and writing pieces as a line.

The markup is xml, html, or none for plain text. A line may be only a fragment of a document.
"""

import html
import re
from collections import Counter
from collections.abc import Iterator

from nmt_cli.text.pieces import Code, Copied, Piece, Role
from nmt_cli.text.words import pattern, stands_for_space

MARKUPS = ("none", "xml", "html")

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
_UNTRANSLATED = re.compile(r"""(?i)\stranslate=["']?no\b|\bnotranslate\b|\smtype=.protected""")
_ICON = (
    r"""(?i)<(?:mat|md|v)-icon\b|\sclass=(?:["'][^"']*)?(?<![\w-])"""
    r"(?:material-(?:icons|symbols)|google-(?:symbols|material-icons))"
)

# What these elements hold is code, and stands for a word of the sentence.
_CODE = {"xml": {"ph"}, "html": {"code", "kbd", "samp", "var", "math", "svg"}}
# What these elements hold is no part of the sentence.
_HIDDEN = {"xml": {"bpt", "ept", "it"}, "html": {"script", "style"}}
VOID = "area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr"
BLOCK = (
    "address|article|aside|blockquote|body|button|caption|d[dlt]|details|div|fig(caption|ure)|"
    "footer|form|h[1-6r]|head|header|html|legend|li|main|nav|[ou]l|option|p|pre|section|summary|"
    "table|t(body|foot|head|[dhr])|title"
)


def read(line: str, markup: str) -> list[Piece]:
    """Read a line. In plain text, entities and inline tags with no partner stay text."""
    pieces, at = list[Piece](), 0
    for start, code in _tags(line, markup) if "<" in line else ():
        pieces += *_with_entities(line[at:start], markup), code
        at = start + len(code.text)
    return [*pieces, *_with_entities(line[at:], markup)]


def write(piece: Piece, markup: str) -> str:
    if isinstance(piece, Code):
        return piece.text
    if markup == "none" or isinstance(piece, Copied):
        return piece
    return escape(piece).replace("{", "&#123;")  # Text must not become a template's code.


def escape(text: str) -> str:
    """Write text for XML or HTML. Most control characters are dropped, as XML cannot hold them."""
    return html.escape(pattern(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]").sub("", text), False)


def is_icon(tag: str) -> bool:
    """Tell whether an HTML start tag's content is a name that an icon font draws as a picture."""
    return bool(pattern(_ICON).search(tag))


def _tags(line: str, markup: str) -> Iterator[tuple[int, Code]]:
    """Yield a code, and its start, for each tag and for each element that is kept whole."""
    tags = list(pattern(PLAIN_TAG if markup == "none" else _TAG).finditer(line))
    names = [(m["name"] or "") if markup == "xml" else (m["name"] or "").lower() for m in tags]
    closers = dict(_pairs([tag[0] for tag in tags], names, markup))
    closing, done = set(closers.values()), 0
    for index, (tag, name) in enumerate(zip(tags, names, strict=True)):
        start, end = tag.span()
        if start < done:
            continue
        content = ""
        is_block = markup != "xml" and bool(re.fullmatch(BLOCK, name))
        if index in closers:
            role, closer = Role.OPENS, tags[closers[index]]
            is_hidden = name in _HIDDEN.get(markup, ()) or (markup == "html" and is_icon(tag[0]))
            if is_hidden and end < closer.start():
                role, end = _role_alone(line, start, closer.end()), closer.end()
            elif markup != "none" and (name in _CODE[markup] or _UNTRANSLATED.search(tag[0])):
                role, end = Role.WORD, closer.end()
                content = line[tag.end() : closer.start()] if name == "ph" else ""
        elif index in closing:
            role = Role.CLOSES
        elif name == "br":
            role = Role.BREAK
        elif markup != "none" or tag[0].endswith("/>"):
            role = _role_alone(line, start, end)
        elif is_block:
            role = Role.WORD  # As in "Cannot open <title>", it may be a placeholder.
        else:
            continue
        text, done = line[start:end], end
        yield start, Code(role, text, name, content or text, block=is_block)


def _role_alone(line: str, start: int, end: int) -> Role:
    return Role.SPACE if stands_for_space(line, start, end) else Role.MARK


def _pairs(tags: list[str], names: list[str], markup: str) -> Iterator[tuple[int, int]]:
    """Yield the index of each opening tag and that of its closing tag. Pairs never cross."""
    opened, counts = list[int](), Counter[str]()
    for index, (tag, name) in enumerate(zip(tags, names, strict=True)):
        if tag.startswith("</"):
            while counts[name]:
                counts[names[opener := opened.pop()]] -= 1
                if names[opener] == name:
                    yield opener, index
                    break
        elif name and not tag.endswith("/>") and (markup == "xml" or not re.fullmatch(VOID, name)):
            opened.append(index)
            counts[name] += 1


def _with_entities(text: str, markup: str) -> Iterator[Piece]:
    """Read the entities in a text. One that HTML does not define is kept as a word."""
    at = 0
    for entity in pattern(ENTITY).finditer(text) if markup != "none" else ():
        character = html.unescape(entity[0])
        yield text[at : entity.start()]
        if len(character) == 1 and character != "\ufffc":
            yield Code(Role.CHARACTER, entity[0], shown=character)
        else:
            yield Code.of(Role.WORD, entity[0])
        at = entity.end()
    yield text[at:]
