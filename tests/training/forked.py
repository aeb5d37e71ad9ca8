"""Real processes that start at once: each is forked from a server that has imported torch."""

import fcntl
import multiprocessing
import os
import resource
import signal
import sys
import termios
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.connection import Connection
from pathlib import Path

import torch

from nmt_cli.cli.main import main
from nmt_cli.reporting import Reporter
from nmt_cli.store.data_folder import DataFolder
from nmt_cli.training.plan.job import TrainingJob, make_plan
from nmt_cli.training.run.train import build_learner

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    ["pytest", "nmt_cli.cli.views.training", "nmt_cli.training.run.spawn_ranks"]
)


class Forked:
    """An nmt command. Its standard error is a pipe, or the pseudo-terminal `terminal`."""

    def __init__(self, *arguments, terminal=None, nohup=False, file_size_limit=None):
        self._log, theirs = _CONTEXT.Pipe(duplex=False)
        with theirs, theirs if terminal is None else Connection(terminal) as stderr:
            given = list(map(str, arguments)), stderr, nohup, file_size_limit
            self._process = _CONTEXT.Process(target=_run, args=given)
            self._process.start()
        self.pid, self.is_alive = self._process.pid, self._process.is_alive

    def wait(self):
        """The exit status and the log, once no process has the log open."""
        log = b""
        while True:
            assert self._log.poll(120), log
            if not (text := os.read(self._log.fileno(), 1 << 16)):
                break
            log += text
        self._process.join(120)
        return self._process.exitcode, log.decode()

    def close(self):
        self._process.kill()
        self._process.join()
        self._log.close()


def _run(arguments, stderr, nohup, file_size_limit):
    os.dup2(stderr.fileno(), 2)
    stderr.close()
    sys.stderr = os.fdopen(2, "w", buffering=1)  # The server's takes it for a file that can seek.
    if os.isatty(2):
        os.setsid()
        fcntl.ioctl(2, termios.TIOCSCTTY, 0)
    signal.signal(signal.SIGHUP, signal.SIG_IGN if nohup else signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if file_size_limit:
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_size_limit, file_size_limit))
    sys.argv = ["nmt", *arguments]
    main()


def call(function):
    with ProcessPoolExecutor(1, _CONTEXT) as pool:
        return pool.submit(function).result(120)


def update_in_little_memory():
    """The micro-batch found at the start, the one found later, and the gradient's error."""
    torch.set_num_threads(1)
    recipe = {"width": 32, "feed_forward": 8192, "encoder_layers": 1, "decoder_layers": 1}
    recipe |= {"dropout": 0.0, "word_dropout": 0.0, "batch_tokens": 4000}
    job = TrainingJob(Path("nmt-data"), Path("unused"), overrides=recipe, precision="fp32")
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
    return found, learner.micro_tokens, float(difference)
