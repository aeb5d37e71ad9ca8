import random
import re

import pytest
import yaml
from markdown_it import MarkdownIt

from nmt_cli import NmtError
from tests.documents.helpers import SAMPLES, Fake, saying, translate_content, translated
from tests.documents.updating.helpers import read, run, write

GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])
SYNTAX = [
    "*",
    "**",
    "_",
    "`",
    "|",
    "<b>",
    "<div>",
    "[album]",
    "](x)",
    "!",
    "\\",
    "&amp;",
    "~~",
    "#",
]
SYNTAX += ["-", "+", "1.", ">", "===", "```", "[a]:", "<!--", "word", "a_b", "---"]


def elements(markdown):
    """Those of its page, as a parser without our rules makes it."""
    return re.findall(r"<[^>]*?(?= alt=| title=|>)", GITHUB.render(markdown.split("---\n", 2)[2]))


def test_only_the_text_changes():
    kept = (
        r"^\w+:|page|\{#first\}|`.*?`+|album --open the door|\(https.*?\)|\(dog.png\)|https://\S+"
        r"|\[x\]|^\[album\]|<kbd>.*</kbd>|<.*?>"
    )
    parts = re.split(f"(?m)({kept})", (SAMPLES / "guide.md").read_text(encoding="utf-8"))
    expected = "".join(part if n % 2 else part.upper() for n, part in enumerate(parts))
    expected = expected.replace("[ALBUM]", "[ALBUM][album]").replace("```SH", "```sh")
    expected = expected.replace('"Manual"', '"MANUAL"')
    assert translated("guide.md").replace(">", " ").split() == expected.replace(">", " ").split()


def test_a_wrapped_paragraph_is_one_text_and_is_wrapped_again():
    translator = Fake(lambda line, _: line + " - and so 1. on" * 2)
    text = b"> 1. The album keeps all your pictures in one\n>    place\n"
    assert translate_content(translator, "a.md", text).decode() == (
        "> 1. The album keeps all your pictures in one\n>    place - and so 1. on - and so 1. on\n"
    )
    assert translator.asked == ["The album keeps all your pictures in one place"]


def test_only_the_sentences_with_tags_are_asked_for_with_them():
    translator = Fake({"It rains.": "雨だ。"}, "en-ja")
    text = "It rains. **Stay in.**[^1] Read *a book. Or* two."
    assert translate_content(translator, "a.md", text.encode()).decode() == text.replace(
        "It rains. ", "雨だ。"
    )
    assert translator.asked == ["It rains.", "Stay in.", 'Read <g id="1">a book. Or</g> two.']


def test_what_the_model_writes_is_no_syntax():
    expected, chance = elements(translated("guide.md")), random.Random(1)
    for text in [*SYNTAX, *(" ".join(chance.choices(SYNTAX, k=4)) for _ in range(6))]:
        result = translated("guide.md", None, saying(text))
        assert elements(result) == expected, text
        title = yaml.safe_load(result.split("\n")[1])["title"]
        assert title == f"{text} A guide to the album {text}"


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ('x <g id="1">(y)</g>z', "x <em>(y)</em>z"),
        ('x <g id="1"></g>z', "x z"),
        ('[1] <g id="1">y</g> at https://a.example/_b', "[1] *y* at https://a.example/_b"),
    ],
)
def test_emphasis_is_written_so_that_it_is_read(target, expected):
    assert translated("a.md", "a *b* c", lambda *_: target) == expected


def test_the_extensions_of_sites_stay():
    text = "!!! note\n    A $x_i$\n\n:::tip\nB {{ page.url }} [[a page]] :smile:\n:::\n"
    assert translated("a.md", text, lambda line, _: line.replace("A", "C").replace("B", "D")) == (
        text.replace("A", "C").replace("B", "D")
    )
    assert translated("a.md", text) == text


@pytest.mark.parametrize(
    "page",
    [
        "---\n---\nTEXT\n\n---\n\nTEXT",
        "---\n\nlayout: page\ntitle: TEXT\n---\nTEXT",
        "---\n\nTEXT\n\n---\n",
        '<div translate="no">\n\nkept\n\n# kept\n\n<p>kept</p>\n\n</div>\n\nTEXT',
        '<p translate="no">kept\n\nTEXT',
        '<div class="notranslate">\n\nkept</div>\n\nTEXT',
        "TEXT\n$$\na\n+ b\n$$\nTEXT\n\n$$\nc\n\n- d\n$$ (e)",
        "> $$ f\n> # g $$\n\n$$ TEXT\n\nTEXT $$",
        '[TEXT](a "TEXT \\"TEXT\\"") ![](<b c> "TEXT")',
        '[TEXT][d]\n\n[d]: e "TEXT"\n[f]: g\n  "TEXT"',
        '!!! note "TEXT *TEXT*"\n    TEXT\n\n??? tip inline end\n    TEXT',
        ":::tip[TEXT `kept`]\nTEXT\n:::\n\n::: warning TEXT\nTEXT\n:::",
        ":::{figure} kept.png\n:::",
        "> [!note]- TEXT\n> TEXT",
        "{% if a %}TEXT{% endif %}\n\n{{< b >}}TEXT{{< /b >}}",
        "".join(f"{'  ' * depth}- TEXT\n" for depth in range(12)) + "\nTEXT",
    ],
    ids=range(16),
)
def test_all_text_and_only_text_is_translated(page):
    assert translated("a.md", page.replace("TEXT", "text")) == page


def test_what_the_model_writes_does_not_end_a_title():
    text = 'a ") \\ &amp; b'
    page = translated("a.md", "[x](y 'z')\n\n[x][r]\n\n[r]: y (z)", saying(text))
    links = [t for block in GITHUB.parse(page) for t in block.children or () if t.attrs]
    assert [link.attrs for link in links] == 2 * [{"href": "y", "title": f"{text} z {text}"}]


def test_a_table_that_lacks_most_of_its_cells_is_refused():
    table = "|a" * 150 + "\n" + "|-" * 150 + "\n"
    assert translated("a.md", table + "b\n" * 5).endswith("B\n" * 5)
    with pytest.raises(NmtError, match=r"a\.md, line 3: this table's rows lack"):
        translated("a.md", "one\n\n" + table + "b\n" * 300)


def test_a_new_hard_break_is_a_change_and_new_wrapping_is_not():
    write("en/a.md", "one two\n")
    run()
    write("en/a.md", "one\ntwo\n")
    assert run().asked == []
    write("en/a.md", "one  \ntwo\n")
    run()
    assert read("de/a.md") == "ONE  \nTWO\n"
