from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from nmt_cli.errors import NmtError
from nmt_cli.model import fused
from nmt_cli.reporting import Reporter
from nmt_cli.training.plan.job import TrainingJob
from nmt_cli.training.run.precision import choose_precision


def chosen(device="cpu", **settings):
    job = TrainingJob(Path("data"), Path("model"), **settings)
    return choose_precision(job, torch.device(device), None, Reporter())


@pytest.mark.parametrize(
    ("capability", "fast_int16", "compiled", "expected"),
    [
        ("avx512_f", False, None, "fp32"),
        ("avx512_bf16", True, None, "bf16"),
        ("amx_bf16", False, None, "bf16"),
        ("avx2", True, None, "int16"),
        ("avx2", True, True, "fp32"),
    ],
)
def test_auto_follows_the_cpu(monkeypatch, capability, fast_int16, compiled, expected):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {capability: True})
    kernels = SimpleNamespace(has_fast_int16=lambda: fast_int16)
    monkeypatch.setattr(fused, "kernels", lambda: kernels)
    assert chosen(compile=compiled) == expected


def test_int16_is_refused_where_its_kernel_cannot_run(monkeypatch):
    with pytest.raises(NmtError, match="is for a CPU"):
        chosen("meta", precision="int16")
    with pytest.raises(NmtError, match="does not work with"):
        chosen(precision="int16", compile=True)
    monkeypatch.setattr(fused, "kernels", lambda: None)
    with pytest.raises(NmtError, match="native kernels"):
        chosen(precision="int16")
    assert chosen() != "int16"
