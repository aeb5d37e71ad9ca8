"""The fast path against the model's plain forward pass and the plain search."""

import os
import random
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import chain, islice
from types import SimpleNamespace

import pytest
import torch
from torch.nn import functional as F
from torch.utils._python_dispatch import TorchDispatchMode

from nmt_cli import Translator
from nmt_cli.engines.pytorch import graphs, kernels
from nmt_cli.engines.pytorch.attention import ListAttention
from nmt_cli.engines.pytorch.batching import LONG, map_batches, pack
from nmt_cli.engines.pytorch.decoder import CachedDecoder
from nmt_cli.search.beam import Sentence, search, searching
from tests.helpers import random_model
from tests.search.test_search import plain_search

CPU = torch.device("cpu")
IDS = SimpleNamespace(eos=0, bos=1, banned=(1, 2))
needs_onednn = pytest.mark.skipif(not kernels._ONEDNN, reason="needs oneDNN on x86")


class NeverWaiting(TorchDispatchMode):
    """Fails on what a CUDA graph cannot hold: reading a value, or a tensor from the host."""

    def __torch_dispatch__(self, function, _, arguments=(), keywords=None):
        assert not any(n in function.name() for n in ("_scalar_dense", "::item", "nonzero", "lift"))
        return function(*arguments, **keywords or {})


def simulate_capture(decoder, monkeypatch):
    """As in a graph, a replay may only use the memory that the capture saw."""
    captures = []

    def addresses():
        held = decoder.source_mask, *chain(*decoder.memories), *decoder.cache.buffers
        return [(tensor.data_ptr(), tensor.shape) for tensor in (*held, *decoder.inputs)]

    def capture(step, _):
        step()
        captures.append(addresses())

        def replay():
            assert addresses() == captures[-1]
            with NeverWaiting():
                return step()

        return replay

    monkeypatch.setattr(graphs, "capture", capture)
    return captures


def fast_decoder(kind, beam, vocab_size):
    model = random_model(vocab_size)
    kernels.accelerate(model, "fp32")
    return kind(model, kernels.fast_linear(model.embedding, None, "fp32"), IDS, beam)


def refilling(decoder, sources, caps, beam):
    """Three sentences at a time, so that each joins others that are half done."""
    sentences = [Sentence(*pair) for pair in zip(sources, caps, strict=True)]
    waiting = iter(sentences)
    completed = chain(*searching(decoder, lambda busy: list(islice(waiting, 3 - busy)), beam))
    assert sorted(completed, key=sentences.index) == sentences
    return [sentence.finished for sentence in sentences]


@pytest.mark.parametrize(
    ("kind", "run"),
    [(CachedDecoder, search), (CachedDecoder, refilling), (graphs.GraphDecoder, search)],
)
@pytest.mark.parametrize(("beam", "vocab_size"), [(1, 8), (3, 1100), (5, 8), (9, 5)])
@torch.inference_mode()
def test_the_fast_path_finds_what_the_plain_search_does(kind, run, beam, vocab_size, monkeypatch):
    model, rng = random_model(vocab_size), random.Random(0)

    @cache
    def table(source, prefix):
        state = model(pack([source], CPU), pack([[IDS.bos, *prefix]], CPU))[-1]
        p = (model.embedding @ state).softmax(0)
        return p.index_fill(0, torch.tensor(IDS.banned), 0).tolist()

    sources = [(*rng.choices(range(3, vocab_size), k=n), IDS.eos) for n in (1, 6, 3, 2, 5, 4)]
    caps = [4, 12, 3, 7, 9, 2]
    decoder = fast_decoder(kind, beam, vocab_size)
    simulate_capture(decoder, monkeypatch)
    for source, cap, found in zip(sources, caps, run(decoder, sources, caps, beam), strict=True):
        expected = plain_search(table, source, cap, beam)
        assert {tuple(h.tokens): h.logprob for h in found} == pytest.approx(expected, abs=1e-3)


@torch.inference_mode()
def test_a_graph_is_captured_again_only_when_the_cache_grows(monkeypatch):
    eager, graphed = (fast_decoder(kind, 2, 900) for kind in (CachedDecoder, graphs.GraphDecoder))
    captures = simulate_capture(graphed, monkeypatch)
    expected, found = (search(d, [[5, 0], [6, 7, 0]], [8, 40], 2) for d in (eager, graphed))
    assert [h.tokens for h in chain(*found)] == [h.tokens for h in chain(*expected)]
    assert len(found[1][0].tokens) == 40
    assert 2 <= len(captures) <= 5


@torch.inference_mode()
def test_the_cache_reuses_the_slots_of_pruned_tokens():
    decoder = fast_decoder(CachedDecoder, 8, 900)
    results = refilling(decoder, [[5, 6, 0]] * 20, [30] * 20, 8)
    tried = sum(8 * max(len(h.tokens) for h in found) for found in results)
    assert len(decoder.target_pool.layers[0][0]) < 1000 < 4000 < tried


def test_sparse_attention_agrees_with_plain_attention():
    torch.manual_seed(0)
    query, (keys, values) = 40 * torch.randn(7, 3, 1, 8), torch.randn(2, 20, 3, 1, 8)
    lists = torch.rand(7, 20).argsort()[:, :9].masked_fill(torch.rand(7, 9) < 0.5, -1)
    lists[:, 4] = 19
    attention = ListAttention(lists)
    found, expected = (f(query, keys, values) for f in (attention.sparse, attention.plain))
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


