"""Keeping a translated site working: its links to headings, pictures and other files."""

import html
import os
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from urllib.parse import quote, unquote

from nmt_cli.documents.formats import SUFFIXES
from nmt_cli.documents.pairing import Pairing
from nmt_cli.documents.updating.record import Output

_URL = r"""(?P<url>[^\s"'()<>]++)"""
_CSS = rf"""(?:\burl\(\s*+["']?|@import\s++["']){_URL}"""
_TAG = re.compile(r"<[a-zA-Z][^<>]*+>")
_ATTRIBUTE = re.compile(r"""(?i)\s(href|src|srcset|poster|data)\s*=\s*("[^"]*"|'[^']*'|[^\s>]+)""")
_MARKDOWN_LINK = re.compile(
    r"(?m)^[ >]*(`{3,}+|~{3,}+)(?s:.*?)(?:\1|\Z)|(`++)[^\n]*?\2"  # Code has no links.
    r"|(?:\]\(\s*+|^[ >]*\[[^\]^][^\]]*+\]:[ \t]*+)(?:<(?P<spaced>[^<>\n]*+)>|(?P<url>[^\s()]++))"
    rf"|(?P<tag>{_TAG.pattern})"
)
# JavaScript names a file of its own by a path that starts with a dot.
_MODULE = re.compile(r"""(?:\bfrom |^import |\brequire\()["'](?P<module>\.[^"'\n]*+)""")
_MDX_LINK = re.compile(f"{_MARKDOWN_LINK.pattern}|{_MODULE.pattern}")
_PAGE_NAMES = (
    "{}",
    *(f"{{}}{name}.md{x}" for name in ("", "/index", "/README", "/_index") for x in ("", "x")),
)

Relink = Callable[[str], str]


class Site:
    """The outputs of one direction. `copies` collects the other files that they point to."""

    def __init__(self, pairings: list[Pairing], recorded: Callable[[Path], Output | None]) -> None:
        self._outputs = {_full(each.source): _full(each.output) for each in pairings}
        self._planned = set(self._outputs.values())
        self._recorded = recorded
        self._renamed = dict[Path, Mapping[str, str]]()
        self.copies = dict[Path, Pairing]()  # The keys are where they go.

    def relinker(self, pairing: Pairing) -> Relink:
        """Return what makes the links in a part of an output work. It may be applied twice."""
        mend = partial(self._mended, pairing)
        match SUFFIXES.get(pairing.source.suffix.lower()):
            case "markdown":
                return partial(_in_markdown, _MARKDOWN_LINK, mend)
            case "markdown.mdx":
                return partial(_in_markdown, _MDX_LINK, mend)
            case "html":
                return lambda text: _in_css(mend, _TAG.sub(lambda tag: _in_tag(mend, tag[0]), text))
        return str

    def forget_headings(self) -> None:
        self._renamed.clear()

    def all_copies(self) -> Iterator[Pairing]:
        """Yield the files to copy, with those that style sheets among them point to."""
        done = set[Path]()
        while waiting := [each for path, each in self.copies.items() if path not in done]:
            for pairing in waiting:
                done.add(_full(pairing.output))
                if pairing.source.suffix.lower() == ".css" and os.access(pairing.source, os.R_OK):
                    _in_css(partial(self._mended, pairing), pairing.source.read_text("latin-1"))
                yield pairing

    def _mended(self, pairing: Pairing, url: str) -> str:
        address, _, fragment = url.partition("#")
        path, mark, query = address.partition("?")
        if re.match(r"[a-zA-Z][\w+.-]*:|/", path) or "\0" in unquote(path):
            return url
        page = _full(pairing.output)
        if path:
            page = self._follow(pairing, name := unquote(path))
            if page != _full(pairing.output.parent / name):
                path = quote(Path(os.path.relpath(page, pairing.output.parent)).as_posix())
        if fragment and (heading := self._headings(page).get(unquote(fragment))):
            return f"{path}{mark}{query}#{heading}"
        return path + url[len(address.partition("?")[0]) :]

    def _follow(self, pairing: Pairing, name: str) -> Path:
        """Return where a relative link of an output should lead, and note a file to copy there."""
        original, target = _full(pairing.source.parent / name), _full(pairing.output.parent / name)
        if target in self._planned or os.path.lexists(target) or not os.path.isfile(original):  # noqa: PTH113
            return target
        if original in self._outputs:
            return self._outputs[original]
        if not original.is_relative_to(_full(pairing.source_root)):
            return original
        if original.resolve().is_relative_to(pairing.source_root.resolve()):
            self.copies[target] = pairing._replace(source=original, output=target)
        return target

    def _headings(self, page: Path) -> Mapping[str, str]:
        """Map the names that a page's headings have had to those that they have now."""
        if page not in self._renamed:
            stem = str(page).removesuffix(".html")
            outputs = (self._recorded(Path(name.format(stem))) for name in _PAGE_NAMES)
            output = next(filter(None, outputs), None)
            names = [entry.anchors for entry in output.entries if entry.anchors] if output else []
            now = {own[0] for own in names}
            self._renamed[page] = {old: own[0] for own in names for old in own if old not in now}
        return self._renamed[page]


def _in_markdown(links: re.Pattern[str], mend: Relink, text: str) -> str:
    def replace_module(found: re.Match[str]) -> str:
        path = unquote(mend(quote(found["module"])))
        return _with_group(found, "module", path if path.startswith(".") else f"./{path}")

    def replace(found: re.Match[str]) -> str:
        if found["tag"]:
            return _MODULE.sub(replace_module, _in_tag(mend, found["tag"]))
        if found.lastgroup == "module":
            return replace_module(found)
        group = "spaced" if found["spaced"] else "url"
        return _with_group(found, group, mend(found[group])) if found[group] else found[0]

    return links.sub(replace, text)


def _in_tag(mend: Relink, tag: str) -> str:
    def mend_url(url: str) -> str:
        new = mend(html.unescape(url))
        return url if new == html.unescape(url) else html.escape(new)

    def replace(found: re.Match[str]) -> str:
        urls = r"""[^\s"',]+""" if found[1].lower() == "srcset" else r"""[^"']+"""
        return _with_group(found, 2, re.sub(urls, lambda url: mend_url(url[0]), found[2]))

    return _ATTRIBUTE.sub(replace, tag)


def _in_css(mend: Relink, text: str) -> str:
    return re.sub(_CSS, lambda found: _with_group(found, "url", mend(found["url"])), text)


def _with_group(found: re.Match[str], group: str | int, new: str) -> str:
    text = found.string
    return text[found.start() : found.start(group)] + new + text[found.end(group) : found.end()]


def _full(path: Path) -> Path:
    """Make a path absolute as a browser would, without following links."""
    return Path(os.path.abspath(path))  # noqa: PTH100
