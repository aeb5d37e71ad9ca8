"""What only the native engine has: int8, its cache, its threads and its checks."""

import itertools
import multiprocessing
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from nmt_cli import NmtError, Translator
from nmt_cli.engines.interface import Pair
from nmt_cli.engines.native import cache, decoder
from nmt_cli.engines.native.int8 import quantize
from nmt_cli.native import library, targets
from nmt_cli.search.beam import Frontier
from nmt_cli.search.request import Request
from nmt_cli.search.scheduler import Scheduler
from nmt_cli.store import checkpoint
from tests.engines import reference
from tests.engines.reference import native_engine, random_architecture, random_checkpoint

LEVELS = library.usable_levels()


def logprobs(engine, pairs):
    return np.concatenate([forced.logprobs for forced in Scheduler(engine).force(pairs)])


def test_the_kernels_are_built():
    assert "plain" in LEVELS, "Run make install, or python hatch_build.py."


@pytest.mark.parametrize("seed", range(9))
def test_int8_is_close_to_the_forward_pass(seed):
    loaded = random_checkpoint(shape := random_architecture(seed))
    expected = reference.forward_logprobs(loaded, pairs := reference.random_pairs(shape))
    for level in LEVELS:
        errors = logprobs(native_engine(level, "int8", loaded), pairs) - expected
        assert 0 < np.sqrt((errors**2).mean()) < 0.15 * expected.std(), level


@pytest.mark.parametrize("words", [1, 2, 4])
def test_no_input_can_saturate_a_short_sum(words):
    rng = np.random.default_rng(0)
    weight = np.stack([np.ones(64), -np.ones(64), *rng.normal(size=(200, 64))]).astype(np.float32)
    levels, scales = quantize(weight, words)
    assert (abs(levels * scales[:, None] - weight).max(1) <= 0.501 * scales).all()
    sums = levels.reshape(len(weight), -1, words, 2, 2).swapaxes(2, 3).reshape(-1, 2 * words)
    worst = sums @ np.array([*itertools.product([0, 255], repeat=2 * words)]).T
    assert -(1 << 15) <= worst.min() < -30_000 < 30_000 < worst.max() < 1 << 15


@pytest.mark.parametrize("precision", ["int8", "fp32"])
@pytest.mark.parametrize("level", LEVELS)
def test_a_result_depends_on_neither_batch_nor_threads(level, precision):
    shape = replace(random_architecture(0), width=256, heads=4, vocab_size=1101, encoder_layers=1)
    loaded, results = random_checkpoint(replace(shape, decoder_layers=1)), []
    for threads, batch_size in [(1, 1), (1, 5), (3, 2), (3, 99)]:
        requests = reference.random_requests(shape, [1, 3, 9], batch_size)
        Scheduler(native_engine(level, precision, loaded, threads=threads)).run(requests)
        results.append([request.finished for request in requests])
    assert all(result == results[0] for result in results)


@pytest.mark.parametrize(
    "bad", [Request([10**6]), Request([-1]), Request([]), Request([4], prefix=[-1, 4])]
)
def test_no_id_outside_the_model_reaches_a_kernel(bad):
    queue = Scheduler(native_engine("plain", "int8", random_checkpoint(random_architecture(1))))
    with pytest.raises((NmtError, ValueError)):
        queue.run([bad])
    queue.run([good := Request([4])])
    assert good.finished


@pytest.mark.parametrize(
    "bad", [Pair([4], [10**6]), Pair([4], [-1, 4]), Pair([4], []), Pair([], [4])]
)
def test_no_id_of_a_bad_pair_reaches_a_kernel(bad):
    queue = Scheduler(native_engine("plain", "int8", random_checkpoint(random_architecture(1))))
    with pytest.raises((NmtError, ValueError)):
        queue.force([bad])


@pytest.mark.parametrize("precision", ["int8", "fp32"])
@pytest.mark.parametrize("level", LEVELS)
def test_forcing_equals_stepping_whatever_the_groups_and_threads(level, precision, monkeypatch):
    shape = replace(random_architecture(0), width=256, heads=4, vocab_size=1101, encoder_layers=1)
    loaded, pairs = random_checkpoint(shape), reference.random_pairs(shape)[:5]
    stepped = [Request(source, prefix=target[:-1]) for source, target in pairs]
    Scheduler(native_engine(level, precision, loaded)).run(stepped)
    attention = []
    for threads, group in [(1, 512), (3, 7)]:
        monkeypatch.setattr(decoder, "_FORCED_AT_ONCE", group)
        queue = Scheduler(native_engine(level, precision, loaded, threads=threads))
        results = queue.force(pairs, attention=True)
        assert [r.logprobs[:-1].tolist() for r in results] == [r.prefix_logprobs for r in stepped]
        attention.append([forced.attention.tolist() for forced in results])
    assert attention[0] == attention[1]


