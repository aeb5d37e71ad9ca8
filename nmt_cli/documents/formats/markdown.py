"""Markdown: CommonMark, with GitHub's tables and footnotes, formulas and front matter."""

import json
import re
from bisect import bisect_right
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import accumulate, pairwise
from typing import Any

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.admon import admon_plugin
from mdit_py_plugins.footnote import footnote_plugin

from nmt_cli.documents.formats import html
from nmt_cli.documents.segments import (
    Code,
    Piece,
    Role,
    Source,
    Translate,
    joined,
    untranslated,
    written,
)
from nmt_cli.documents.text import Edit, Text

_FRONT_MATTER = re.compile(r"(?s)(---|\+\+\+)[ \t]*\n(?=\S)(.*?\n)(?:\1|\.\.\.)[ \t]*(?:\n|\Z)")
_READ_KEYS = ("title", "subtitle", "description", "summary", "excerpt", "sidebar_label")
_KEPT = re.compile(  # What the parser does not know, but sites do.
    # A line with an alert's kind, a container's fence, or a template's tag.
    r"(?P<BLOCK>(?:\n|^)[ \t]*(?:\[!\w+\]|:::.*|\{%.*%\}|\{\{[<%].*\}\})[ \t]*(?:\n|\Z)"
    r"|\A\[[ xX]\] |\{ ?[#:.][^{}]*\}\Z)"  # A task's box, and a heading's attributes.
    r"|(?P<MARK>\[\^[^\s\]]+\])"  # A footnote.
    r"|(?P<WORD>\$\$[^$]+\$\$|\$(?![\s\d])[^$\n]+(?<!\s)\$(?!\d)|\[\[[^\[\]\n]+\]\]"
    r"|\{\{[^{}]*\}\}|\{%[^{}]*%\}|(?<!\w):[a-z][a-z_]+:(?!\w))",
    re.MULTILINE,
)
_MAY_BE_SYNTAX = re.compile(r"[\\`*_\[\]<>&~$#{:\n]|^[\W\d]")
_SYNTAX = re.compile(
    r"[\\`*\[\]<~$#{]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|!\Z|\A[-+>=(:]|(?<=\d)[.)](?= |\Z)"
)
_MAY_WRAP = re.compile(r" (?=[*_\"'„“«(]*(?:[^\W\d_]|`[^`]|\[[^^]|\d+ ))")  # No block starts there.

Rule = Callable[[StateInline, bool], bool]


