import random
import shutil
from pathlib import Path

import pytest

from nmt_cli import Translator
from nmt_cli.shortlist.learning import learn_shortlist
from nmt_cli.store import checkpoint
from nmt_cli.store.data_folder import DataFolder
from tests.helpers import nmt, refused


@pytest.fixture
def listed(model, data):
    shutil.copytree(model, "listed", ignore=shutil.ignore_patterns("checkpoints"))
    assert "100.0%" in nmt("shortlist", "-m", "listed", "--data", data, "--common", 12).stderr
    return Path("listed")


def test_the_shortlist_finds_a_planted_dictionary():
    rng = random.Random(0)
    words = ["".join(rng.choices("abcdefghijklm", k=4)) for _ in range(40)]
    dictionary = {word: "".join(rng.choices("nopqrstuvwxyz", k=4)) for word in words}
    sentences = [rng.sample(words, 6) for _ in range(400)]
    Path("c.en").write_text("".join(" ".join(s) + "\n" for s in sentences))
    Path("c.de").write_text(
        "".join(" ".join(sorted(map(dictionary.get, s))) + "\n" for s in sentences)
    )
    nmt("preprocess", "c.en", "c.de", "--vocab-size", 1000)
    data = DataFolder(Path("nmt-data"))
    shortlist, subwords = learn_shortlist(data, 1, 1), data.subwords()
    assert shortlist.common.tolist() == [subwords.eos]
    for word, translation in dictionary.items():
        (source, _), (target, _) = subwords.encode(word), subwords.encode(translation)
        assert shortlist.tokens_for([source]).tolist() == sorted([source, target])


@pytest.mark.parametrize("precision", ["auto", "int8", "bf16"])
def test_translations_keep_their_quality(listed, translator, sources, precision):
    fast = Translator.load(listed, device="cpu", precision=precision, shortlist=True)
    pairs = list(zip(fast.translate(sources), translator.translate(sources), strict=True))
    assert fast.shortlist
    assert sum(a.text == b.text for a, b in pairs) >= 0.9 * len(sources)


def test_it_is_used_only_on_request_and_never_for_scoring(listed, model, sources):
    Path("in").write_text(sources[0] + "\n")

    def run(folder, *options):
        return nmt("translate", "in", "-m", folder, "--format", "jsonl", *options).stdout

    assert run(listed) == run(listed, "--no-shortlist") == run(model) != run(listed, "--shortlist")
    assert (
        nmt("score", "in", "in", "-m", listed).stdout
        == nmt("score", "in", "in", "-m", model).stdout
    )


def test_a_missing_damaged_or_foreign_shortlist_is_refused(listed, model, imported, data):
    Path("in").write_text("A dog.\n")
    assert "nmt shortlist" in refused("translate", "in", "-m", model, "--shortlist")
    assert "--reuse" in refused("shortlist", "-m", imported, "--data", data)
    shutil.copytree(imported, "other")
    shutil.copy(listed / checkpoint.SHORTLIST, "other")
    assert "another vocabulary" in refused("translate", "in", "-m", "other", "--shortlist")
    (listed / checkpoint.SHORTLIST).write_bytes(b"cut")
    assert "damaged" in refused("translate", "in", "-m", listed, "--shortlist")
