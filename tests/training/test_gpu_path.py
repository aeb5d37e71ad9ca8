"""The branches that only a GPU takes, run without one."""

import itertools
import math
import re
import subprocess
from contextlib import closing
from dataclasses import replace

import pytest
import torch
from functorch.compile import make_boxed_func
from torch._dynamo.backends.common import aot_autograd
from torch.nn import functional as F

from nmt_cli import NmtError
from nmt_cli.model import functional, hardware
from nmt_cli.model.transformer import Transformer
from nmt_cli.reporting import Reporter, WeightsInfo
from nmt_cli.store import checkpoint
from nmt_cli.store.data_folder import DataFolder
from nmt_cli.store.run_folder import RunFolder
from nmt_cli.training.plan.presets import PRESETS
from nmt_cli.training.run.saving import Saver
from nmt_cli.training.run.validation import Validator
from nmt_cli.training.update.batches import Batches
from nmt_cli.training.update.learner import Learner
from nmt_cli.training.update.loss import fused_loss, softmax_chunk
from nmt_cli.training.update.optimizer import Optimizer
from tests.devices import META, HostReadError, MixedDevicesError, simulated_gpu, zeros
from tests.engines.test_gpu_path import meta  # noqa: F401  A fixture.
from tests.helpers import random_model


@pytest.fixture(scope="module")
def batches(data):
    folder = DataFolder(data)
    return Batches(
        folder.sentences("source"), folder.sentences("target"), folder.subwords(), 500, 1
    )


def update_on_meta(batches, preset="base", precision="bf16", vocab_size=65_001, **family):
    """One update of two micro-batches, at the preset's width. Returns the device's record."""
    recipe = replace(PRESETS[preset], encoder_layers=1, decoder_layers=1)
    with META:
        model = Transformer(replace(recipe.architecture(vocab_size), **family), recipe.dropout)
    model.to(META)
    with simulated_gpu() as device:
        learner = Learner(model, batches, recipe, precision, Reporter())
        learner.micro_tokens = 300
        rows = next(batches.starting_at(0))
        loss, tokens = learner.accumulate(rows, [0], lambda: False)
        finite = learner.optimizer.step(1e-3, tokens)
    assert loss.is_meta and finite.is_meta
    assert tokens == batches.target.lengths[rows].sum()
    return device


@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
@pytest.mark.parametrize("preset", ["base", "tiny"])
def test_an_update_stays_on_the_device_with_aligned_products(batches, preset, precision):
    products = update_on_meta(batches, preset, precision).products
    narrow = [(a, b) for a, b in products if a.dtype == hardware.DTYPES[precision] and a.dim() == 2]
    shapes = {(*a.shape, b.size(1)) for a, b in narrow if b.dim() == 2 and len(a) > 1}
    assert any(PRESETS[preset].feed_forward in shape for shape in shapes)
    assert any(65_008 in shape for shape in shapes) or PRESETS[preset].negatives
    assert all(size % 8 == 0 for shape in shapes for size in shape)


def test_an_update_of_a_t5_stays_on_the_device(batches):
    t5 = {"pre_norm": True, "norm": "rms", "gated": True, "relative_buckets": 32}
    assert update_on_meta(batches, sinusoids="none", scale_attention=False, **t5).products


def test_a_validation_stays_on_the_device(data, batches, model, meta):  # noqa: F811
    loaded = checkpoint.load(model)
    with META:
        network = Transformer(loaded.config.architecture)
    learner = Learner(network, batches, PRESETS["base"], "bf16", Reporter())
    with simulated_gpu(zeros), closing(Saver(RunFolder(model), loaded.config, learner)) as saver:
        snapshot = saver.snapshot()
    _, samples = Validator(DataFolder(data), learner, Reporter())(snapshot, 2, WeightsInfo(step=0))
    assert any(turn.products for turn in meta.turns)
    assert len(samples) == 2


def test_a_planted_host_tensor_is_caught(batches, monkeypatch):
    """As if `device=` had been forgotten. On a CPU, nothing would show it."""
    arange = torch.arange
    monkeypatch.setattr(torch, "arange", lambda *args, device=None: arange(*args))
    with pytest.raises(MixedDevicesError):
        update_on_meta(batches)


def test_a_planted_host_read_is_caught(batches, monkeypatch):
    monkeypatch.setattr(Optimizer, "loss_scale", property(lambda o: float(o.state["loss_scale"])))
    with pytest.raises(HostReadError):
        update_on_meta(batches)


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
@pytest.mark.parametrize(
    "read",
    [bool, float, torch.Tensor.cpu, torch.Tensor.tolist, torch.nonzero, lambda x: x[x > 0]],
)
def test_every_kind_of_host_read_is_caught(read, mode):
    with simulated_gpu(), mode(), pytest.raises(HostReadError):
        read(torch.ones(1, device=META))


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_copies_to_the_host_can_be_allowed_and_counted(mode):
    with simulated_gpu(zeros) as device, mode():
        x = torch.ones(2, device=META)
        assert x.cpu().numpy().tolist() == torch.ones(2).copy_(x).tolist() == [0, 0]
    assert device.downloads == 2