@needs_onednn
def test_int8_gives_the_same_in_any_batch_and_in_score(model, sources):
    translator = Translator.load(model, precision="int8")
    alone, together = (translator.translate(sources, 3, batch_size=n) for n in (1, 16))
    scores = translator.score(sources, [result.text for result in alone])
    assert [r.text for r in alone] == [r.text for r in together]
    logprobs = [r.hypotheses[0].logprob for r in alone]
    assert [r.hypotheses[0].logprob for r in together] == pytest.approx(logprobs, abs=1e-5)
    assert [score.logprob for score in scores] == pytest.approx(logprobs, abs=1e-5)


@pytest.mark.parametrize("limit", ["LONG", "_LINKS"])
def test_sentences_past_the_limits_of_lists_give_the_same(limit, translator, sources, monkeypatch):
    def logprobs():
        results = translator.translate(sources[:5])
        scores = translator.score(sources[:5], sources[5:10])
        return [r.hypotheses[0].logprob for r in results] + [s.logprob for s in scores]

    listed = logprobs()
    monkeypatch.setattr(f"nmt_cli.engines.pytorch.attention.{limit}", 2)
    assert logprobs() == pytest.approx(listed, abs=1e-3)


@needs_onednn
def test_a_very_long_pair_changes_no_neighbour_in_int8(model, sources):
    translator, pairs = Translator.load(model, precision="int8"), [" ".join(sources * 2), *sources]
    long, *others = translator.score(pairs, pairs)
    assert long.length > LONG
    alone = [score.logprob for score in translator.score(sources, sources)]
    assert [score.logprob for score in others] == pytest.approx(alone, abs=1e-5)


@pytest.mark.parametrize("batch_size", [None, 50])
def test_a_search_that_runs_out_of_memory_goes_on(batch_size, translator, sources, monkeypatch):
    expected, step, refusals = translator.translate(sources), CachedDecoder.step, []

    def step_within_memory(self, tokens):
        if tokens.numel() > most:
            refusals.append(tokens)
            raise MemoryError
        return step(self, tokens)

    monkeypatch.setattr(CachedDecoder, "step", step_within_memory)
    most = 20
    found = translator.translate(sources, batch_size=batch_size)
    assert refusals
    assert [r.text for r in found] == [r.text for r in expected]
    most = 4  # Less than one beam.
    with pytest.raises(MemoryError):
        translator.translate(sources, batch_size=batch_size)


@pytest.fixture
def three_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)


def test_streams_share_out_the_threads_and_give_them_back(three_threads):
    results = map_batches(
        lambda batch: [(i, torch.get_num_threads()) for i in batch], [5, 9, 2] * 9, 20, streams=3
    )
    assert results == [(index, 1) for index in range(27)]
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(torch.get_num_threads).result() == torch.get_num_threads() == 3


def test_an_interruption_stops_every_stream(translator, sources, three_threads):
    def interrupt(_):
        raise KeyboardInterrupt

    before = threading.active_count()
    with pytest.raises(KeyboardInterrupt):  # Unstopped, this would take minutes.
        translator.translate(sources * 200, 50, batch_size=1, on_progress=interrupt)
    assert threading.active_count() == before


def test_streams_change_no_result(translator, sources, three_threads):
    apart, together = (translator.translate(sources, batch_size=n) for n in (7, 999))
    assert [r.text for r in apart] == [r.text for r in together]


@needs_onednn
@pytest.mark.parametrize(("rows", "width"), [(1, 64), (17, 61), (130, 6)])
def test_int8_treats_each_row_alone(rows, width):
    torch.manual_seed(0)
    layer = kernels.Int8Linear(torch.randn(40, width), torch.randn(40))
    x = torch.randn(rows, width) * torch.logspace(-3, 3, rows)[:, None]
    x[-1] = 0
    torch.testing.assert_close(layer(x), torch.cat([layer(row[None]) for row in x]))
    torch.testing.assert_close(layer(x)[-1], layer.bias)


@needs_onednn
@pytest.mark.skipif(not kernels._packing_pays("bf16"), reason="needs bf16 in oneDNN")
def test_packed_bf16_agrees_with_plain_bf16():
    torch.manual_seed(0)
    weight, bias, x = (torch.randn(shape).bfloat16() for shape in ((40, 64), 40, (19, 64)))
    packed = kernels.PackedLinear(weight, bias, torch.bfloat16)
    torch.testing.assert_close(packed(x), F.linear(x, weight, bias))


@needs_onednn
def test_int8_does_not_saturate_without_vnni():
    """Every product is the largest there is, but for one that gives the row its range."""
    script = """if True:
        import torch
        from nmt_cli.engines.pytorch import kernels
        x = torch.ones(32, 512)
        x[:, 0] = 0
        y = kernels.Int8Linear(torch.ones(64, 512), None)(x)
        print(kernels._saturates(), round(y.min().item()), round(y.max().item()))
    """
    environment = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert result.stdout.split() == [b"True", b"511", b"511"], result.stderr
