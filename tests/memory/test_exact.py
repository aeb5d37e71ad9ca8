"""Approved text comes back as it was approved, with the caller's own codes."""

import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from nmt_cli import Memory, NmtError
from nmt_cli.text import markup
from nmt_cli.text.pieces import Code, Role


def looked_up(memory, line, kind="none", **keywords):
    if match := memory.exact(markup.read(line, kind), **keywords):
        return "".join(markup.write(piece, kind) for piece in match.pieces), *match.flags
    return None


def holding(source, target):
    memory = Memory()
    memory.add(source, target)
    return memory


@pytest.mark.parametrize("kind", ["none", "html", "xml"])
@pytest.mark.parametrize(
    ("source", "target", "line", "expected"),
    [
        ("Sure?", "Sûr\u202f?  Oui\xa0!", " Sure ?", " Sûr\u202f?  Oui\xa0!"),
        ("It's \"on\" - now", "An", "It’s “on”\xa0— now", "An"),
        ("One two", "Eins\nzwei", "One two", "Eins zwei"),
        ("One two", "Eins\nzwei", "One\ntwo", "Eins\nzwei"),
        ('<a id="1">A</a> <a id="2">b</a>', '<a id="2">B</a> <a id="1">a</a>',
         '<a id="3">A</a> <a id="4">b</a>', '<a id="4">B</a> <a id="3">a</a>'),
        ('<a href="en">A</a> b', 'B <a href="de">a</a>',
         '<a href="en">A</a> b', 'B <a href="de">a</a>'),
        ('<a href="en">A</a> b', 'B <a href="de">a</a>',
         '<a href="v2">A</a> b', 'B <a href="v2">a</a>'),
        ("[A](x) [b](y)", "[B](y) [a](x)", "[A](v) [b](w)", "[B](w) [a](v)"),
        ("See https://a.org/1.", "https://a.org/1 lesen",
         "See https://b.org/2.", "https://b.org/2 lesen"),
        ("A <b>b</b>", "<b>B</b> a", "A b", "B a"),
        ("<i><b>A</b> b</i>", "<i>B <b>a</b></i>", "<u>A</u> b", "B <u>a</u>"),
        ('A <img src="1"/>', '<img src="1"/> a', 'A <img src="2"/>', '<img src="2"/> a'),
        ("Run <code>ls</code>", "<code>ls</code> an", "Run <code>ls</code>", "<code>ls</code> an"),
        ("A <b>b</b>", "<b>B</b>&#160;<i>a</i>", "A <b>b</b>", "<b>B</b>&#160;<i>a</i>"),
        ("A &amp; b", "B &amp; a", "A &amp; b", "B &amp; a"),
        ("A<br/>b", "B<br/>a", "A<br/>b", "B<br/>a"),
        ("%s in %s", "%2$s: %1$s", "%s in %s", "%2$s: %1$s"),
    ],
)  # fmt: skip
def test_an_exact_match(source, target, line, expected, kind):
    assert looked_up(holding(source, target), line, kind) == (expected,)


@pytest.mark.parametrize(
    ("source", "target", "line"),
    [
        ("Open", "Auf", "open"),
        ("Open", "Auf", "Open."),
        ("Open", "Auf", "Open <file>"),
        ("now here", "jetzt hier", "nowhere"),
        ("5' wide", "5 Fuß breit", '5" wide'),
        ("Delete %s", "Löschen", "Delete %s"),
        ("See https://a.org/1", "Siehe dort", "See https://a.org/2"),
        ("One. Two.", "Eins. Zwei.", "Two."),
        ("Open", "Auf", ""),
    ],
)
def test_no_exact_match(source, target, line):
    assert looked_up(holding(source, target), line) is None


def test_formatting_that_the_memory_lacks_is_guessed_and_flagged():
    found = looked_up(holding("The dog", "Der Hund"), "The <b>dog</b>", "html")
    assert found == ("Der <b>Hund</b>", "markup")


def test_each_code_is_the_callers_own():
    codes = [Code(Role.WORD, str(index), shown="%s") for index in range(2)]
    gap = Code(Role.BREAK, "2", shown="\n")
    match = holding("%s or %s", "%s\noder %s").exact([codes[0], " or", gap, codes[1]])
    assert match.pieces == [codes[0], gap, "oder ", codes[1]]


