import math
import random
from types import SimpleNamespace

import pytest
import torch
from torch.nn import functional as F

from nmt_cli import NmtError, Translator
from nmt_cli.engines.pytorch import kernels
from nmt_cli.engines.pytorch.batching import map_batches, pack
from nmt_cli.engines.pytorch.decoder import CachedDecoder
from nmt_cli.search.beam import search
from nmt_cli.store import checkpoint
from nmt_cli.translation.splitting import split_to_fit
from tests.helpers import random_model

CPU = torch.device("cpu")
IDS = SimpleNamespace(pad=0, unk=1, bos=2, eos=3, banned=(0, 1, 2))


@pytest.mark.parametrize("beam", [1, 4, 9])
@torch.inference_mode()
def test_cached_decoding_equals_the_full_forward_pass(beam):
    """With padding, a cache that grows, and sentences that leave at different steps."""
    model, rng = random_model(vocab_size=12), random.Random(0)
    sources = [[*rng.choices(range(4, 12), k=n), IDS.eos] for n in (1, 6, 3, 2, 5)]
    decoder = CachedDecoder(model, lambda x: F.linear(x, model.embedding), IDS, beam)
    results = search(decoder, sources, [4, 40, 3, 25, 9], beam)
    for source, found in zip(sources, results, strict=True):
        assert len({tuple(h.tokens) for h in found}) == beam
        for tokens, logprob in found:
            assert min(tokens[:-1]) > IDS.eos
            states = model(pack([source], CPU), pack([[IDS.bos, *tokens[:-1]]], CPU))
            nll = F.cross_entropy(states @ model.embedding.T, torch.tensor(tokens), reduction="sum")
            assert logprob == pytest.approx(-nll.item(), abs=1e-3)


@pytest.mark.parametrize("length_norm", ["average", "wu", "none"])
def test_score_agrees_with_the_search(translator, sources, length_norm):
    results = translator.translate(sources, length_norm=length_norm)
    scores = translator.score(sources, [r.text for r in results], length_norm=length_norm)
    for result, score in zip(results, scores, strict=True):
        best = result.hypotheses[0]
        assert score.length == best.length == len(score.tokens)
        assert (score.logprob, score.score) == pytest.approx((best.logprob, best.score), abs=1e-3)


@pytest.mark.parametrize("beam", [1, 5])
def test_results_do_not_depend_on_the_batch(translator, sources, beam):
    lines = [*sources[:15], "Dog", "the the the the the the the the the the the the the"]
    together, alone = (translator.translate(lines, beam, nbest=beam, batch_size=n) for n in (99, 1))
    for a, b in zip(together, alone, strict=True):
        assert [h.text for h in a.hypotheses] == [h.text for h in b.hypotheses]
        assert a.hypotheses[0].logprob == pytest.approx(b.hypotheses[0].logprob, abs=1e-3)


@pytest.mark.parametrize("beam", [5, 256])
def test_nbest_is_ranked_by_score(translator, sources, beam):
    (result,) = translator.translate(sources[:1], beam, nbest=beam, max_length=14)
    scores = [h.score for h in result.hypotheses]
    assert len(scores) == beam
    assert scores == sorted(scores, reverse=True)
    assert scores == pytest.approx([h.logprob / h.length for h in result.hypotheses])


def test_a_batch_halves_when_memory_runs_out():
    def work(batch):
        torch.empty(2**60 if len(batch) > 3 else 1, dtype=torch.uint8)
        return [-index for index in batch]

    assert map_batches(work, [5, 9, 2] * 7, tokens=1000) == [-index for index in range(21)]


def test_max_length_counts_end_of_sentence(translator, sources):
    assert max(r.hypotheses[0].length for r in translator.translate(sources, max_length=3)) == 3


def test_blank_lines_do_not_reach_the_model(translator, monkeypatch):
    monkeypatch.setattr(CachedDecoder, "encode", lambda *_: pytest.fail("The model was asked."))
    assert [r.text for r in translator.translate(["", "  \t", "\u200b"])] == ["", "", ""]


def test_a_long_line_is_the_sum_of_its_sentences(translator, sources):
    (whole,) = translator.translate([" ".join(sources)])
    parts = translator.translate(sources)
    assert whole.parts == len(sources)
    assert whole.text == " ".join(part.text for part in parts)
    assert whole.hypotheses[0].length == sum(part.hypotheses[0].length for part in parts)


@pytest.mark.parametrize(
    "text", ["word " * 300 + "end", "x" * 999, "一二三。" * 50, "A b. " * 9 + "y" * 99]
)
def test_splitting_loses_nothing(text):
    parts = split_to_fit(text, lambda part: len(part) <= 20)
    assert all(0 < len(part) <= 20 for part in parts)
    assert "".join(parts).replace(" ", "") == text.replace(" ", "")


@pytest.mark.parametrize("precision", ["bf16", "fp16", "int8"])
def test_narrow_precisions_stay_close(model, translator, sources, precision):
    exact = translator.translate(sources[:20])
    narrow = Translator.load(model, device="cpu", precision=precision).translate(sources[:20])
    assert sum(a.text == b.text for a, b in zip(exact, narrow, strict=True)) >= 17
    assert exact[0].hypotheses[0].logprob != narrow[0].hypotheses[0].logprob


@pytest.mark.skipif(not kernels._ONEDNN, reason="needs oneDNN on x86")
def test_private_kernels_agree_with_plain_ones():
    torch.manual_seed(0)
    weight, bias, x = torch.randn(40, 64), torch.randn(40), torch.randn(3, 5, 64)
    weight[0], x[0, 0] = 3.0, 3.0  # The largest products, which would saturate.
    exact = F.linear(x, weight, bias)
    torch.testing.assert_close(kernels.PackedLinear(weight, bias)(x), exact, atol=1e-4, rtol=1e-5)
    fast, plain = (kernels.Int8Linear(weight, bias, onednn)(x) for onednn in (True, False))
    torch.testing.assert_close(fast, plain, atol=1e-3, rtol=1e-5)
    assert (fast - exact).norm() / exact.norm() < 0.02


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: t.translate("One string."), "list of lines"),
        (lambda t: t.translate(["a"], beam=257), "256"),
        (lambda t: t.translate(["a"], beam=2, nbest=3), "nbest"),
        (lambda t: t.translate(["a"], length_norm="mean"), "average, wu, none"),
        (lambda t: t.translate(["a"], alpha=math.nan), "alpha"),
        (lambda t: t.translate(["\ud800"]), "not Unicode"),
        (lambda t: t.score(["a", "b"], ["c"]), "2 sources but 1 targets"),
        (lambda t: t.score(["a", "a " * 20_000], ["c", "d"]), "Pair 2 is over the limit"),
    ],
)
def test_mistakes_raise_the_librarys_error(translator, call, message):
    with pytest.raises(NmtError, match=message):
        call(translator)


@pytest.mark.parametrize(("beam", "precision"), [(1, "fp32"), (3, "fp32"), (2, "int8")])
def test_non_finite_weights_are_an_error(model, beam, precision):
    loaded = checkpoint.load(model)
    loaded.weights["embedding"][:] = math.nan
    broken = Translator(loaded, precision)
    with pytest.raises(NmtError, match="not numbers"):
        broken.translate(["The dog."], beam)
    with pytest.raises(NmtError, match="not numbers"):
        broken.score(["The dog."], ["Der Hund."])
