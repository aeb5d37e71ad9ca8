"""The parser's rules for what MDX adds to Markdown: modules' statements, expressions and JSX."""

import re

from markdown_it import MarkdownIt, rules_block
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from nmt_cli.documents.formats import html
from nmt_cli.errors import LineError

_MAX_DEPTH = 100
# It matches a brace, a blank line, or a string or comment, in which braces do not count.
# JSX has prose too, so the apostrophe in "don't" starts no string, and a URL's // no comment.
_SCRIPT_TOKEN = re.compile(
    r"""[{}]|\\.|(?<!\w)(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')"""
    r"|`(?:[^`\\]|\\.)*+`|/\*(?:.*?\*/|.*)|(?<![:\w])//[^\n]*+|(?P<blank>\n[ \t]*+(?=\n))",
    re.DOTALL,
)
_STATEMENT = re.compile(r"(?:import|export) ")
_CONTINUATION = re.compile(r"\n(?:[ \t]++\S|[)\]])")  # It continues a statement after a blank line.
_TAG_START = re.compile(r"<(/?)(?:([^\W\d][\w$.:-]*+)|(?=>))")
_PROPS = re.compile(r"""(?:[\s\w$:=-]++|"[^"]*+"|'[^']*+')*+""")
_TAG_END = re.compile(r"(?:/\s*+)?>")
_NO_TRANSLATE_PROP = re.compile(r"""\s(translate|class)(?:Name)?=["']([^"']*+)""")
_CODE_COMPONENTS = ("Code", "CodeBlock", "InlineCode", "Kbd", "Pre")
_SPACE = re.compile(r"""\{\s*(["']) \1\s*\}""")
_OPENER = re.compile("[<{]")
_BLANKS = re.compile(r"[ \t]*+")
_BETWEEN_ELEMENTS = re.compile(r"(?<=>)\n[ \t]*+(?=<[^/])")


class UnclosedError(Exception):
    """An expression or a comment has no end. The argument is how it starts."""


def plugin(md: MarkdownIt) -> None:
    md.disable(["code", "html_block", "html_inline", "lheading"])
    ends = ["paragraph", "reference", "blockquote"]
    md.block.ruler.before("table", "statements", _statements)
    md.block.ruler.before("table", "jsx_lines", _jsx_lines, {"alt": ends})
    md.block.ruler.at("paragraph", _paragraph)
    md.inline.ruler.after("kept", "jsx", _jsx)


def masked(text: str) -> str:
    """Replace the spaces in and after tags and expressions with NULs, so no line wraps there."""
    parts, at = list[str](), 0
    while found := _OPENER.search(text, at):
        try:
            end = _end(text, found.start()) or found.end()
        except UnclosedError:  # It is in code or in a formula.
            end = len(text)
        end = _skip(_BLANKS, text, end)
        parts += text[at : found.start()], text[found.start() : end].replace(" ", "\0")
        at = end
    return "".join(parts) + text[at:]


def as_prose(text: str) -> str:
    """Escape a paragraph that starts with `import` or `export`, which MDX would run."""
    if _STATEMENT.match(text):
        return f"&#{ord(text[0])};{text[1:]}"
    return text