def test_a_layer_too_wide_for_whole_sums_is_refused():
    loaded = random_checkpoint(
        replace(random_architecture(1), feed_forward=66_000, width=10, heads=1)
    )
    with pytest.raises(NmtError, match="fp32"):
        native_engine("plain", "int8", loaded)


def test_a_paused_batch_lends_its_threads():
    shape = replace(random_architecture(1), width=256, heads=4)
    engine = native_engine("plain", "int8", random_checkpoint(shape), threads=2)
    with engine.decoder() as long, engine.decoder() as short:
        long.pause()
        short.admit([[4]])
        assert short.workspace.arguments.threads == 2
        long.admit([[4]])
        short.admit([[4]])
        assert short.workspace.arguments.threads == long.workspace.arguments.threads == 1


def test_an_interruption_leaves_no_helper_thread(monkeypatch):
    def step(frontier):
        real(frontier)
        assert "nmt-helper" in {thread.name for thread in threading.enumerate()}
        raise KeyboardInterrupt

    real, shape = Frontier.step, replace(random_architecture(1), width=256, heads=4)
    monkeypatch.setattr(Frontier, "step", step)
    with pytest.raises(KeyboardInterrupt):
        Scheduler(native_engine("plain", "int8", random_checkpoint(shape), threads=2)).run(
            [Request([4])]
        )
    assert "nmt-helper" not in {thread.name for thread in threading.enumerate()}


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_uses_its_parents_translator(model, sources):
    translator, context = Translator.load(model, threads=2), multiprocessing.get_context("fork")
    expected, results = translator.translate(sources), context.Queue()
    worker = context.Process(target=lambda: results.put(translator.translate(sources)))
    worker.start()
    assert results.get(timeout=60) == expected
    worker.join()


@pytest.fixture
def packed(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/nmt/packed"


def translate(model):
    return Translator.load(model, precision="int8").translate(["The dog sees the ball."])


def test_a_second_start_packs_nothing(model, packed, monkeypatch):
    with ThreadPoolExecutor(2) as pool:
        first, other = pool.map(translate, [model, model])
    monkeypatch.setattr(cache, "pack", None)
    assert translate(model) == first == other
    assert len(list(packed.glob("*.safetensors"))) == 1


def test_a_damaged_or_unwritable_cache_changes_nothing(model, packed):
    expected = translate(model)
    (path,) = packed.glob("*.safetensors")
    whole = path.read_bytes()
    for damaged in (whole[:-999], whole[:-999] + bytes(range(256)) * 3 + bytes(231)):
        path.write_bytes(damaged)
        assert translate(model) == expected
        assert path.read_bytes() == whole
    shutil.rmtree(packed)
    packed.write_text("A file, where the folder would be.")
    assert translate(model) == expected


@pytest.mark.usefixtures("packed")
def test_new_weights_are_packed_again(model):
    shutil.copytree(model, "copy")
    before, loaded = translate("copy"), checkpoint.load(Path("copy"))
    loaded.weights["embedding"][:] *= 0.5
    checkpoint.save(Path("copy"), loaded, {})
    assert translate("copy") == Translator(loaded, "int8").translate([before[0].source]) != before


def test_translating_and_scoring_need_no_torch(model, translator):
    script = (
        "import sys; sys.modules['torch'] = None; from nmt_cli.cli.main import nmt\n"
        "for command in 'translate in', 'score in in':\n"
        "    nmt([*command.split(), '-m', sys.argv[1]], standalone_mode=False)"
    )
    Path("in").write_text("The dog sees the ball.\n")
    output = subprocess.check_output([sys.executable, "-c", script, model], text=True)
    assert output.split("\n")[0] == translator.translate(["The dog sees the ball."])[0].text


def test_a_source_tree_with_nothing_built_uses_torch(model, translator, sources, monkeypatch):
    monkeypatch.setattr(targets, "BUILT", Path("nowhere"))
    results = Translator.load(model).translate(sources[:5], alignment=True)
    for ours, theirs in zip(
        results, translator.translate(sources[:5], alignment=True), strict=True
    ):
        assert (ours.text, ours.hypotheses[0].alignment) == (
            theirs.text,
            theirs.hypotheses[0].alignment,
        )
    with pytest.raises(NmtError, match="needs the native engine"):
        Translator.load(model, precision="int8")


def test_an_instruction_set_that_the_cpu_lacks_is_refused(model, monkeypatch):
    monkeypatch.setenv("NMT_ENGINE", "sse9")
    with pytest.raises(NmtError, match="this machine runs plain"):
        Translator.load(model)
