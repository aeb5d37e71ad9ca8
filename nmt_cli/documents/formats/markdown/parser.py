"""markdown-it, with rules that keep the source of what is not translated."""

import re
from collections.abc import Callable
from functools import cache

from markdown_it import MarkdownIt, rules_block, rules_inline
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from mdit_py_plugins.admon import admon_plugin
from mdit_py_plugins.footnote import footnote_plugin

from nmt_cli.documents.formats.markdown import jsx
from nmt_cli.errors import LineError

_KEPT = re.compile(  # Sites know this syntax, but the parser does not. The groups are codes' roles.
    # A line may hold an alert's kind and title, a container's fence, or a template's tag.
    r"(?P<BLOCK>(?:\n|^)[ \t]*(?:\[!\w+\][+-]?(?: .*)?|:::.*|\{%[^{}]*%\}|\{\{[<%][^{}]*\}\})"
    r"[ \t]*(?:\n|\Z)"
    # These are a template's tag inside a line, a task's box, and a heading's attributes.
    r"|\{%[^{}]*%\}|\A\[[ xX]\] |\{ ?[#:.][^{}]*\}\Z)"
    r"|(?P<MARK>\[\^[^\s\]]+\])"  # This is a footnote.
    # These are a formula, a wiki's link, a template's value, and an emoji's name.
    r"|(?P<WORD>\$\$[^$]+\$\$|\$(?![\s\d])[^$\n]+(?<!\s)\$(?!\d)|\[\[[^\[\]\n]+\]\]"
    r"|\{\{(?:[^{}]|\{[^{}]*+\})*+\}\}|(?<!\w):[a-z][a-z_]+:(?!\w))",
    re.MULTILINE,
)

MAX_DEPTH = 100  # The parser passes over what is deeper. A list and its item count as two.
_SPARE_CELLS = 1000  # A file's rows may lack this many cells, and one more for each character.

Rule = Callable[[StateInline, bool], bool]


@cache
def parser(is_mdx: bool) -> MarkdownIt:
    md = MarkdownIt("commonmark", {"maxNesting": MAX_DEPTH, "inline_definitions": True})
    md.enable(["table", "strikethrough"]).disable("text_join")
    md.use(footnote_plugin, inline=False, move_to_end=False).use(admon_plugin)
    md.block.ruler.before("table", "formula", _formula, {"alt": ["paragraph"]})
    md.block.ruler.at("table", _table, {"alt": ["paragraph", "reference"]})
    md.inline.ruler.before("newline", "kept", _kept)
    md.inline.ruler.at("backticks", _located(rules_inline.backtick))
    md.inline.ruler.at("link", _with_target(rules_inline.link))
    md.inline.ruler.at("image", _located(_with_target(rules_inline.image)))
    md.inline.ruler.at("autolink", _located(_autolink))
    return md.use(jsx.plugin) if is_mdx else md


def _formula(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """Read the lines from $$ to $$ as one block, as some may look like a list or a heading."""

    def text(line: int) -> str:
        return state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]].rstrip()

    if not text(first).startswith("$$") or "$$" in text(first)[2:] or state.is_code_block(first):
        return False
    stands_alone = text(first) == "$$" and (first == 0 or state.isEmpty(first - 1))
    for line in range(first + 1, end):
        if not (text(line) or stands_alone):
            return False
        if "$$" in text(line):
            is_end = bool(re.fullmatch(r"\s*(?:\(\S+\)|\{.*\})?", text(line).partition("$$")[2]))
            if is_end and not silent:
                state.line = line + 1
            return is_end
    return False


def _table(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """Count the cells that rows lack before the parser makes them, which takes much memory."""
    if not rules_block.table(state, first, end, True):
        return False
    if silent:
        return True

    def width(line: int) -> int:
        return state.src[state.bMarks[line] : state.eMarks[line]].strip("| ").count("|") + 1

    columns, enders = width(first + 1), state.md.block.ruler.getRules("blockquote")
    spare = state.env.get("spare_cells", _SPARE_CELLS + len(state.src))
    for line in range(first + 2, end):
        if state.isEmpty(line) or any(ends(state, line, end, True) for ends in enders):
            break
        spare -= max(columns - width(line), 0)
        if spare < 0:
            raise LineError(
                first, "this table's rows lack too many cells. Give each row all its |."
            )
    state.env["spare_cells"] = spare
    return rules_block.table(state, first, end, False)


def _kept(state: StateInline, silent: bool) -> bool:
    # A rule that is silent is asked where a link's text ends, and must not hide its brackets.
    if silent or not (found := _KEPT.match(state.src, state.pos)) or found.end() > state.posMax:
        return False
    token = state.push("kept", "", 0)
    token.content, token.info = re.sub(r"\n[ \t]*", "\n", found[0]), found.lastgroup or ""
    state.pos = found.end()
    return True


def _autolink(state: StateInline, silent: bool) -> bool:
    """Make one token of an autolink, as its text is its target and is not translated."""
    if (found := rules_inline.autolink(state, True)) and not silent:
        state.push("autolink", "", 0)
    return found


def _located(rule: Rule) -> Rule:
    """Make a rule note its token's range, which the parser does not."""

    def located(state: StateInline, silent: bool) -> bool:
        start, count = state.pos, len(state.tokens)
        if (found := rule(state, silent)) and len(state.tokens) > count:
            state.tokens[-1].meta["range"] = start, state.pos
        return found

    return located


def _with_target(rule: Rule) -> Rule:
    """Make a rule note what follows a link's text. If the text names a reference, add that name."""

    def with_target(state: StateInline, silent: bool) -> bool:
        start = state.pos + (state.src[state.pos] == "!")
        if (found := rule(state, silent)) and not silent:
            end = state.md.helpers.parseLinkLabel(state, start)
            target = state.src[end : state.pos]
            target = f"]{state.src[start:end]}]" if target in ("]", "][]") else target
            state.tokens[-1].meta["target"] = target.replace("\n", " ")
        return found

    return with_target
