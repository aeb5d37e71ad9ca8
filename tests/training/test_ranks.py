"""Two ranks on gloo, which run the code that NCCL does. This process is rank 0."""

import multiprocessing
import os
import sys
import time
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from threading import Event

import numpy as np
import pytest
import torch

from nmt_cli.reporting import Reporter
from nmt_cli.store.data_folder import DataFolder
from nmt_cli.training.plan.presets import PRESETS
from nmt_cli.training.run.loop import sum_over_ranks
from nmt_cli.training.update import process_group, reducer
from nmt_cli.training.update.batches import Batches
from nmt_cli.training.update.learner import Learner
from nmt_cli.training.update.process_group import LostRankError, ProcessGroup
from tests.helpers import random_model

CPU = torch.device("cpu")
# What befalls rank 1, in order. The ordinary update at the end shows that the ranks are in step.
EVENTS = ["no sentences", "halt", "early out of memory", "late out of memory", "stop", "nothing"]


def new_learner(data, optimizer):
    folder = DataFolder(data)
    sides = folder.sentences("source"), folder.sentences("target")
    batches = Batches(*sides, folder.subwords(), 500, 1)
    recipe = replace(PRESETS["base"], optimizer=optimizer)
    learner = Learner(random_model(len(batches.subwords)), batches, recipe, "fp32", Reporter())
    learner.micro_tokens = 200
    return learner


def run_out_of_memory_once(parameter, after):
    """In the backward pass, once it has passed `parameter` this many times."""
    passes = iter(range(10**6))

    def hook(_):
        if next(passes) == after:
            raise torch.OutOfMemoryError("CUDA out of memory.")

    parameter.register_hook(hook)


def update(data, optimizer, group, event):
    """Returns the learner, the sums, and the share of the gradient sent during backward passes."""
    learner, stop, sent = new_learner(data, optimizer), Event(), []
    gradients, encoder = learner.optimizer.gradients, learner.model.encoder
    summer = reducer.GradientReducer(learner.model, gradients, group)
    rows = np.arange(0 if event == "no sentences" else 30) + 30 * group.rank
    last = len(learner.batches.split(rows, learner.micro_tokens)) - 1
    if "memory" in event:
        run_out_of_memory_once(encoder[0].feed_forward.expand.weight, last * ("late" in event))
    if event == "stop":
        stop.set()

    def accumulate():
        with pytest.MonkeyPatch.context() as patch:
            start = group.start_sum
            patch.setattr(group, "start_sum", lambda x: sent.append(len(x)) or start(x))
            return learner.accumulate(rows, [0], lambda: event in ("halt", "stop"), summer)

    return learner, sum_over_ranks(accumulate, summer, group, stop), sum(sent) / len(gradients)


def hang(_):
    time.sleep(60)


def rank_1(data, rendezvous, results):
    torch.set_num_threads(1)
    reducer._BUCKET_BYTES, group = 16_000, ProcessGroup(1, 2)
    with group.joined(rendezvous):
        group.connect_devices(CPU)
        for optimizer in ("adam", "muon"):
            for event in EVENTS:
                results.send(update(data, optimizer, group, event)[0].optimizer.gradients.numpy())
        group.sum_tensor = hang
        with pytest.raises(LostRankError):
            group.connect_devices(CPU)
        group.sum_tensor = lambda _: os._exit(0)
        group.connect_devices(CPU)


@contextmanager
def second_rank(data, rendezvous):
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=rank_1, args=(data, rendezvous, theirs))
    process.start()
    try:
        yield ours
    finally:
        process.kill()
        process.join()


def test_the_overlapped_sum_is_one_ranks_gradient_whatever_befalls_a_rank(
    data, tmp_path, monkeypatch
):
    """Then a rank hangs, and dies, while the devices connect. One process serves for all of it."""
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
    monkeypatch.setattr(reducer, "_BUCKET_BYTES", 16_000)
    monkeypatch.setattr(process_group, "_GLOO_TIMEOUT", timedelta(minutes=2))
    monkeypatch.setattr(process_group, "_NCCL_TIMEOUT", timedelta(seconds=50))
    group, rendezvous = ProcessGroup(0, 2), tmp_path / "a 50% grüner Name?"
    with second_rank(data, rendezvous) as results, group.joined(rendezvous):
        group.connect_devices(CPU)
        for optimizer in ("adam", "muon"):
            for event in EVENTS:
                learner, sums, overlapped = update(data, optimizer, group, "nothing")
                assert np.array_equal(results.recv(), learner.optimizer.gradients)
                if event == "stop":
                    assert sums is None
                    continue
                rows = np.arange(30 if event == "no sentences" else 60)
                if event == "halt":
                    rows = np.append(rows[:30], learner.batches.split(rows[30:], 200)[0])
                    assert len(rows) < 60
                alone = new_learner(data, optimizer)
                torch.testing.assert_close(sums, alone.accumulate(rows, [0], lambda: False))
                gradients = learner.optimizer.gradients, alone.optimizer.gradients
                torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-4)
                attempts = 2 if event == "late out of memory" else 1
                assert 0.5 < overlapped / attempts < 1
        monkeypatch.setattr(group, "sum_tensor", hang)
        monkeypatch.setattr(process_group, "_NCCL_TIMEOUT", timedelta(0))
        with pytest.raises(LostRankError, match="did not connect in time"):
            group.connect_devices(CPU)
        monkeypatch.setattr(process_group, "_NCCL_TIMEOUT", timedelta(seconds=50))
        with pytest.raises(LostRankError, match="by peer"):
            group.connect_devices(CPU)
