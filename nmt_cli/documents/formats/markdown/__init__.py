"""Markdown: CommonMark, with GitHub's tables and footnotes. This file finds its blocks' text."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import accumulate, chain, pairwise
from typing import Any, ClassVar

from markdown_it.token import Token

from nmt_cli.documents.formats import html
from nmt_cli.documents.formats.markdown import front_matter
from nmt_cli.documents.formats.markdown.inline import LINK_TITLE, Inline, link_title
from nmt_cli.documents.formats.markdown.parser import MAX_DEPTH, parser
from nmt_cli.documents.segments import Source, Translate
from nmt_cli.documents.text import Text
from nmt_cli.documents.units import SplicedDocument, Unit, running_text
from nmt_cli.errors import LineError
from nmt_cli.text.words import pattern

# A line may end at such a space, as what follows it starts no block.
_MAY_WRAP = re.compile(r" (?=[*_\"'„“«(]*(?:[^\W\d_]|`[^`]|\[[^^]|\d+ ))")
_UNBROKEN = re.compile(
    r"(?<!`)(`++).*?\1|<[^<>]*>|\]\([^()]*\)|\$[^$]*\$|\{[^{}]*\}|\\ |^(?::::|\[!\w+\]).*"
)
_LEAST_WIDTH = 40
_HARD_BREAK = re.compile(r"(?<! )  ++\n")
_EMPTY_PARAGRAPH = [Token("html_inline", "", 0, content=tag) for tag in ("<p>", "</p>")]


class Document(SplicedDocument):
    is_mdx: ClassVar[bool] = False

    def __init__(self, source: Source) -> None:
        self._text = Text(source)
        super().__init__(self._text)
        body, env = front_matter.blanked(self._text.text), dict[str, Any]()
        self._lines = body.split("\n")
        try:
            tokens = parser(self.is_mdx).parse(body, env)
        except LineError as error:
            raise error.in_file(str(source.path)) from None
        for token in tokens:
            if token.map and token.level >= MAX_DEPTH - 1:
                raise self._text.fault(token.map[0] + 1, f"it is nested over {MAX_DEPTH} deep.")
        self._inline = Inline(source, env.get("references", {}), self.is_mdx)
        self._anchors = Counter[str]()
        self._reader = html.Reader(source)  # An element may reach over several blocks.
        for start, end, unit in chain(front_matter.units_of(self._text), self._units(tokens)):
            self._add(start, end, unit)

    def _units(self, tokens: list[Token]) -> Iterator[tuple[int, int, Unit]]:
        column = 0
        for index, token in enumerate(tokens):
            column = 0 if token.type == "tr_open" else column
            if token.type == "jsx_lines":
                self._read_tags(token.children or ())
            if not token.map or token.type not in ("inline", "html_block", "definition"):
                continue
            line, parent = token.map[0], tokens[index - 1]
            if token.type == "definition" and token.meta["title"]:
                yield from self._title(token.map[1] - 1, rf"{LINK_TITLE}\s*$", link_title)
            elif token.type == "html_block":
                yield from self._html(token.content.removesuffix("\n"), line)
            elif not token.content or self._is_kept(token):
                continue
            elif parent.type == "admonition_title_open":
                yield from self._title(line, r'"(.+)"\s*$', self._admonition_title)
            elif parent.tag in ("td", "th"):
                cell, place = token.content.replace("|", "\\|"), f"line {line + 1}"
                column = self._lines[line].find(cell, column) + len(cell)
                end = self._text.starts[line] + column
                translate = partial(self._translated_cell, token, place)
                yield end - len(cell), end, running_text(place, cell, translate, "cell")
            elif parent.type in ("paragraph_open", "heading_open"):
                yield self._paragraph(token, line, parent.markup)

    def _is_kept(self, inline: Token) -> bool:
        """Tell whether a text is in an element that is not translated, which it may then end."""
        if self._reader.kept_as:
            self._read_tags(_EMPTY_PARAGRAPH)  # The page has these, and they end an earlier <p>.
        if not self._reader.kept_as:
            return False
        self._read_tags(inline.children or ())
        return True

    def _read_tags(self, tokens: Iterable[Token]) -> None:
        for token in tokens:
            if token.type == "html_inline":
                self._reader.read(html.tokens_of(token.content)[0], token.content)
            elif token.type == "jsx":
                self._reader.read(token.meta["tag"], token.content)

    def _title(
        self, line: int, title: str, translated: Callable[[str, str, Translate], str]
    ) -> Iterator[tuple[int, int, Unit]]:
        """Yield the unit of a title, if the pattern `title` finds one in the line as its group."""
        if found := re.search(title, self._lines[line]):
            start, place = self._text.starts[line] + found.start(1), f"line {line + 1}"
            unit = running_text(place, found[1], partial(translated, found[1], place), "title")
            yield start, start + len(found[1]), unit

    def _admonition_title(self, title: str, place: str, translate: Translate) -> str:
        new = self._inline.admonition_title(title, place, translate)
        return new if '"' in title else new.replace('"', "&quot;")

    def _translated_cell(self, token: Token, place: str, translate: Translate) -> str:
        new = self._inline.translated(token, place, translate) or token.content
        return new.replace("|", "\\|")

    def _paragraph(self, token: Token, line: int, marker: str) -> tuple[int, int, Unit]:
        """Make the unit of a paragraph or, if it has a `marker`, of a heading."""
        content, place = token.content, f"line {line + 1}"
        block = self._block(content, line)
        start, end = block.at(0), block.at(len(content))

        def translated(translate: Translate) -> str:
            if not (new := self._inline.translated(token, place, translate, marker)):
                return self._text.cut(start, end)
            lines = new.split("\n")
            if content.count("\n") >= len(lines):  # It was wrapped, and keeps its width.
                width = max(_LEAST_WIDTH, *(len(each.strip()) for each in content.split("\n")))
                both = zip(lines, self._masked(new).split("\n"), strict=True)
                lines = [part for each, masked in both for part in _wrapped(each, masked, width)]
            return f"\n{block.prefix}".join(lines)

        unit = running_text(place, self._text.cut(start, end), translated)
        # The content lacks the > that a quotation's lines have.
        words = "\n".join(" ".join(part.split()) for part in _HARD_BREAK.split(content))
        unit = unit._replace(source=words, wording=words)
        return (
            start,
            end,
            unit._replace(key="heading", anchor=self._anchor(token)) if marker else unit,
        )

    def _masked(self, text: str) -> str:
        """Put a NUL for each space at which a line must not end."""
        return "\n".join(
            _UNBROKEN.sub(lambda found: found[0].replace(" ", "\0"), line)
            for line in text.split("\n")
        )

    def _anchor(self, heading: Token) -> str:
        """Name a heading as GitHub does, unless it has a name such as {#install}."""
        if own := re.search(r"\{(?:/\*)? ?#([^\s{}*]+)[^{}]*\}$", heading.content):
            return own[1]
        words = (t.content for t in heading.children or () if t.type.startswith(("text", "code")))
        name = pattern(r"[^\w\- ]").sub("", "".join(words).lower()).replace(" ", "-")
        earlier = self._anchors[name]
        self._anchors[name] += 1
        return f"{name}-{earlier}" if earlier else name

    def _html(self, content: str, line: int) -> Iterator[tuple[int, int, Unit]]:
        block = self._block(content, line)

        def place(position: int) -> str:
            return self._text.place(block.at(position))

        def translated(unit: Unit, old: str, translate: Translate) -> str:
            if (new := unit.translate(translate)) == unit.text:
                return old
            return re.sub(r"\n[ \t]*", f"\n{block.prefix}", new) if block.prefix else new

        for first, last, unit in self._reader.units(content, place):
            start, end = block.at(first), block.at(last)
            old = self._text.cut(start, end)
            yield start, end, unit._replace(text=old, translate=partial(translated, unit, old))

    def _block(self, content: str, line: int) -> "_Block":
        end = line + content.count("\n") + 1
        return _Block(content.split("\n"), self._lines[line:end], self._text.starts[line:end])


class _Block:
    """A block's content, which lacks the indents and bullets that its lines have in the file."""

    def __init__(self, content: list[str], lines: list[str], starts: list[int]) -> None:
        columns = [line.rfind(own.lstrip()) for own, line in zip(content, lines, strict=True)]
        self.prefix = lines[1][: columns[1]] if len(lines) > 1 else ""  # A new line starts with it.
        self._starts = list(accumulate((len(own) + 1 for own in content), initial=0))
        self._indents = [len(own) - len(own.lstrip()) for own in content]
        self._firsts = [start + column for start, column in zip(starts, columns, strict=True)]

    def at(self, position: int) -> int:
        """Return where a position of the content is in the file."""
        line = bisect_right(self._starts, position) - 1
        return self._firsts[line] + position - self._starts[line] - self._indents[line]


def _wrapped(text: str, masked: str, width: int) -> list[str]:
    cuts, last = [-1], -1
    for space in [*(found.start() for found in _MAY_WRAP.finditer(masked)), len(text)]:
        if space - cuts[-1] - 1 > width and last > cuts[-1]:
            cuts.append(last)
        last = space
    return [text[start + 1 : end] for start, end in pairwise([*cuts, len(text)])]