class Document:
    def __init__(self, source: Source) -> None:
        self._text, self._source = Text(source), source
        text = self._text.text
        self._front = _FRONT_MATTER.match(text)
        if self._front:
            text = "\n" * self._front[0].count("\n") + text[self._front.end() :]
        self._lines, self._env = text.split("\n"), dict[str, Any]()
        self._tokens = _parser().parse(text, self._env)

    def write(self, translate: Translate) -> bytes:
        edits, column = list(self._front_matter(translate)), 0
        for parent, token in pairwise([Token("", "", 0), *self._tokens]):
            column = 0 if token.type == "tr_open" else column
            if not (token.map and token.content) or parent.type == "admonition_title_open":
                continue
            line = token.map[0]
            if token.type == "html_block":
                edits += self._html(token.content.removesuffix("\n"), line, translate)
            elif parent.tag in ("td", "th") and token.type == "inline":
                cell = token.content.replace("|", "\\|")
                column = self._lines[line].find(cell, column) + len(cell)
                if new := self._translated(token, "# ", translate, f"line {line + 1}"):
                    end = self._text.starts[line] + column
                    edits.append((end - len(cell), end, new.replace("|", "\\|")))
            elif token.type == "inline":
                context = "# " * parent.markup.startswith("#")
                if new := self._translated(token, context, translate, f"line {line + 1}"):
                    edits.append(self._paragraph(token.content, line, new))
        return self._text.write(edits)

    def _front_matter(self, translate: Translate) -> Iterator[Edit]:
        """YAML's values that a reader sees. Others, such as a layout's name, are for programs."""
        if not self._front or self._front[1] != "---":
            return
        import yaml

        try:
            root, offset = yaml.compose(self._front[2], yaml.SafeLoader), self._front.start(2)
        except (yaml.YAMLError, RecursionError):
            return
        for key, value in root.value if isinstance(root, yaml.MappingNode) else ():
            if key.value in _READ_KEYS and value.tag.endswith(":str"):
                start, end = offset + value.start_mark.index, offset + value.end_mark.index
                old = self._text.text[start:end].rstrip()
                if (
                    old[0] != "&"
                    and (segment := translate([value.value], self._text.place(start))).changed
                ):
                    new = written(segment.target).strip()
                    is_plain = not value.style and re.fullmatch(r"[^\W\d][\w.,-]*( [\w.,-]+)+", new)
                    yield (
                        start,
                        start + len(old),
                        new if is_plain else json.dumps(new, ensure_ascii=False),
                    )

    def _html(self, content: str, line: int, translate: Translate) -> Iterator[Edit]:
        at, prefix = self._locator(content, line), self._prefix(content, line)
        tokens, place = html.tokens_of(content), self._text.place
        for start, end, new in html.edits_of(
            content, tokens, self._source, translate, lambda n: place(at(n))
        ):
            yield at(start), at(end), re.sub(r"\n[ \t]*", f"\n{prefix}", new) if prefix else new

    def _paragraph(self, content: str, line: int, new: str) -> Edit:
        """One that was wrapped is wrapped again, to its own width."""
        at, lines = self._locator(content, line), content.split("\n")
        if (
            any(not each.endswith(("  ", "\\")) for each in lines[:-1])
            and len(lines) > new.count("\n") + 1
        ):
            width = max(len(each.strip()) for each in lines)
            new = "\n".join(_wrapped(each, max(width, 40)) for each in new.split("\n"))
        return at(0), at(len(content)), new.replace("\n", "\n" + self._prefix(content, line))

    def _locator(self, content: str, line: int) -> Callable[[int], int]:
        """From a place in a block's content to the same in the file, where lines have markers."""
        lines = content.split("\n")
        starts = [0, *accumulate(len(each) + 1 for each in lines)]

        def at(position: int) -> int:
            index = bisect_right(starts, position) - 1
            own, source = lines[index].lstrip(), self._lines[line + index]
            end = source.rfind(own) + len(own)
            return self._text.starts[line + index] + max(
                0, end - (starts[index + 1] - 1 - position)
            )

        return at

    def _prefix(self, content: str, line: int) -> str:
        """What a block's later lines start with: indents, and the markers of quotations."""
        if "\n" not in content:
            return ""
        source = self._lines[line + 1]
        return source[: source.rfind(content.split("\n", 2)[1].lstrip())]

    def _translated(self, inline: Token, context: str, translate: Translate, place: str) -> str:
        """Empty if nothing has changed. No more is escaped than the parser shows to be needed."""
        segment = translate(list(self._pieces(inline, translate, place)), place)
        if not segment.changed:
            return ""
        pieces = _without_empty_emphasis(segment.target)
        for text in (written(pieces), written(pieces, _escape)):
            if not _MAY_BE_SYNTAX.search(text) or self._reads_as(context + text, pieces):
                return text
        # Emphasis cannot start or end everywhere, as in **(a)**b. Its tags in HTML can.
        return written(map(_as_html, pieces), _escape)

    def _reads_as(self, text: str, pieces: list[Piece]) -> bool:
        tokens = _parser().parse(
            text, {"references": ChainMap({}, self._env.get("references", {}))}
        )
        if len(tokens) != 3 or tokens[0].markup != "#" * text.startswith("# "):
            return False
        return _outline(self._pieces(tokens[1], untranslated, "")) == _outline(pieces)

    def _pieces(self, inline: Token, translate: Translate, place: str) -> Iterator[Piece]:
        reader, source = html.Reader(self._source, translate), inline.content
        for token in inline.children or ():
            start, end = token.meta.get("range", (0, 0))
            raw = source[start:end].replace("\n", " ")
            match token.type:
                case "text" | "text_special" if reader.is_kept:
                    yield Code.of(Role.WORD, token.markup or token.content)
                case "text_special" if token.content.isspace():
                    yield Code(Role.SPACE, token.markup, shown=" ")
                case "text" | "text_special":
                    yield token.content
                case "softbreak":
                    yield " "
                case "hardbreak":
                    yield Code.of(Role.BLOCK, "\\\n" if "\\\n" in source else "  \n")
                case "kept":
                    yield Code.of(Role[token.info], token.content)
                case "html_inline":
                    tag = token.content.replace("\n", " ")
                    yield from reader.pieces(
                        (html.tokens_of(tag) or [html.Token(0, "other")])[0], tag, place
                    )
                case "link_open":
                    yield Code.of(Role.OPENS, "[", "link")
                case "link_close":
                    yield Code.of(Role.CLOSES, token.meta["target"], "link")
                case "image":
                    new = self._translated(token, "# ", translate, place)
                    text = f"![{new}{token.meta['target']}" if new else raw
                    yield Code(Role.MARK, text, shown=raw, changed=bool(new))
                case _ if token.nesting:
                    role = Role.OPENS if token.nesting > 0 else Role.CLOSES
                    yield Code.of(role, token.markup, token.tag)
                case _:
                    yield Code.of(Role.WORD, raw)


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"]).disable("text_join")
    parser.use(footnote_plugin, inline=False, move_to_end=False).use(admon_plugin)
    parser.inline.ruler.before("newline", "kept", _kept)
    parser.inline.ruler.at("backticks", _located(rules_inline.backtick))
    parser.inline.ruler.at("link", _with_target(rules_inline.link))
    parser.inline.ruler.at("image", _located(_with_target(rules_inline.image)))
    parser.inline.ruler.at("autolink", _located(_autolink))
    return parser


