"""What decoding does on CUDA, as far as it can be checked without a GPU."""

import gc
import math
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Thread

import numpy as np
import pytest
import torch

from nmt_cli import Translator
from nmt_cli.engines.interface import Pair
from nmt_cli.engines.pytorch.decoder import TorchDecoder
from nmt_cli.engines.pytorch.engine import TorchEngine
from nmt_cli.engines.pytorch.stream import Stream
from nmt_cli.model.architecture import Architecture
from nmt_cli.model.transformer import Transformer
from nmt_cli.search.request import Request
from nmt_cli.search.scheduler import Scheduler
from nmt_cli.store import checkpoint
from tests.devices import META, MixedDevicesError, aten, zeros
from tests.engines import reference
from tests.engines.fake_cuda import FakeCuda
from tests.engines.reference import IDS, random_architecture, random_checkpoint
from tests.search.table import expected_for, found_for

CPU = torch.device("cpu")
TINY = Architecture(
    vocab_size=40, encoder_layers=1, decoder_layers=1, width=8, feed_forward=8, heads=1
)
BIG = Architecture(
    vocab_size=37_000, encoder_layers=6, decoder_layers=6, width=1024, feed_forward=4096, heads=16
)


def made_up(tensor):
    """End-of-sentence is the most probable token, and the next are 5, 6 and so on."""
    if tensor.dim() > 2:  # Attention is the only such result.
        return torch.ones(tensor.shape)
    values = -1.0 - torch.arange(tensor.size(1)).repeat(len(tensor), 1)
    if tensor.size(1) > 2:  # A step's last eight columns are tokens.
        values[:, -8:] = 5 + torch.arange(8)
    return values


@pytest.fixture
def cuda(monkeypatch):
    return FakeCuda(monkeypatch, CPU)


@pytest.fixture
def meta(monkeypatch):
    return FakeCuda(monkeypatch, META, made_up)


@pytest.fixture
def no_collector():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


def tiny_engine():
    return TorchEngine(random_checkpoint(TINY), "fp32", CPU)


def step(decoder, tokens, k=5, whole=False):
    tokens = np.array(tokens, np.int32)
    return decoder.step(tokens, tokens[:, None], k, whole=whole)


def decode_once(decoder):
    decoder.admit([(4, 5, 0)])
    found = step(decoder, [IDS.bos])
    decoder.reorder(np.zeros(0, np.intp))
    return found


@pytest.mark.parametrize("graphs", [False, True])
@pytest.mark.parametrize("buckets", [0, 8])
def test_beams_of_any_width_join_and_shrink_with_the_plain_models_results(buckets, graphs, request):
    if graphs:
        request.getfixturevalue("cuda")
    loaded = random_checkpoint(replace(TINY, heads=2, decoder_layers=2, relative_buckets=buckets))
    table, rng = reference.forward_table(loaded), np.random.default_rng(0)
    joining = {0: [5, 1], 2: [256], 3: [17, 2], 9: [1, 5, 16], 15: [40], 24: [3]}
    places, rows = (
        {},
        [],
    )  # The places left in each source's beam, and each row's source and prefix.
    with TorchEngine(loaded, "fp32", CPU).decoder() as decoder:
        for now in range(30):
            for width in joining.get(now, []):
                source = (*rng.integers(4, 40, 2 + 3 * now).tolist(), 0)
                decoder.admit([source])
                places[source] = width
                rows.append((source, ()))
            found = step(decoder, [(IDS.bos, *prefix)[-1] for _, prefix in rows], whole=True)
            for row in rng.permutation(len(rows))[:8]:
                expected = np.array(table(*rows[row]))[4:]
                assert np.exp(found.distribution[row, 4:]) == pytest.approx(expected, abs=1e-5)
                assert np.exp(found.logprobs[row, 1]) == pytest.approx(expected.max(), abs=1e-5)
                assert found.tokens[row, 1] == 4 + expected.argmax()
            parents = []
            for source, width in places.items():
                own = [row for row in range(len(rows)) if rows[row][0] == source]
                parents += rng.choice(own, width).tolist() if width else []
                places[source] = rng.binomial(width, 0.9)
            parents = rng.permutation(parents)
            decoder.reorder(parents)
            rows = [(rows[p][0], (*rows[p][1], int(rng.integers(4, 40)))) for p in parents]


