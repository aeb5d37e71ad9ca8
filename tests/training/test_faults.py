"""Real processes meet real faults."""

import math
import os
import pty
import random
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from nmt_cli import Translator
from nmt_cli.store import checkpoint
from nmt_cli.store.metrics_log import read_metrics, read_validations
from nmt_cli.store.run_folder import RunFolder
from tests.helpers import MICRO, NMT, nmt, refused
from tests.training import forked
from tests.training.forked import Forked
from tests.training.scripted import script_bleu

MODEL = Path("nmt-model")
ENDLESS = ["--max-steps", 100_000, "--save-every", 5]
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.fixture(autouse=True)
def _data_here(data, tmp_path):
    (tmp_path / "nmt-data").symlink_to(data)


@pytest.fixture
def scripted(monkeypatch):
    script_bleu(monkeypatch, range(99))


@pytest.fixture
def start():
    started = []

    def start(*options, **conditions):
        started.append(Forked("train", *MICRO, *options, **conditions))
        return started[-1]

    yield start
    for process in started:
        process.close()


def last_step():
    return max(RunFolder(MODEL).checkpoints(), default=0)


def wait_for_step(step, process):
    deadline = time.monotonic() + 120
    while last_step() < step:
        assert process.is_alive(), process.wait()
        assert time.monotonic() < deadline
        time.sleep(0.005)


def weights(folder, step=None):
    return load_file(Path(folder, f"checkpoints/step-{step}" if step else "", "model.safetensors"))


def assert_usable():
    assert Translator.load(MODEL).translate(["The dog."], max_length=5)[0].hypotheses[0].logprob < 0


def followers(process):
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    return [
        int(pid) for pid in children if b"spawn_main" in Path(f"/proc/{pid}/cmdline").read_bytes()
    ]


@pytest.mark.parametrize("preset", ["tiny", "base"])
def test_kills_and_interruptions_change_no_bit(start, corpus, preset):
    """Over several epochs, with dropout. Saving takes much of the time, so kills land in it."""
    for language in ("en", "de"):
        Path(f"valid.{language}").write_text("A dog.\nA cat.\n")
    sides = corpus / "test.en", corpus / "test.de"
    nmt("preprocess", *sides, "--valid", "valid.en,valid.de", "--data", "few")
    options = ["--data", "few", "--preset", preset, "--max-steps", 50, "--save-every", 2]
    assert start(*options, "--model", "alone").wait()[0] == 0
    rng = random.Random(0)
    for step, number in (
        (2, signal.SIGKILL),
        (8, signal.SIGKILL),
        (14, signal.SIGINT),
        (20, signal.SIGKILL),
    ):
        process = start(*options)
        wait_for_step(step, process)
        time.sleep(rng.uniform(0, 0.03))
        os.kill(process.pid, number)
        assert process.wait()[0] != 0
    status, log = start(*options).wait()
    assert (status, "Resuming from step" in log) == (0, True)
    for step in (None, 50):
        torch.testing.assert_close(weights(MODEL, step), weights("alone", step), atol=0, rtol=0)
    curves = [[row.valid_loss for row in read_validations(Path(m))] for m in (MODEL, "alone")]
    assert curves[0] == curves[1]
    assert max(getattr(row, "epoch", 0) for row in read_metrics(MODEL)) > 4
    assert not list(MODEL.rglob(".*.partial"))


def test_a_second_train_is_refused_and_sigterm_saves(start):
    process = start(*ENDLESS)
    wait_for_step(5, process)
    assert "Another nmt train" in refused("train", *MICRO, "--force")
    os.kill(process.pid, signal.SIGTERM)
    status, log = process.wait()
    assert status == 130
    assert f"Step {last_step()} is saved. To resume, run the same command" in log
    assert_usable()


def test_closing_the_terminal_saves(start):
    """The system sends SIGHUP, and every later write to the terminal fails."""
    window, terminal = pty.openpty()
    process = start("--max-steps", 100_000, "--save-every", 100_000, terminal=terminal)
    shown = b""
    while b"Step 1," not in shown:
        shown += os.read(window, 4096)
    os.close(window)
    assert process.wait()[0] == 130
    assert last_step() >= 1
    assert_usable()


def test_a_run_under_nohup_outlives_sighup(start):
    process = start(*ENDLESS, nohup=True)
    wait_for_step(5, process)
    os.kill(process.pid, signal.SIGHUP)
    wait_for_step(last_step() + 15, process)


@pytest.mark.parametrize("name", ["model.safetensors", "trainer.safetensors", "config.json"])
def test_a_truncated_checkpoint_is_passed_over(scripted, name):
    command = ["train", *MICRO, "--max-steps", 10]
    nmt(*command)
    expected = {key: tensor.clone() for key, tensor in weights(MODEL, 10).items()}
    os.truncate(MODEL / "checkpoints/step-10" / name, 100)
    assert_usable()
    log = nmt(*command).stderr
    assert f"step-10/{name} is damaged" in log
    assert "Resuming from step 8" in log
    torch.testing.assert_close(weights(MODEL, 10), expected, atol=0, rtol=0)


