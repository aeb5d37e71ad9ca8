"""Text never becomes a template's code, and the source's own tags stay live."""

import html
import re
from zipfile import is_zipfile

import pytest
from markdown_it import MarkdownIt

from tests.documents.archives.helpers import members
from tests.documents.helpers import SAMPLES, saying, translated

LIVE = re.compile(r"\{[{%#]|<%|\$\{")
TERM = "{% include x %} {{ y }} {# <%= z %> ${w} {{"


@pytest.mark.parametrize("name", sorted(path.name for path in SAMPLES.iterdir()))
def test_what_a_glossary_or_the_model_writes_is_no_tag(name):
    def text(table):
        content = translated(name, (SAMPLES / name).read_bytes(), table)
        if is_zipfile(SAMPLES / name):
            return b"".join(members(content).values()).decode(errors="replace")
        return content.decode()

    result = text(saying(TERM)).replace("{{\u2060{{", "")  # Python's format doubles each brace.
    assert "include x" in result
    assert not re.search(r"\{%|\{\{ y|<% ?=|\$\{w", result)


@pytest.mark.parametrize(
    ("name", "escaped"),
    [
        ("a.html", "&#123;&#123; name &#125;&#125;"),
        ("a.html", "{&lbrace; name }} &#x7b;% if %} {&#35; a #}"),
        ("a.html", "&lt;%= name %&gt; &#36;{name}"),
        ("a.md", "&#123;&#123; name &#125;&#125;"),
        ("a.md", r"\{\{ name \}\} {\% if %} &lt;%= name %>"),
    ],
)
def test_an_escaped_tag_stays_text_beside_a_live_one(name, escaped):
    def shown(page):
        return html.unescape(MarkdownIt().render(page) if name == "a.md" else page)

    source = f"use {escaped} for {{{{ name }}}} now"
    result = translated(name, source, lambda line, _: line.replace("use", "take"))
    assert LIVE.findall(result) == ["{{"]
    assert result.endswith("for {{ name }} now")
    assert shown(result) == shown(source).replace("use", "take")


def test_an_attribute_has_only_its_own_tags():
    page = '<img alt="a {{ b > c }} &#123;&#123; d }}">'
    result = translated("a.html", page, lambda line, _: f"x{line}")
    assert result == '<img alt="xa {{ b > c }} &#123;&#123; d &#125;&#125;">'


@pytest.mark.parametrize("name", ["a.html", "a.md", "a.txt"])
def test_the_sources_own_tags_stay(name):
    source = "a {{ f({x: 1}) }} {% if y %} {name} ${z} <%= w %> b"
    result = translated(name, source, lambda line, _: re.sub(r"\ba\b", "c", line))
    assert result == f"c{source[1:]}"
