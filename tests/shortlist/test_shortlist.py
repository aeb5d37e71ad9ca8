import random
import shutil
from pathlib import Path

import pytest
import torch

from nmt_cli import Translator
from nmt_cli.engines.pytorch.engine import Engine
from nmt_cli.search.options import SearchSettings
from nmt_cli.shortlist.learning import learn_shortlist
from nmt_cli.store import checkpoint
from nmt_cli.store.data_folder import DataFolder
from tests.helpers import nmt, our_logits, refused
from tests.search.test_search import plain_search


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
    lexicon, subwords = learn_shortlist(data, 1, 1), data.subwords()
    assert lexicon.common.tolist() == [subwords.eos]
    for word, translation in dictionary.items():
        (source, _), (target, _) = subwords.encode(word), subwords.encode(translation)
        assert lexicon.entries_for([source]).tolist() == sorted([source, target])


@pytest.mark.parametrize("beam", [1, 3])
def test_it_is_the_plain_search_over_each_sentences_own_list(imported, corpus, sources, beam):
    """With an output bias, and lists of different lengths in one batch."""
    nmt("preprocess", corpus / "train.en", corpus / "train.de", "--reuse", imported)
    loaded, lexicon = checkpoint.load(imported), learn_shortlist(DataFolder(Path("nmt-data")), 5, 2)
    subwords = loaded.subwords
    swap = {0: subwords.eos, subwords.eos: 0}  # The plain search ends on 0.

    def table(source, prefix):
        previous = [subwords.bos, *(swap.get(token, token) for token in prefix)]
        logits = our_logits(imported, source, previous)[-1]
        entries = torch.tensor([*lexicon.common, *lexicon.entries_for(source)])
        p = torch.zeros_like(logits).index_copy(0, entries, logits[entries].softmax(0)).tolist()
        return [p[swap.get(token, token)] for token in range(len(p))]

    batch = [subwords.encode(line) for line in (sources[0], "dog", sources[1])]
    results = Engine(loaded, "fp32", lexicon).search(batch, SearchSettings(beam, 1, 4, None))
    for source, found in zip(batch, results, strict=True):
        ours = {tuple(swap.get(t, t) for t in h.tokens): h.logprob for h in found}
        assert ours == pytest.approx(plain_search(table, source, 4, beam), abs=1e-3)


@pytest.mark.parametrize("precision", ["auto", "int8", "bf16"])
def test_translations_keep_their_quality(listed, translator, sources, precision):
    fast = Translator.load(listed, device="cpu", precision=precision)
    pairs = list(zip(fast.translate(sources), translator.translate(sources), strict=True))
    assert fast.shortlist
    assert sum(a.text == b.text for a, b in pairs) >= 0.9 * len(sources)


def test_fp32_and_score_stay_exact_and_it_can_be_turned_off(listed, model, sources):
    Path("in").write_text(sources[0] + "\n")

    def run(folder, *options):
        return nmt("translate", "in", "-m", folder, "--format", "jsonl", *options).stdout

    assert run(listed, "--no-shortlist") == run(listed, "--precision", "fp32") == run(model)
    assert run(listed, "--precision", "fp32", "--shortlist") == run(listed) != run(model)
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
    assert "another vocabulary" in refused("translate", "in", "-m", "other")
    (listed / checkpoint.SHORTLIST).write_bytes(b"cut")
    assert "--no-shortlist" in refused("translate", "in", "-m", listed)
