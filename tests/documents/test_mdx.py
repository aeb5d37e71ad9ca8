"""MDX: prose and components' children are translated, and JavaScript stays."""

import pytest

from nmt_cli import NmtError
from tests.documents.helpers import Fake, saying, translate_content, translated
from tests.documents.updating.helpers import read, run, write


@pytest.mark.parametrize(
    "kept",
    [
        "import {a} from 'b'\nimport c from \"d\"",
        "export function A() {\n  const b = '}' // it's }\n\nreturn <p>Don't go</p>\n}",
        "export const a = [\n  'one',\n\n  'two',\n\n]",
        "{/* it's a note {\n\nin two parts */}",
        "{items.map(item => <b>{`a } ${item}`}</b>)}",
        '<A\n  title="one > two"\n\n  on={() => go("}")} {...rest}\n/>',
        "<CodeBlock>\n  npm run build\n</CodeBlock>",
        '<A translate="no">\n\nsome name\n\n</A>',
        "<A>\n      ```js\n      let a = {\n\n      ```\n</A>",
        "<!-- a note -->",
    ],
)
def test_javascript_stays(kept):
    assert translated("a.mdx", f"one\n\n{kept}\n\ntwo\n") == f"ONE\n\n{kept}\n\nTWO\n"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ('see <A.b c="d">the *map*</A.b> now', 'SEE <A.b c="d">THE *MAP*</A.b> NOW'),
        ("hi {user.name || 'you'}, <>bye</>", "HI {user.name || 'you'}, <>BYE</>"),
        (
            "<A>\n\t\tone\n\t\t<B />\n\t\t- two\n\t\t</A>",
            "<A>\n\t\tONE\n\t\t<B />\n\t\t- TWO\n\t\t</A>",
        ),
        ('<a\n  b="c"\n>more</a>', '<a\n  b="c"\n  >MORE</a>'),
        ("one\n---\ntwo", "ONE\n---\nTWO"),
        ("    indented", "    INDENTED"),
        ("- <A>\n  one\n  </A>", "- <A>\n  ONE\n  </A>"),
        ("we\nimport it", "WE IMPORT IT"),
        ("a|b\n-|-\n<A b='c'>d</A>|`{`", "A|B\n-|-\n<A b='c'>D</A>|`{`"),
        ("a <B c={// d\n1}>e</B>", "A <B c={// d\n1}>E</B>"),
    ],
)
def test_children_are_translated(source, expected):
    assert translated("a.mdx", source) == expected


def test_elements_on_lines_of_their_own_are_translated_apart():
    translator, source = Fake({"one": "eins"}), b"<A>\n  <B>one</B>\n  <B>two</B>\n</A>"
    assert translate_content(translator, "a.mdx", source) == source.replace(b"one", b"eins")
    assert translator.asked == ["one", "two"]


@pytest.mark.parametrize(
    ("text", "escaped"),
    [("<3", "&lt;3"), ("<A>", "&lt;A>"), ("{a}", "&#123;a&#125;"), ("export", "&#101;xport")],
)
def test_a_translation_never_becomes_code(text, escaped):
    assert translated("a.mdx", "word", saying(text)).startswith(f"{escaped} word ")


def test_no_line_ends_inside_a_tag():
    tag = '<A on={() => go("a long string with many words in it")}>'
    assert tag in translated("a.mdx", f"this is the first line\nof {tag}it</A>", saying("x " * 15))


@pytest.mark.parametrize("source", ["a {b", "{" * 500 + "}" * 500, "<!-- a", "export {a"])
def test_what_never_ends_is_refused(source):
    with pytest.raises(NmtError, match=r"a\.mdx, line 3: "):
        translated("a.mdx", f"one\n\n{source}\n")


def test_links_pictures_and_imports_work():
    write(
        "en/a.mdx", "import C from './c.js'\nimport D from '../d.js'\n\n[Go](./b#two) ![](p.png)\n"
    )
    write("en/b.mdx", "# One {/* #one */}\n\n# Two\n\n<A href='#two' b={require('./q.png')} />\n")
    for name in ("en/c.js", "d.js", "en/p.png", "en/q.png"):
        write(name, name)
    run("en", "i18n/de", {"Two": "Zwei"})
    assert read("i18n/de/a.mdx") == (
        "import C from './c.js'\nimport D from '../../d.js'\n\n[Go](./b#zwei) ![](p.png)\n"
    )
    assert "href='#zwei'" in read("i18n/de/b.mdx")
    for name in ("c.js", "p.png", "q.png"):
        assert read(f"i18n/de/{name}") == f"en/{name}"