def test_a_truncated_best_model_is_written_again(scripted):
    nmt("train", *MICRO, "--max-steps", 2)
    os.truncate(MODEL / "model.safetensors", 100)
    nmt("train", *MICRO, "--max-steps", 2)
    assert_usable()


def check_after_failed_write(log, cause):
    assert cause in log
    assert "Traceback" not in log
    assert not list(MODEL.rglob(".*.partial"))
    assert_usable()
    assert "Resuming from step 2" in nmt("train", *MICRO, "--max-steps", 4).stderr


def test_a_file_size_limit_leaves_the_last_model(scripted, start):
    nmt("train", *MICRO, "--max-steps", 2)
    _, log = start("--max-steps", 4, file_size_limit=20_000).wait()
    check_after_failed_write(log, "File too large")


def test_a_full_disk_leaves_the_last_model(scripted):
    """On a small file system in a mount namespace of the test's own."""
    private = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    mount = "mkdir -p disk; mount -t tmpfs -o size=2m tmpfs disk"
    if not shutil.which("unshare") or subprocess.run([*private, mount]).returncode:
        pytest.skip("cannot mount a file system here")
    nmt("train", *MICRO, "--max-steps", 2)
    train = shlex.join([*NMT, "train", *MICRO, "--max-steps", "4", "--model", "disk/model"])
    script = f"""{mount}; mv nmt-model disk/model
        cat /dev/zero >disk/filler 2>/dev/null || truncate -s -60K disk/filler
        {train} || mv disk/model nmt-model"""
    result = subprocess.run([*private, script], capture_output=True, text=True, timeout=120)
    check_after_failed_write(result.stderr, "No space left")


def test_a_run_of_non_finite_losses_stops_and_keeps_the_model():
    nmt("train", *MICRO, "--max-steps", 2)
    before = (MODEL / "model.safetensors").read_bytes()
    path = MODEL / "checkpoints/step-2/trainer.safetensors"
    state = load_file(path) | {"vectors.momentum": load_file(path)["vectors.momentum"] * math.inf}
    checkpoint.save_tensors(
        path, {k: x.numpy() for k, x in state.items()}, checkpoint.load_facts(path)
    )
    error = refused("train", *MICRO, "--max-steps", 1000, "--save-every", 1)
    assert "updates in a row were non-finite" in error
    assert "is kept" in error
    assert (MODEL / "model.safetensors").read_bytes() == before
    assert all(w.isfinite().all() for w in weights(MODEL, last_step()).values())


def test_a_run_that_diverges_at_once_says_so():
    assert "--learning-rate" in refused("train", *MICRO, "--max-steps", 20, "--learning-rate", 1e30)


@linux_only
def test_running_out_of_memory_splits_the_batch_and_keeps_the_gradient():
    at_the_start, later, difference = forked.call(forked.update_in_little_memory)
    assert at_the_start < 4000
    assert later < 4000
    assert difference < 1e-3


# A large epsilon keeps Adam from magnifying rounding errors in gradients that are nearly zero.
COMPARABLE = [*MICRO, "--preset", "base", "--dropout", 0, "--warmup", 20, "--adam-epsilon", 1e-4]


@pytest.mark.parametrize("batch_tokens", [256, 20], ids=["even", "a rank without sentences"])
def test_two_ranks_match_one_and_resume_as_one(scripted, batch_tokens):
    options = ["train", *COMPARABLE, "--batch-tokens", batch_tokens]
    nmt(*options, "--max-steps", 12, "--model", "alone")
    nmt(*options, "--max-steps", 4)
    status, log = Forked(*options, "--max-steps", 8, "--devices", 2).wait()
    assert status == 0, log
    assert "2 ranks" in log
    assert "Resuming from step 8" in nmt(*options, "--max-steps", 12).stderr
    torch.testing.assert_close(weights(MODEL, 12), weights("alone", 12), atol=1e-4, rtol=0)


def test_torchrun_stops_early_on_every_rank():
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    loopback = [
        "--rdzv-backend",
        "c10d",
        "--rdzv-endpoint",
        "127.0.0.1:0",
        "--local-addr",
        "127.0.0.1",
    ]
    frozen = ["--learning-rate", "1e-30", "--valid-every", "2", "--patience", "1"]
    command = [*torchrun, *loopback, "-m", "nmt_cli", "train", *MICRO, *frozen]
    env = os.environ | {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, env=env)
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("Stopping early") == result.stderr.count("2 ranks") == 1
    assert last_step() == 4


@linux_only
def test_a_dead_rank_ends_the_run_with_a_message(start):
    process = start("--devices", 2, *ENDLESS)
    wait_for_step(5, process)
    os.kill(*followers(process), signal.SIGKILL)
    status, log = process.wait()
    assert status == 1
    assert "has died" in log
    assert "Traceback" not in log
    assert_usable()


def test_followers_end_with_their_leader(start):
    process = start("--devices", 2, *ENDLESS)
    wait_for_step(5, process)
    os.kill(process.pid, signal.SIGKILL)
    _, log = process.wait()  # Returns once no process holds the pipe.
    assert "Traceback" not in log