@pytest.mark.parametrize("seed", range(3))
def test_padding_changes_no_result_and_graphs_serve_later_batches(seed, cuda):
    loaded = random_checkpoint(shape := random_architecture(seed))
    scheduler = Scheduler(TorchEngine(loaded, "fp32", CPU))
    table, counts = reference.forward_table(loaded), []
    for _ in range(3):
        scheduler.run(requests := reference.random_requests(shape, [1, 3, 9]))
        counts.append(len(cuda.captures))
        for request in requests:
            assert found_for(request) == pytest.approx(expected_for(table, request), abs=1e-3)
    assert counts[-1] == counts[-2] > 0


def test_no_graph_reads_a_cache_that_has_been_replaced(cuda):
    with tiny_engine().decoder() as decoder:
        decode_once(decoder)
        decoder.admit([(6,) * 100] * 100)
        decoder.reorder(np.zeros(0, np.intp))
        decoder.admit([(7, 8, 9, 0)])
        found = step(decoder, [IDS.bos])
    expected = reference.forward_table(random_checkpoint(TINY))((7, 8, 9, 0), ())
    assert np.exp(found.logprobs[0, 1]) == pytest.approx(expected[found.tokens[0, 1]], abs=1e-5)


def test_an_overflow_does_not_spoil_the_next_sentence_in_its_place(cuda):
    with tiny_engine().decoder() as decoder:
        expected = decode_once(decoder).logprobs
        for cache in (decoder.sources, decoder.targets):
            with torch.inference_mode():
                cache.view.fill_(math.nan)
        decoder.admit([(4, 5, 0), (4, 5, 6, 7, 0)])
        assert step(decoder, [IDS.bos] * 2).logprobs[:1] == pytest.approx(expected, abs=1e-5)


def test_a_run_takes_few_captures(cuda):
    """Sentences are as long as news's, and a batch is as large as CUDA's."""
    engine, rng = tiny_engine(), np.random.default_rng(0)
    capacity = engine.capacity()._replace(rows=1024, tokens=1 << 15)
    engine.capacity = lambda: capacity
    lengths = rng.lognormal(3.0, 0.5, 400).astype(int).clip(2, 100).tolist()
    requests = [Request(rng.integers(4, 40, n).tolist(), cap=n + 2, beam=5) for n in lengths]
    Scheduler(engine).run(requests)
    # A batch grows to its size and shrinks again, and takes at most a graph for each doubling.
    assert 0 < len(cuda.captures) <= 2 * math.log2(capacity.rows / 64) + math.log2(100 / 32)


