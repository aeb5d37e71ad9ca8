"""markdown-it, with rules that keep the source of what is not translated."""

import re
from collections.abc import Callable
from functools import cache

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_inline import StateInline
from mdit_py_plugins.admon import admon_plugin
from mdit_py_plugins.footnote import footnote_plugin

_KEPT = re.compile(  # What the parser does not know, but sites do. The groups are codes' roles.
    # A line with an alert's kind, a container's fence, or a template's tag.
    r"(?P<BLOCK>(?:\n|^)[ \t]*(?:\[!\w+\]|:::.*|\{%[^{}]*%\}|\{\{[<%][^{}]*\}\})[ \t]*(?:\n|\Z)"
    # A template's tag inside a line, a task's box, or a heading's attributes.
    r"|\{%[^{}]*%\}|\A\[[ xX]\] |\{ ?[#:.][^{}]*\}\Z)"
    r"|(?P<MARK>\[\^[^\s\]]+\])"  # A footnote.
    # A formula, a wiki's link, a template's value, or an emoji's name.
    r"|(?P<WORD>\$\$[^$]+\$\$|\$(?![\s\d])[^$\n]+(?<!\s)\$(?!\d)|\[\[[^\[\]\n]+\]\]"
    r"|\{\{[^{}]*\}\}|(?<!\w):[a-z][a-z_]+:(?!\w))",
    re.MULTILINE,
)

MAX_DEPTH = 100  # The parser passes over what is deeper. A list and its item count as two.

Rule = Callable[[StateInline, bool], bool]


@cache
def parser() -> MarkdownIt:
    md = MarkdownIt("commonmark", {"maxNesting": MAX_DEPTH})
    md.enable(["table", "strikethrough"]).disable("text_join")
    md.use(footnote_plugin, inline=False, move_to_end=False).use(admon_plugin)
    md.inline.ruler.before("newline", "kept", _kept)
    md.inline.ruler.at("backticks", _located(rules_inline.backtick))
    md.inline.ruler.at("link", _with_target(rules_inline.link))
    md.inline.ruler.at("image", _located(_with_target(rules_inline.image)))
    md.inline.ruler.at("autolink", _located(_autolink))
    return md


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
    if (found := rules_inline.autolink(state, True)) and not silent:
        state.push("autolink", "", 0)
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
