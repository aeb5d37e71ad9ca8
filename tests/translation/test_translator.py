import math
import multiprocessing
import pickle

import pytest
import torch

from nmt_cli import NmtError, Translator
from nmt_cli.search.beam import Frontier
from nmt_cli.store import checkpoint
from nmt_cli.translation.source.sentences import find_fitting_parts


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


def test_max_length_counts_end_of_sentence(translator, sources):
    assert max(r.hypotheses[0].length for r in translator.translate(sources, max_length=3)) == 3


def test_blank_lines_do_not_reach_the_model(translator, monkeypatch):
    monkeypatch.setattr(Frontier, "admit", lambda *_: pytest.fail("The model was asked."))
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
    parts = [text[a:b] for a, b in find_fitting_parts(text, lambda part: len(part) <= 20, "en")]
    assert all(0 < len(part) <= 20 for part in parts)
    assert "".join(parts).replace(" ", "") == text.replace(" ", "")


@pytest.mark.parametrize(
    "parts",
    [
        ["One two, three four; ", "five six, seven, eight nine ten."],
        ["One two three, ", "and four, five six seven eight."],
        ["One two three four five six, ", "seven eight nine."],
        ["One, two three four five ", "six seven eight nine."],
        ["一二三四五六七八九十" * 3 + "，", "一二三四五六七八九十" * 2],
    ],
)
def test_a_long_sentence_is_cut_at_its_strongest_boundary(parts):
    text = "".join(parts)
    found = find_fitting_parts(text, lambda part: len(part) < len(text), "en")
    assert [text[start:end] for start, end in found] == [part.strip() for part in parts]


@pytest.mark.parametrize("precision", ["bf16", "fp16", "int8"])
def test_narrow_precisions_stay_close(model, translator, sources, precision):
    exact = translator.translate(sources[:20])
    narrow = Translator.load(model, device="cpu", precision=precision).translate(sources[:20])
    assert sum(a.text == b.text for a, b in zip(exact, narrow, strict=True)) >= 17
    assert exact[0].hypotheses[0].logprob != narrow[0].hypotheses[0].logprob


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


@pytest.mark.parametrize("device", [torch.device("cpu"), None, "cpu"])
def test_a_device_may_be_torchs_or_none(model, translator, sources, device):
    (result,) = Translator.load(model, device=device).translate(sources[:1])
    assert result.text == translator.translate(sources[:1])[0].text


def test_a_number_is_a_gpu(model):
    with pytest.raises(NmtError, match="cuda:99"):
        Translator.load(model, device=99)


def test_errors_name_keywords_and_not_flags(translator):
    with pytest.raises(NmtError, match=r"^max_length must be"):
        translator.translate(["a"], max_length=1)


def test_a_translator_can_be_sent_to_a_worker(model, sources, monkeypatch):
    monkeypatch.chdir(model.parent)
    translator = Translator.load(model.name, precision="int8")
    expected = translator.translate(sources)
    monkeypatch.chdir("/")
    assert pickle.loads(pickle.dumps(translator)).precision == "int8"
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(translator.translate, [sources]) == expected
