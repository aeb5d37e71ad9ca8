"""Markdown: CommonMark, with GitHub's tables and footnotes. This file finds its blocks' text."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import Any

from nmt_cli.documents.formats import html
from nmt_cli.documents.formats.markdown import front_matter
from nmt_cli.documents.formats.markdown.inline import Inline
from nmt_cli.documents.formats.markdown.parser import MAX_DEPTH, parser
from nmt_cli.documents.segments import Source, Translate
from nmt_cli.documents.text import Edit, Text

_MAY_WRAP = re.compile(r" (?=[*_\"'„“«(]*(?:[^\W\d_]|`[^`]|\[[^^]|\d+ ))")  # No block starts there.
_UNBROKEN = re.compile(r"(?<!`)(`++).*?\1|<[^<>]*>|\]\([^()]*\)|\$[^$]*\$|\{[^{}]*\}|\\ ")
_LEAST_WIDTH = 40


class Document:
    def __init__(self, source: Source) -> None:
        self._text, self._source = Text(source), source
        body = front_matter.blanked(self._text.text)
        self._lines, self._env = body.split("\n"), dict[str, Any]()
        self._tokens = parser().parse(body, self._env)
        for token in self._tokens:
            if token.map and token.level >= MAX_DEPTH - 1:
                raise self._text.fault(token.map[0] + 1, f"it is nested over {MAX_DEPTH} deep.")

    def write(self, translate: Translate) -> bytes:
        inline = Inline(self._source, self._env.get("references", {}), translate)
        edits, column = list(front_matter.edits_of(self._text, translate)), 0
        for index, token in enumerate(self._tokens):
            column = 0 if token.type == "tr_open" else column
            if token.type not in ("inline", "html_block") or not (token.map and token.content):
                continue
            line, parent = token.map[0], self._tokens[index - 1]
            if token.type == "html_block":
                edits += self._html(token.content.removesuffix("\n"), line, translate)
            elif parent.tag in ("td", "th"):
                cell = token.content.replace("|", "\\|")
                column = self._lines[line].find(cell, column) + len(cell)
                if new := inline.translated(token, f"line {line + 1}"):
                    end = self._text.starts[line] + column
                    edits.append((end - len(cell), end, new.replace("|", "\\|")))
            elif parent.type in ("paragraph_open", "heading_open") and (
                new := inline.translated(token, f"line {line + 1}", parent.markup)
            ):
                edits.append(self._paragraph(token.content, line, new))
        return self._text.write(edits)

    def _paragraph(self, content: str, line: int, new: str) -> Edit:
        """One that was wrapped is wrapped again, to its own width."""
        block, lines = self._block(content, line), new.split("\n")
        if content.count("\n") >= len(lines):
            width = max(_LEAST_WIDTH, *(len(each.strip()) for each in content.split("\n")))
            lines = [part for each in lines for part in _wrapped(each, width)]
        return block.at(0), block.at(len(content)), f"\n{block.prefix}".join(lines)

    def _html(self, content: str, line: int, translate: Translate) -> Iterator[Edit]:
        def place(position: int) -> str:
            return self._text.place(block.at(position))

        block, reader = self._block(content, line), html.Reader(self._source, translate)
        for start, end, new in reader.edits(content, html.tokens_of(content), place):
            new = re.sub(r"\n[ \t]*", f"\n{block.prefix}", new) if block.prefix else new
            yield block.at(start), block.at(end), new

    def _block(self, content: str, line: int) -> "_Block":
        end = line + content.count("\n") + 1
        return _Block(content.split("\n"), self._lines[line:end], self._text.starts[line:end])


class _Block:
    """Its content lacks what its lines start with in the file: indents, bullets and the like."""

    def __init__(self, content: list[str], lines: list[str], starts: list[int]) -> None:
        columns = [line.rfind(own.lstrip()) for own, line in zip(content, lines, strict=True)]
        self.prefix = lines[1][: columns[1]] if len(lines) > 1 else ""  # For a line that is added.
        self._starts = list(accumulate((len(own) + 1 for own in content), initial=0))
        self._indents = [len(own) - len(own.lstrip()) for own in content]
        self._firsts = [start + column for start, column in zip(starts, columns, strict=True)]

    def at(self, position: int) -> int:
        """Where a position of the content is in the file."""
        line = bisect_right(self._starts, position) - 1
        return self._firsts[line] + position - self._starts[line] - self._indents[line]


def _wrapped(text: str, width: int) -> list[str]:
    masked = _UNBROKEN.sub(lambda found: found[0].replace(" ", "\0"), text)
    cuts, last = [-1], -1
    for space in [*(found.start() for found in _MAY_WRAP.finditer(masked)), len(text)]:
        if space - cuts[-1] - 1 > width and last > cuts[-1]:
            cuts.append(last)
        last = space
    return [text[start + 1 : end] for start, end in pairwise([*cuts, len(text)])]
