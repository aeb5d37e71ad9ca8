import io
import random
import unicodedata
from collections import Counter

import pytest
from subword_nmt.apply_bpe import BPE

from nmt_cli.reporting import Reporter
from nmt_cli.subwords import KINDS, learn_subwords, load_subwords

AWKWARD = [
    "mail@@ me", "@@", "a@@b", "</w>", "a</w> b", "<unk>", "</s>", "<s> <pad>", "<0x41>", "▁",
    "a▁b ▁c d▁", "￭", "a￭ ￭b a￭b ￭￭ .￭.", "[/red]", "See you 🦊", "m² ﬁn ①", "👩‍👩‍👧", "می‌خواهم",
    "a\u200bb", "a\0b", "\\1 \\n", "#version: 0.2", '"(a)," – b...', "▅ ⁇ \ufffd", "x" * 300,
    "a \u0301b", "汉字，没有空格。",
]  # fmt: skip


def learn(kind, lines, size=None):
    return learn_subwords(kind, Counter(" ".join(lines).split()), size, Reporter())


def normal_form(text):
    return " ".join(unicodedata.normalize("NFC", text).split())


def invented_words(count):
    rng = random.Random(0)
    return ["".join(rng.choices("aeioubdklmnrst", k=rng.randint(2, 9))) for _ in range(count)]


@pytest.fixture(scope="module", params=[(kind, seen) for kind in KINDS for seen in (False, True)])
def subwords(request, sources):
    """Both when the awkward text is unseen, and when pieces have been learned from it."""
    kind, seen = request.param
    return learn(kind, sources + AWKWARD * 20 * seen, 700)


def test_awkward_text_survives_and_is_never_a_control_token(subwords):
    for text in AWKWARD:
        *ids, last = subwords.encode(text)
        assert subwords.decode(ids) == normal_form(text)
        assert last == subwords.eos
        assert min(ids) > subwords.eos


def test_any_unicode_text_survives(subwords):
    rng = random.Random(0)

    def atom():
        kind = rng.random()
        if kind < 0.5:
            return rng.choice([*AWKWARD, " ", " ", "\t", "\xa0", "\r", "\u2028", "dog", "The", "."])
        point = rng.randrange(0x300 if kind < 0.7 else 0x3000 if kind < 0.9 else 0x110000)
        return "?" if 0xD800 <= point < 0xE000 else chr(point)

    for _ in range(1500):
        atoms = [atom() for _ in range(rng.randint(0, 8))]
        atoms.insert(rng.randint(0, len(atoms)), "a")  # A line with nothing to see counts as blank.
        text = "".join(atoms)
        assert subwords.decode(subwords.encode(text)) == normal_form(text)


def test_any_ids_make_one_valid_line(subwords):
    rng = random.Random(0)
    for _ in range(1000):
        text = subwords.decode(rng.choices(range(len(subwords)), k=rng.randint(1, 12)))
        assert len(text.encode().decode().splitlines()) <= 1
        assert text == text.strip()


@pytest.mark.parametrize("kind", KINDS)
def test_stopping_inside_a_word_leaves_no_marker(kind, sources):
    subwords = learn(kind, sources)
    text = "(Unbelievably) small-ish dogs."
    ids = subwords.encode(text)
    assert all(text.startswith(subwords.decode(ids[:n])) for n in range(len(ids)))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("size", [300, 777])
def test_size_counts_tokens(kind, size):
    assert len(set(learn(kind, invented_words(3000), size).pieces)) == size


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("lines", [["a"], ["a b", "c"], ["ab"], ["￭"], ["▁"], ["▅"], ["x" * 9000]])
def test_a_tiny_corpus_still_spells_everything(kind, lines, tmp_path):
    learned = learn(kind, lines, 37_000)
    learned.save(tmp_path)
    subwords = load_subwords(tmp_path, learned.describe())
    assert subwords.decode(subwords.encode("Größe: 5 m²")) == "Größe: 5 m²"


@pytest.mark.parametrize("kind", KINDS)
def test_an_alphabet_larger_than_the_vocabulary(kind):
    rng = random.Random(0)
    lines = ["".join(chr(0x4E00 + rng.randrange(2000)) for _ in range(30)) for _ in range(300)]
    subwords = learn(kind, lines, 600)
    assert len(subwords) <= 600
    assert subwords.decode(subwords.encode(lines[0])) == lines[0]
    assert sum(len(subwords.encode(line)) for line in lines) < 0.95 * 300 * 30 * 3  # Beats bytes.


def test_subword_nmt_reads_the_codes_and_segments_alike():
    words = invented_words(2000)
    subwords = learn("bpe", words, 500)
    codes = subwords.files["bpe.codes"].decode()
    assert codes.startswith("#version: 0.2\n")
    theirs = BPE(io.StringIO(codes))
    for word in words[:200]:
        pieces = [subwords.pieces[i] for i in subwords.encode(word)[:-1]]
        assert "@@ ".join(pieces).removesuffix("</w>") == theirs.segment(word)


def test_learning_prints_nothing(capfd):
    for kind in KINDS:
        learn(kind, invented_words(50), 5000)
    assert capfd.readouterr() == ("", "")