def test_a_step_of_big_moves_no_keys_and_takes_one_upload_and_one_download(meta, monkeypatch):
    def without_values(shape, _):
        with META:
            return Transformer(shape).eval()

    loaded = random_checkpoint(TINY)
    loaded.config.architecture = BIG
    monkeypatch.setattr(Transformer, "from_weights", without_values)
    monkeypatch.setattr(Transformer, "masked_bias", lambda *_: None)
    sentences, beam, length, steps = 256, 4, 32, 16
    rows, rng = sentences * beam, np.random.default_rng(0)
    with TorchEngine(loaded, "bf16", META).decoder() as decoder:
        decoder.admit([[4] * length] * sentences)
        decoder.ancestry.extend()
        decoder.reorder(np.arange(rows) // beam)
        for now in range(steps):
            meta.turns.clear()
            if now < steps - 2:
                decoder.ancestry.extend()  # The host's part of a step is enough until the last two.
            else:
                step(decoder, [4] * rows)
            decoder.reorder(np.arange(rows) // beam * beam + rng.integers(beam, size=rows))

    queueing, reading = meta.turns
    assert (queueing.uploads, queueing.downloads, reading.uploads, reading.downloads) == (
        1,
        0,
        0,
        1,
    )
    token = BIG.decoder_layers * 2 * BIG.width * 2  # The bytes of its keys and values.
    assert queueing.written[aten.scatter_] == rows * token
    # A sentence's rows read its source once, and a target of twice that length once.
    assert queueing.attended == sentences * 3 * length * token
    # All else is activations: under 100 bytes for each unit of a layer, and 12 for each logit.
    activations = rows * (100 * BIG.decoder_layers * BIG.width + 12 * BIG.vocab_size)
    assert queueing.written.total() < activations < rows * (length + steps) * token


@pytest.mark.parametrize("buckets", [0, 8])
def test_forcing_a_long_pair_makes_no_square_tensor(buckets, meta):
    length = 4096
    loaded = random_checkpoint(replace(TINY, relative_buckets=buckets))
    with TorchEngine(loaded, "bf16", META).decoder() as decoder:
        (forced,) = decoder.force([Pair([4] * length, [4] * length)], False, False)
    assert len(forced.logprobs) == length
    assert sum(turn.downloads for turn in meta.turns) == 1
    assert max(turn.largest for turn in meta.turns) <= 256 * length


@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
def test_searches_scores_and_alignments_stay_on_the_device(imported, meta, precision):
    translator = Translator(checkpoint.load(imported), precision, device=META)
    (result,) = translator.translate(["The dog."], 3, nbest=3)
    assert len(result.hypotheses) == 3
    (score,) = translator.score(["The dog."], ["a"])
    assert score.logprob < 0
    steps = [turn for turn in meta.turns if turn.written[aten.topk]]
    assert {turn.products[-1][1].size(1) % 64 for turn in steps} == {0}
    (result,) = translator.translate(["The dog."], 2, alignment=True)
    assert result.hypotheses[0].alignment is not None


def test_relative_positions_and_wide_beams_stay_on_the_device(meta):
    meta.download = zeros
    engine = TorchEngine(random_checkpoint(replace(TINY, relative_buckets=8)), "bf16", META)
    with engine.decoder() as decoder:
        decoder.admit([(4, 0)])
        for rows in (1, 17, 40):
            decoder.reorder(np.zeros(rows, np.intp))
            assert step(decoder, [4] * rows).logprobs.shape == (rows, 6)


def test_a_stray_tensor_on_the_host_is_caught(meta, monkeypatch):
    forward = TorchDecoder._forward
    monkeypatch.setattr(
        TorchDecoder, "_forward", lambda own, shape, x: forward(own, shape, x + torch.ones(1))
    )
    engine = TorchEngine(random_checkpoint(TINY), "fp32", META)
    with pytest.raises(MixedDevicesError), engine.decoder() as decoder:
        decode_once(decoder)


def test_threads_decode_at_once_on_streams_of_their_own(cuda):
    engine = tiny_engine()
    decoders = [TorchDecoder(engine.network) for _ in range(4)]
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(decode_once, decoders))
    assert len(set(cuda.captures)) == 4
    assert all((found.logprobs == results[0].logprobs).all() for found in results)


def test_a_thread_waits_for_the_device_out_of_turn(cuda):
    decode_once(TorchDecoder(tiny_engine().network))
    assert cuda.waits == [False]


def test_a_decoder_beyond_torchs_pool_of_streams_uses_no_graph(cuda, no_collector):
    streams = [Stream(CPU, "fp32") for _ in range(32)]
    assert len({stream.cuda for stream in streams} - {None}) == 32
    decode_once(TorchDecoder(tiny_engine().network))
    assert not cuda.captures
    freed = streams.pop(7).cuda
    assert Stream(CPU, "fp32").cuda == freed


def test_a_dropped_translator_frees_its_graphs_without_the_collector(
    model, cuda, no_collector, monkeypatch
):
    monkeypatch.setenv("NMT_ENGINE", "torch")
    translator = Translator(checkpoint.load(model), "fp32", device="cpu")
    translator.translate(["The dog."], 2, raw=True)
    dropped = weakref.ref(translator)
    del translator
    assert dropped() is None
    assert cuda.destroyed == ["safely"] * len(cuda.captures) != []


@pytest.mark.parametrize("holder", ["an engine", "a traceback"])
@pytest.mark.parametrize("on_another_thread", [False, True])
def test_no_graph_is_destroyed_during_a_capture(holder, on_another_thread, cuda, no_collector):
    def fail(decoder):
        raise MemoryError(f"This frame holds {decoder}.")

    held = [tiny_engine()]
    try:
        with held[0].decoder() as decoder:
            decode_once(decoder)
            if holder == "a traceback":
                fail(decoder)
    except MemoryError as error:
        held.append(error)
        held.append(held)  # Only the collector can free this cycle.
    dropped, holders = weakref.ref(decoder), [held]
    del decoder, held

    def drop():
        holders.clear()
        gc.collect()

    def drop_on_another_thread():
        thread = Thread(target=drop)
        thread.start()
        thread.join()

    cuda.during_capture = drop_on_another_thread if on_another_thread else drop
    other = TorchDecoder(tiny_engine().network)
    assert dropped() is not None
    decode_once(other)
    assert dropped() is None
    assert cuda.destroyed == ["safely"]
