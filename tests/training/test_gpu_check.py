"""`make gpu-check` must run to its end, and must notice wrong results."""

import pytest
import torch
from click.testing import CliRunner

from benchmarks import gpu_check
from nmt_cli.store import checkpoint
from nmt_cli.training.plan.job import TrainingJob
from nmt_cli.training.update import learner

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def _torch_engine(monkeypatch):
    monkeypatch.setenv("NMT_ENGINE", "torch")


def test_the_gpu_check_runs_small_on_the_cpu(model, monkeypatch):
    """With the suite's own trained model, and without compiling, which takes minutes."""
    monkeypatch.setattr(gpu_check, "trained_model", lambda _: checkpoint.load(model))
    options = ["--small", "--device", "cpu", "--no-compile"]
    result = CliRunner().invoke(gpu_check.main, options, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    for finding in ("after resuming", "learns", "up to 150 tokens", "big training", "big decoding"):
        assert finding in result.stdout


def test_it_notices_a_wrong_gradient(data, tmp_path, monkeypatch, capsys):
    real = learner.fused_loss
    monkeypatch.setattr(learner, "fused_loss", lambda x, w, *rest: real(x, w.detach(), *rest))
    with pytest.raises(SystemExit):
        gpu_check.check_gradients(TrainingJob(data, tmp_path, "tiny", gpu_check.SMALL), CPU)
    assert "FAILED fp32, eager" in capsys.readouterr().out


def test_it_notices_an_engine_that_drops_a_bias(model, sources, monkeypatch, capsys):
    real, faulty = gpu_check.make_engine, checkpoint.load(model)
    faulty.weights["decoder.0.feed_forward_norm.bias"][:] = 0
    monkeypatch.setattr(gpu_check, "make_engine", lambda _, *rest: real(faulty, *rest))
    with pytest.raises(SystemExit):
        gpu_check.check_search(checkpoint.load(model), sources[:4], 20, "fp32", CPU)
    assert "FAILED fp32" in capsys.readouterr().out