def _kept(state: StateInline, silent: bool) -> bool:
    # A rule that is silent is asked where a link's text ends, and must not hide its brackets.
    if silent or not (found := _KEPT.match(state.src, state.pos)) or found.end() > state.posMax:
        return False
    token = state.push("kept", "", 0)
    token.content, token.info = re.sub(r"\n[ \t]*", "\n", found[0]), found.lastgroup or ""
    state.pos = found.end()
    return True


def _autolink(state: StateInline, silent: bool) -> bool:
    """One token, as its text is its target."""
    if found := rules_inline.autolink(state, True):
        silent or state.push("autolink", "", 0)
    return found


def _located(rule: Rule) -> Rule:
    """The parser does not say where a token is."""

    def located(state: StateInline, silent: bool) -> bool:
        start, count = state.pos, len(state.tokens)
        if (found := rule(state, silent)) and len(state.tokens) > count:
            state.tokens[-1].meta["range"] = start, state.pos
        return found

    return located


def _with_target(rule: Rule) -> Rule:
    """Keeps what follows a link's text. Where that text names a reference, it is added there."""

    def with_target(state: StateInline, silent: bool) -> bool:
        start = state.pos + (state.src[state.pos] == "!")
        if (found := rule(state, silent)) and not silent:
            end = state.md.helpers.parseLinkLabel(state, start)
            target = state.src[end : state.pos]
            target = f"]{state.src[start:end]}]" if target in ("]", "][]") else target
            state.tokens[-1].meta["target"] = target.replace("\n", " ")
        return found

    return with_target


def _without_empty_emphasis(pieces: list[Piece]) -> list[Piece]:
    kept = list[Piece]()
    for piece in pieces:
        last = kept[-1] if kept else ""
        if _is_emphasis(piece, Role.CLOSES) and _is_emphasis(last, Role.OPENS):
            kept.pop()
        else:
            kept.append(piece)
    return kept


def _is_emphasis(piece: Piece, *roles: Role) -> bool:
    return isinstance(piece, Code) and piece.role in roles and piece.text[0] in "*_~"


def _as_html(piece: Piece) -> Piece:
    if isinstance(piece, Code) and _is_emphasis(piece, Role.OPENS, Role.CLOSES):
        return piece._replace(text=f"<{'/' * (piece.role is Role.CLOSES)}{piece.name}>")
    return piece


def _outline(pieces: Iterable[Piece]) -> list[object]:
    """What must be the same when a translation is read again."""
    bare = ("".join(p.split()) if isinstance(p, str) else p for p in pieces)
    return [p if isinstance(p, str) else (p.role, p.name, p.text.strip()) for p in joined(bare)]


def _escape(text: str) -> str:
    return _SYNTAX.sub(r"\\\g<0>", text)


def _wrapped(text: str, width: int) -> str:
    """Not inside code, a tag or a link's target."""
    whole = [
        found.span()
        for found in re.finditer(r"(`+).*?\1|<[^<>]*>|\]\([^()]*\)|\$[^$]*\$|\{.*?\}", text)
    ]
    spaces = (found.start() for found in _MAY_WRAP.finditer(text))
    cuts, last = [-1], -1
    for space in [*(at for at in spaces if not any(a < at < b for a, b in whole)), len(text)]:
        if space - cuts[-1] - 1 > width and last > cuts[-1]:
            cuts.append(last)
        last = space
    return "\n".join(text[start + 1 : end] for start, end in pairwise([*cuts, len(text)]))
