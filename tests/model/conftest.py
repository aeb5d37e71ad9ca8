import pytest
import torch

from nmt_cli.model import fused
from nmt_cli.native import library


@pytest.fixture(params=library.usable_levels())
def every_instruction_set(request, monkeypatch):
    monkeypatch.setattr(fused, "kernels", lambda: library.load(request.param))
    torch.manual_seed(0)