def take_gpu_branches(monkeypatch):
    """With real values, which `meta` lacks."""
    monkeypatch.setattr(torch.Tensor, "is_cpu", property(lambda _: False))


@pytest.mark.parametrize("biased", [False, True])
def test_padding_the_vocabulary_changes_no_loss_or_gradient(monkeypatch, biased):
    take_gpu_branches(monkeypatch)
    torch.manual_seed(0)
    inputs = [torch.randn(shape, requires_grad=True) for shape in [(70, 16), (91, 16), (91,)]]
    inputs, gold, seen = inputs[: 2 + biased], torch.randint(91, (70,)), []

    def chunk(states, weight, *rest):
        seen.append(len(weight))
        return softmax_chunk(states, weight, *rest)

    ours = fused_loss(*inputs[:2], gold, 0.1, chunk=chunk, bias=inputs[2] if biased else None)
    theirs = F.cross_entropy(F.linear(*inputs), gold, label_smoothing=0.1, reduction="sum")
    assert seen == [96]
    torch.testing.assert_close(ours, theirs)
    gradients = [torch.autograd.grad(loss, inputs) for loss in (ours, theirs)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


class Warnings(Reporter):
    def __init__(self):
        self.seen = []

    def warn(self, message):
        self.seen.append(message)


@pytest.fixture
def learner(batches):
    torch.compiler.reset()
    recipe = replace(PRESETS["base"], batch_tokens=500)
    yield Learner(random_model(len(batches.subwords)), batches, recipe, "fp32", Warnings())
    torch.compiler.reset()


def gradient(learner):
    _, tokens = learner.accumulate(next(learner.batches.starting_at(0)), [0], lambda: False)
    return learner.optimizer.gradients / tokens


def test_compiled_gradients_equal_eager_ones_with_fused_attention(learner, monkeypatch):
    expected, graphs = gradient(learner), []  # By the CPU's plain products.
    # The compiler works out `is_cpu` for itself, so the length limit selects the fused attention.
    monkeypatch.setattr(functional, "_SHORT", 0)
    torch.testing.assert_close(gradient(learner), expected)

    def keep(graph, _):
        graphs.append(graph.code)
        return make_boxed_func(graph.forward)

    learner.compile(aot_autograd(fw_compiler=keep, bw_compiler=keep))
    torch.testing.assert_close(gradient(learner), expected)
    assert sum(bool(re.search(r"scaled_dot_product\w+_backward", code)) for code in graphs) >= 2


def failing(error, times=math.inf, late=False):
    """A backend that fails in compiling or, if `late`, when its kernels are first launched."""
    calls = itertools.count()

    def check():
        if next(calls) < times:
            raise error

    def backend(graph, _):
        if not late:
            check()
        return lambda *inputs: (late and check()) or graph.forward(*inputs)

    return backend


@pytest.mark.parametrize(
    "backend",
    [
        failing(RuntimeError("Failed to find C compiler.")),
        failing(subprocess.CalledProcessError(1, "C compiler"), late=True),
    ],
    ids=["wrapped by torch", "bare"],
)
def test_a_failure_to_compile_ends_the_run_only_if_the_user_asked(learner, backend):
    expected = gradient(learner)
    learner.compile(backend, required=False)
    for _ in range(2):
        assert torch.equal(gradient(learner), expected)
    (warning,) = learner.reporter.seen
    assert re.match(r"torch.compile failed \(.*C compiler.*\), so training goes on", warning)
    learner.compile(backend, required=True)
    with pytest.raises(NmtError, match=r"C compiler.*Use compile=False"):
        gradient(learner)


def test_going_on_without_compiling_hides_no_other_error(learner, monkeypatch):
    learner.compile("eager", required=False)
    monkeypatch.setattr(Batches, "collate", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        gradient(learner)


def test_running_out_of_memory_while_compiling_halves_the_micro_batch(learner):
    del learner.model.encoder[:], learner.model.decoder[:]  # Only the loss is left to trace.
    expected, before = gradient(learner), learner.micro_tokens
    learner.compile(failing(torch.OutOfMemoryError("CUDA out of memory."), times=1))
    torch.testing.assert_close(gradient(learner), expected)
    assert learner.micro_tokens == math.ceil(before / 2)


def test_cublas_failing_to_allocate_halves_the_micro_batch(learner):
    def limit(_, sides):
        if len(sides[0].tokens) > 400:
            raise RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate`")

    expected, before = gradient(learner), learner.micro_tokens
    learner.model.register_forward_pre_hook(limit)
    torch.testing.assert_close(gradient(learner), expected)
    assert learner.micro_tokens == math.ceil(before / 2)
