"""What decoding does on CUDA, as far as it can be checked without a GPU."""

from contextlib import contextmanager
from functools import partial

import pytest
import torch

from nmt_cli import Translator
from nmt_cli.engines.pytorch.decoder import TorchDecoder
from nmt_cli.engines.pytorch.engine import TorchEngine
from nmt_cli.engines.pytorch.graphs import Graphs
from nmt_cli.search.scheduler import Scheduler
from nmt_cli.store import checkpoint
from tests.devices import META, MixedDevicesError, simulated_gpu
from tests.engines import reference
from tests.engines.reference import random_architecture, random_checkpoint
from tests.search.table import expected_for, found_for


@pytest.fixture
def captures(monkeypatch):
    """Stands in for CUDA's graphs. A replay may use only the pools that its capture saw."""
    captured = []

    def capture(_, step):
        decoder = step.func.__self__
        pools = list(decoder.pools)
        step()
        captured.append([tensor.shape for tensor in step.args[1:]])

        def replay():
            assert all(a is b for a, b in zip(pools, decoder.pools, strict=True))
            return step()

        return replay

    monkeypatch.setattr(Graphs, "capture", capture)
    monkeypatch.setattr(Graphs, "capturing", True)
    return captured


@pytest.fixture
def devices(monkeypatch, captures):
    """Every computation of the torch engine runs under a GPU's rules, on whichever thread."""
    entered, computing = [], TorchEngine.computing

    def download(eos, tensor):  # Falling log-probabilities, of end-of-sentence and then of others.
        if tensor.dim() == 3:  # Attention.
            return torch.ones(tensor.shape)
        columns = torch.arange(tensor.size(1)).repeat(len(tensor), 1)
        return -1.0 - columns if tensor.is_floating_point() else (eos + columns).int()

    @contextmanager
    def on_gpu(engine):
        with simulated_gpu(partial(download, engine.eos)) as device, computing(engine):
            entered.append(device)
            yield

    monkeypatch.setattr(TorchEngine, "computing", on_gpu)
    return entered


@pytest.mark.parametrize("seed", range(3))
def test_filled_shapes_change_no_result_and_graphs_serve_later_batches(seed, captures):
    loaded = random_checkpoint(shape := random_architecture(seed))
    queue = Scheduler(TorchEngine(loaded, "fp32", None, torch.device("cpu")))
    table, counts = reference.forward_table(loaded), []
    for _ in range(4):
        queue.run(requests := reference.random_requests(shape, [1, 3, 9]))
        counts.append(len(captures))
        for request in requests:
            assert found_for(request) == pytest.approx(expected_for(table, request), abs=1e-3)
    assert counts[-1] == counts[-2] > 0
    assert all(size[0] % 8 == 0 and size[1] % 16 == 0 for sizes in captures for size in sizes[1:])


@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
def test_a_search_and_a_score_stay_on_the_device(imported, devices, precision):
    translator = Translator(checkpoint.load(imported), precision, device=META)
    (result,) = translator.translate(["The dog."], 3, nbest=3)
    (score,) = translator.score(["The dog."], ["a"])
    assert len(result.hypotheses) == 3
    assert score.logprob < 0
    steps = [device for device in devices if device.downloads]
    assert {device.downloads for device in steps} == {2}  # The candidates and their scores.
    assert all(device.products[-1][1].size(1) % 64 == 0 for device in steps)


def test_alignments_stay_on_the_device(imported, devices):
    translator = Translator(checkpoint.load(imported), "bf16", device=META)
    (result,) = translator.translate(["The dog."], 2, alignment=True)
    assert result.hypotheses[0].alignment is not None
    assert max(device.downloads for device in devices) == 3


def test_relative_positions_stay_on_the_device(devices):
    shape = next(s for s in map(random_architecture, range(9)) if s.relative_buckets)
    engine = TorchEngine(random_checkpoint(shape), "bf16", None, META)
    Scheduler(engine).run(requests := reference.random_requests(shape, [2])[:1])
    assert len(requests[0].finished) == 2


def test_a_stray_tensor_on_the_host_is_caught(imported, devices, monkeypatch):
    forward = TorchDecoder._forward
    monkeypatch.setattr(
        TorchDecoder,
        "_forward",
        lambda self, k, x, *lists: forward(self, k, x + torch.ones(5), *lists),
    )
    with pytest.raises(MixedDevicesError):
        Translator(checkpoint.load(imported), "fp32", device=META).translate(["The dog."])
