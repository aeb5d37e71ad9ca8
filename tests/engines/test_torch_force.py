"""The torch engine's pass over known targets, against the plain model, a prefix at a time."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from nmt_cli.engines.interface import Pair
from nmt_cli.engines.pytorch import network
from nmt_cli.engines.pytorch.engine import TorchEngine
from nmt_cli.model import functional, transformer
from tests.engines import reference
from tests.engines.reference import random_architecture, random_checkpoint

PAIRS = [
    Pair((4, 5, 6, 5, 4, 6, 6, 0), (5, 6, 4, 4, 5, 6, 0)),
    Pair((0,), (0,)),
    Pair((6, 0), (4, 0)),
]


@pytest.mark.parametrize("buckets", [0, 8])
@pytest.mark.parametrize("seed", range(3))
def test_chunks_of_queries_and_logits_change_no_result(seed, buckets, monkeypatch):
    loaded = random_checkpoint(replace(random_architecture(seed), relative_buckets=buckets))
    table = reference.forward_table(loaded)
    expected = [[table(s, t[:n]) for n in range(len(t))] for s, t in PAIRS]
    requests = [SimpleNamespace(source=s, target=t, prefix=t) for s, t in PAIRS]
    attentions = [reference.forward_attention(loaded, request) for request in requests]
    monkeypatch.setattr(functional, "QUERIES_AT_ONCE", 3)
    monkeypatch.setattr(transformer, "QUERIES_AT_ONCE", 3)
    monkeypatch.setattr(network, "_LOGITS_AT_ONCE", 256)
    with TorchEngine(loaded, "fp32", torch.device("cpu")).decoder() as decoder:
        results = decoder.force(PAIRS, True, True)
    for pair, forced, rows, attention in zip(PAIRS, results, expected, attentions, strict=True):
        of_targets = [row[token] for row, token in zip(rows, pair.target, strict=True)]
        assert forced.logprobs == pytest.approx(np.log(of_targets), abs=1e-3)
        assert forced.best == pytest.approx(np.log(np.max(rows, 1)), abs=1e-3)
        assert np.exp(forced.distribution[:, 3:]) == pytest.approx(np.array(rows)[:, 3:], abs=1e-4)
        assert forced.attention == pytest.approx(attention, abs=1e-4)
