"""Real processes meet real faults."""

import math
import os
import random
import resource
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
from nmt_cli.store.metrics_log import read_metrics
from nmt_cli.store.run_folder import RunFolder
from tests.helpers import MICRO, NMT, nmt, refused, spawn

MODEL = Path("nmt-model")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.fixture(autouse=True)
def _data_here(data, tmp_path):
    (tmp_path / "nmt-data").symlink_to(data)


@pytest.fixture
def start():
    started = []

    def start(*options):
        command = [*NMT, "train", *MICRO, *map(str, options)]
        started.append(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate(timeout=60)


def last_step():
    return max(RunFolder(MODEL).checkpoints(), default=0)


def wait_for_step(step, process):
    deadline = time.monotonic() + 120
    while last_step() < step:
        assert process.poll() is None, process.stderr.read()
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
def test_kills_and_interruptions_change_no_bit(start, preset):
    """Over more than an epoch, with dropout. Saving takes much of the time, so kills land in it."""
    options = ["--preset", preset, "--max-steps", 150, "--save-every", 3, "--batch-tokens", 400]
    nmt("train", *MICRO, *options, "--model", "alone")
    rng = random.Random(0)
    for step, number in (
        (3, signal.SIGKILL),
        (30, signal.SIGKILL),
        (60, signal.SIGINT),
        (93, signal.SIGKILL),
    ):
        process = start(*options)
        wait_for_step(step, process)
        time.sleep(rng.uniform(0, 0.1))
        process.send_signal(number)
        assert process.wait(60) != 0
    assert "Resuming from step" in nmt("train", *MICRO, *options).stderr
    for step in (None, 150):
        torch.testing.assert_close(weights(MODEL, step), weights("alone", step), atol=0, rtol=0)
    curves = [
        [r["valid_loss"] for r in read_metrics(Path(m)) if "valid_loss" in r]
        for m in (MODEL, "alone")
    ]
    assert curves[0] == curves[1]
    assert not list(MODEL.rglob(".*.partial"))


def test_a_second_train_is_refused_and_sigterm_saves(start):
    process = start("--max-steps", 100_000, "--save-every", 5)
    wait_for_step(5, process)
    assert "Another nmt train" in refused("train", *MICRO, "--force")
    process.terminate()
    _, log = process.communicate(timeout=60)
    assert process.returncode == 130
    assert f"Step {last_step()} is saved. To resume, run the same command" in log
    assert_usable()


@pytest.mark.parametrize("name", ["model.safetensors", "trainer.safetensors", "config.json"])
def test_a_truncated_checkpoint_is_passed_over(name):
    command = ["train", *MICRO, "--max-steps", 10]
    nmt(*command)
    expected = {key: tensor.clone() for key, tensor in weights(MODEL, 10).items()}
    os.truncate(MODEL / "checkpoints/step-10" / name, 100)
    assert_usable()
    log = nmt(*command).stderr
    assert f"step-10/{name} is damaged" in log
    assert "Resuming from step 8" in log
    torch.testing.assert_close(weights(MODEL, 10), expected, atol=0, rtol=0)


def test_a_truncated_best_model_is_written_again():
    nmt("train", *MICRO, "--max-steps", 2)
    os.truncate(MODEL / "model.safetensors", 100)
    nmt("train", *MICRO, "--max-steps", 2)
    assert_usable()


def check_after_failed_write(result, cause):
    assert cause in result.stderr.decode()
    assert b"Traceback" not in result.stderr
    assert not list(MODEL.rglob(".*.partial"))
    assert_usable()
    assert "Resuming from step 2" in nmt("train", *MICRO, "--max-steps", 4).stderr


def test_a_file_size_limit_leaves_the_last_model():
    nmt("train", *MICRO, "--max-steps", 2)
    result = spawn(
        *("train", *MICRO, "--max-steps", 4),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
    )
    check_after_failed_write(result, "File too large")


def test_a_full_disk_leaves_the_last_model():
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
    result = subprocess.run([*private, script], capture_output=True, timeout=120)
    check_after_failed_write(result, "No space left")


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


OUT_OF_MEMORY = """
import resource, torch
from pathlib import Path
from nmt_cli.training.plan.job import make_plan
from nmt_cli.training.run.train import *
torch.set_num_threads(1)
shape = dict(width=32, feed_forward=8192, encoder_layers=1, decoder_layers=1, dropout=0.0)
shape |= dict(batch_tokens=4000, word_dropout=0.0)
job = Job(Path("nmt-data"), Path("unused"), overrides=shape, precision="fp32")
data = DataFolder(job.data)
plan = make_plan(job, data.info, False, None)
learner = build_learner(job, plan, data, torch.device("cpu"), Reporter())
rows = next(learner.batches.starting_at(0))
learner.micro_tokens = 100
learner.accumulate(rows, [0], lambda: False)
expected = learner.optimizer.gradients.clone()

used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (200 << 20), -1))
learner.find_micro_batch()
found, learner.micro_tokens = learner.micro_tokens, 4000
learner.accumulate(rows, [0], lambda: False)
difference = (learner.optimizer.gradients - expected).norm() / expected.norm()
print(found, learner.micro_tokens, float(difference))
"""


@linux_only
def test_running_out_of_memory_splits_the_batch_and_keeps_the_gradient():
    output = subprocess.check_output([sys.executable, "-c", OUT_OF_MEMORY], timeout=120)
    at_the_start, later, difference = map(float, output.split())
    assert at_the_start < 4000
    assert later < 4000
    assert difference < 1e-3


# A large epsilon keeps Adam from magnifying rounding errors in gradients that are nearly zero.
COMPARABLE = [*MICRO, "--preset", "base", "--dropout", 0, "--warmup", 20, "--adam-epsilon", 1e-4]


@pytest.mark.parametrize("batch_tokens", [256, 20], ids=["even", "a rank without sentences"])
def test_two_ranks_match_one_and_resume_as_one(batch_tokens):
    options = ["train", *COMPARABLE, "--batch-tokens", batch_tokens]
    nmt(*options, "--max-steps", 12, "--model", "alone")
    nmt(*options, "--max-steps", 4)
    result = spawn(*options, "--max-steps", 8, "--devices", 2)
    assert result.returncode == 0, result.stderr
    assert b"2 ranks" in result.stderr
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
    process = start("--devices", 2, "--max-steps", 100_000, "--save-every", 5)
    wait_for_step(5, process)
    os.kill(*followers(process), signal.SIGKILL)
    _, log = process.communicate(timeout=60)
    assert process.returncode == 1
    assert "has died" in log
    assert "Traceback" not in log
    assert_usable()


def test_followers_end_with_their_leader(start):
    process = start("--devices", 2, "--max-steps", 100_000, "--save-every", 5)
    wait_for_step(5, process)
    process.kill()
    _, log = process.communicate(timeout=60)  # Returns once no process holds the pipe.
    assert "Traceback" not in log