def test_additions_win_then_the_earlier_file_then_the_later_line():
    Path("a.tsv").write_text("A\t1\nB\t1\nB\t2\n“C”\t1\n'C'\t2\nD\t1\nD\t1\n", "utf-8")
    Path("b.tsv").write_text("A\t3\nE\t3\n")
    memory = Memory.load(["a.tsv", "b.tsv"], "en-de")
    found = [looked_up(memory, line) for line in ("A", "B", "“C”", "D", "E")]
    assert found == [("1",), ("2", "ambiguous"), ("1",), ("1",), ("3",)]
    own = memory.extended()
    for target in "45":
        own.add("B", target)
    memory.add("F", "6")
    assert [looked_up(own, "B"), looked_up(own, "F")] == [("5",), ("6",)]
    assert looked_up(memory, "B") == ("2", "ambiguous")
    assert looked_up(pickle.loads(pickle.dumps(own)), "B") == ("5",)


def test_a_tmx_files_context_decides():
    unit = (
        '<tu><prop type="x-context">{}</prop><tuv xml:lang="en"><seg>Open</seg></tuv>'
        '<tuv xml:lang="de"><seg>{}</seg></tuv></tu>'
    ).format
    Path("m.tmx").write_text(f"<tmx>{unit('button', 'Auf')}{unit('status', 'Offen')}</tmx>")
    memory = Memory.load("m.tmx", "en-de")
    found = [looked_up(memory, "Open", context=each) for each in ("button", "status", "other")]
    assert found == [("Auf",), ("Offen",), ("Offen", "ambiguous")]


def test_an_xliff_files_codes_follow_their_ids():
    Path("m.xlf").write_text(
        '<xliff><trans-unit><source><g id="1">A</g> <x id="3"/> <g id="2">b</g></source>'
        '<target><g id="2">B</g><x id="4" ctype="lb"/><g id="1">a</g><x id="3"/></target>'
        "</trans-unit></xliff>"
    )
    found = looked_up(Memory.load("m.xlf", "en-de"), "<i>A</i> <img/> <b>b</b>", "html")
    assert found == ("<b>B</b> <i>a</i><img/>",)


@pytest.mark.parametrize(
    "files",
    [
        {"m.en": "A\r\n", "m.de": "\ufeffe\u0301\xa0!\r\n\xa0\n"},
        {"m.csv": "en;de\nA;é\xa0!\n"},
        {"m.jsonl": '{"en": "A", "de": "é\\u00a0!"}'},
    ],
)
def test_every_kind_of_corpus_keeps_its_no_break_spaces(files):
    for name, text in files.items():
        Path(name).write_bytes(text.encode())
    assert looked_up(Memory.load(",".join(files), "en-de"), "A") == ("é\xa0!",)


def test_bad_input_gets_a_message():
    Path("m.tsv").write_text("en\tde\nA\t\n")
    with pytest.raises(NmtError, match="no pair"):
        Memory.load("m.tsv", "en-de")
    with pytest.raises(NmtError, match="half a character"):
        Memory().add("\ud800", "a")


def test_threads_see_their_own_additions_at_once():
    memory = Memory()

    def add_and_find(number):
        memory.add(f"Line {number} is here", str(number))
        return memory.close(f"Line {number} is there", 1, 0.7)[0].target

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(add_and_find, range(70))) == list(map(str, range(70)))


def test_random_markup_never_loses_or_repeats_a_code():
    parts = ["a", "b ", " ", "<b>", "</b>", "<i x='1'>", "</i>", "<br>", "<x/>", "*", "[", "](u)"]
    parts += ["&amp;", "\n", "%s", "http://a.b/c ", "<code>", "</code>"]
    chance, matched = random.Random(0), 0
    for _ in range(600):
        source = chance.choices(parts, k=chance.randrange(1, 8))
        memory = holding("".join(source), "".join(chance.sample(source, len(source))))
        pieces = markup.read("".join(source), chance.choice(markup.MARKUPS))
        if match := memory.exact(pieces):
            matched += 1
            for code in pieces:
                if isinstance(code, Code) and code.role not in (Role.CHARACTER, Role.BREAK):
                    assert match.pieces.count(code) >= 1, (source, match)
    assert matched > 300
