"""Checkpoints as a GPU writes them: in the background, and only some with the optimiser's state."""

import itertools
import threading
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from nmt_cli.errors import NmtError, option
from nmt_cli.store import checkpoint
from nmt_cli.store.run_folder import RunFolder
from nmt_cli.training.plan.presets import PRESETS
from nmt_cli.training.run import monitor, saving
from nmt_cli.training.run.monitor import Monitor
from tests.helpers import MICRO, nmt, refused
from tests.training.scripted import script_bleu

MODEL = Path("nmt-model")
BASE = ["train", *MICRO, "--preset", "base", "--warmup", 10, "--max-steps", 25]


@pytest.fixture(autouse=True)
def _quick_runs(data, tmp_path, monkeypatch):
    (tmp_path / "nmt-data").symlink_to(data)
    script_bleu(monkeypatch, itertools.count())
    monkeypatch.setitem(PRESETS, "base", replace(PRESETS["base"], save_every=2))


@pytest.fixture
def saves(monkeypatch):
    """For each step that is saved, whether with the trainer's state."""
    found, save = {}, RunFolder.save_checkpoint

    def noting(folder, model, facts, trainer):
        found[facts.step] = trainer is not None
        save(folder, model, facts, trainer)

    monkeypatch.setattr(RunFolder, "save_checkpoint", noting)
    return found


def tensors(folder):
    paths = Path(folder).rglob("*.safetensors")
    return {str(path.relative_to(folder)): checkpoint.load_tensors(path) for path in paths}


def in_background(monkeypatch):
    monkeypatch.setattr(saving, "writes_in_background", lambda _: True)


def test_only_a_cpu_waits_for_the_disk():
    devices = map(torch.device, ["cpu", "cuda:1", "mps"])
    assert [saving.writes_in_background(device) for device in devices] == [False, True, True]


def test_updates_go_on_during_a_write_and_do_not_change_it(monkeypatch):
    nmt(*BASE, "--model", "waiting")
    updated = {step: threading.Event() for step in range(27)}
    save, after_update = RunFolder.save_checkpoint, Monitor.after_update

    def slow(folder, model, facts, trainer):
        assert facts.step == 25 or updated[facts.step + 1].wait(30)
        save(folder, model, facts, trainer)

    def announcing(self, *arguments):
        updated[self.state.step + 1].set()
        after_update(self, *arguments)

    in_background(monkeypatch)
    monkeypatch.setattr(RunFolder, "save_checkpoint", slow)
    monkeypatch.setattr(Monitor, "after_update", announcing)
    nmt(*BASE)
    assert "average/model.safetensors" in tensors(MODEL)
    torch.testing.assert_close(tensors(MODEL), tensors("waiting"), atol=0, rtol=0)


@pytest.mark.parametrize("step", [4, 25], ids=["during the run", "the last"])
def test_a_failed_background_write_ends_the_run_with_its_message(monkeypatch, step):
    save = RunFolder.save_checkpoint

    def failing(folder, model, facts, trainer):
        if facts.step == step:
            raise NmtError(f"No room for {option('model')}.")
        save(folder, model, facts, trainer)

    in_background(monkeypatch)
    monkeypatch.setattr(RunFolder, "save_checkpoint", failing)
    assert "No room for --model." in refused(*BASE)
    assert max(RunFolder(MODEL).checkpoints()) < step


def test_the_papers_checkpoints_hold_only_weights_and_a_run_resumes_past_them(monkeypatch, saves):
    nmt(*BASE, "--model", "whole")
    assert [step for step, resumable in saves.items() if resumable] == [2, 5, 10, 15, 20, 25]
    assert set(range(2, 25, 2)) < saves.keys()
    after_update = Monitor.after_update

    def crashing(self, *arguments):
        after_update(self, *arguments)
        if self.state.step == 24:
            raise NmtError("Cut off.")

    with monkeypatch.context() as patch:
        patch.setattr(Monitor, "after_update", crashing)
        refused(*BASE)
    log = nmt(*BASE).stderr
    assert "Resuming from step 20" in log
    assert "Warning" not in log
    torch.testing.assert_close(tensors(MODEL), tensors("whole"), atol=0, rtol=0)


def test_every_checkpoint_resumes_at_the_users_interval_or_after_ten_minutes(monkeypatch, saves):
    nmt(*BASE, "--save-every", 7)
    assert saves == dict.fromkeys([5, 7, 10, 14, 15, 20, 21, 25], True)
    saves.clear()
    monkeypatch.setattr(monitor, "SAVE_SECONDS", -1)
    nmt(*BASE, "--max-steps", 10, "--force", "--valid-every", 3)
    assert saves == dict.fromkeys(range(1, 11), True)