def _statements(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """Read `import` and `export` up to a blank line that is outside any braces."""
    start, depth = state.bMarks[first], 0
    if state.level or not _STATEMENT.match(state.src, start):
        return False
    for found in _SCRIPT_TOKEN.finditer(state.src, start):
        depth += {"{": 1, "}": -1}.get(found[0], 0)
        if found["blank"] and depth <= 0 and not _CONTINUATION.match(state.src, found.end()):
            state.line = first + 1 + state.src.count("\n", start, found.start())
            return True
    if depth > 0:
        raise LineError(first, "this statement has a { with no }.")
    state.line = end
    return True


def _jsx_lines(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """Read a line that has only tags and expressions. Each of them may go on in further lines."""
    start = at = state.bMarks[first] + state.tShift[first]
    tokens = list[Token]()
    while at < len(state.src) and state.src[at] != "\n":
        if not (stop := _end(state.src, at)):
            return False
        tokens.append(_token(state.src[at:stop]))
        at = _skip(_BLANKS, state.src, stop)
    if tokens and not silent:
        state.line = min(first + 1 + state.src.count("\n", start, at), end)
        block = state.push("jsx_lines", "", 0)
        block.map, block.children = [first, state.line], tokens
    return bool(tokens)


def _paragraph(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """Read a paragraph, or a heading that is underlined."""
    last = _paragraph_end(state, first)
    if rules_block.lheading(state, first, min(last + 1, end), silent):
        return True
    state.line = last
    state.push("paragraph_open", "p", 1).map = [first, last]
    inline = state.push("inline", "", 0)
    inline.content = state.getLines(first, last, state.blkIndent, False).strip(" \t")
    inline.map, inline.children = [first, last], []
    state.push("paragraph_close", "p", -1)
    return True


def _paragraph_end(state: StateBlock, first: int) -> int:
    """Return the line after a paragraph. A block ends it at any indent, except inside a tag."""
    terminators, parent = state.md.block.ruler.getRules("paragraph"), state.parentType
    state.parentType = "paragraph"
    line, tag_end = first, 0
    while line < state.lineMax and not state.isEmpty(line):
        start = state.bMarks[line] + state.tShift[line]
        if start >= tag_end:
            may_end = line > first and state.sCount[line] >= 0
            if may_end and any(ends(state, line, state.lineMax, True) for ends in terminators):
                break
            tag_end = _end(state.src, start)
        line += 1
    state.parentType = parent
    return max(line, first + 1)


def _jsx(state: StateInline, silent: bool) -> bool:
    if between := _BETWEEN_ELEMENTS.match(state.src, state.pos):
        end, token = between.end(), Token("kept", "", 0, content="\n", info="BLOCK")
    elif 0 < (end := _end(state.src, state.pos)) <= state.posMax:
        token = _token(re.sub(r"\n[ \t]*+", "\n", state.src[state.pos : end]))
    else:
        return False
    if not silent:
        pushed = state.push(token.type, "", 0)
        pushed.content, pushed.info, pushed.meta = token.content, token.info, token.meta
    state.pos = end
    return True


def _token(text: str) -> Token:
    """Make the token of a tag, an expression or a comment. A component counts as a <span>."""
    if not (found := _TAG_START.match(text)):
        role = "MARK" if text.startswith(("{/*", "<!")) else "WORD"
        return Token("kept", "", 0, content=text, info="SPACE" if _SPACE.fullmatch(text) else role)
    name = found[2] or ""
    if not re.fullmatch(r"[a-z][a-z\d]*", name):
        name = "code" if name in _CODE_COMPONENTS else "span"
    tag = html.Token(
        0, "end" if found[1] else "start", name, dict(_NO_TRANSLATE_PROP.findall(text))
    )
    return Token("jsx", "", 0, content=text, meta={"tag": tag})


def _end(text: str, start: int) -> int:
    """Return where the tag, expression or comment at `start` ends, or 0 if none is there."""
    if text[start] == "{":
        return _expression_end(text, start)
    if text.startswith("<!--", start):  # Docusaurus and MDX 1 allow HTML's comments.
        if (end := text.find("-->", start)) < 0:
            raise UnclosedError(text[start : start + 30])
        return end + len("-->")
    if not (found := _TAG_START.match(text, start)):
        return 0
    at = _skip(_PROPS, text, found.end())
    while text.startswith("{", at):
        at = _skip(_PROPS, text, _expression_end(text, at))
    closing = _TAG_END.match(text, at)
    return closing.end() if closing else 0


def _expression_end(text: str, start: int) -> int:
    depth = 0
    for found in _SCRIPT_TOKEN.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(found[0], 0)
        if depth == 0:
            return found.end()
        if depth > _MAX_DEPTH:
            break
    raise UnclosedError(text[start : start + 30])


def _skip(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    return found.end() if found else at
