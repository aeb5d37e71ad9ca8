"""The entry point of training: one process, several started here, or one of torchrun's."""

import multiprocessing
import os
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing.connection import Connection
from pathlib import Path
from threading import Event, Thread

import torch

from nmt_cli.errors import NmtError
from nmt_cli.model import hardware
from nmt_cli.reporting import Reporter
from nmt_cli.training.plan.job import Job
from nmt_cli.training.run.train import Outcome, follow, lead
from nmt_cli.training.update.process_group import LostRankError, ProcessGroup


def train(job: Job, reporter: Reporter) -> Outcome | None:
    """Run or resume `job`, from the main thread. Under torchrun, only rank 0 has an outcome."""
    by_torchrun = "RANK" in os.environ and int(os.environ.get("WORLD_SIZE", "1")) > 1
    if by_torchrun and job.devices > 1:
        raise NmtError("torchrun has started the processes already. Leave out --devices.")
    quiet = by_torchrun and os.environ["RANK"] != "0"
    with _signals_stop(Reporter() if quiet else reporter) as stop:
        if not by_torchrun:
            _device(job, job.devices - 1, job.devices)  # Is there one for the last rank?
            device, group = _take_device(job, 0, job.devices), ProcessGroup(0, job.devices)
            return lead(job, device, group, _followers(job, group, device), stop, reporter)
        group = ProcessGroup(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))
        device = _take_device(job, int(os.environ.get("LOCAL_RANK", "0")), group.size)
        if group.rank == 0:
            return lead(job, device, group, group.joined("env://", device), stop, reporter)
        with group.joined("env://", device):
            follow(job, device, group, stop)
        return None


@contextmanager
def _signals_stop(reporter: Reporter) -> Iterator[Event]:
    """Ctrl-C and SIGTERM ask the run to save and end. A second Ctrl-C ends it at once."""
    stop = Event()

    def handle(number: int, _: object) -> None:
        if stop.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt
        stop.set()
        # From a thread, because the signal may have come in the middle of printing.
        Thread(target=reporter.note, args=["Stopping. Ctrl-C again ends without saving."]).start()

    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _device(job: Job, local_rank: int, ranks: int) -> torch.device:
    device = hardware.choose_device(job.device)
    if device.type == "mps" and ranks > 1:
        raise NmtError("--device mps takes one process. Leave out --devices.")
    if device.type != "cuda":
        return device
    index, count = (device.index or 0) + local_rank, torch.cuda.device_count()
    if index >= count:
        raise NmtError(
            f"This run needs {index + 1} GPUs, and torch finds {count}. Lower --devices."
        )
    return torch.device("cuda", index)


def _take_device(job: Job, local_rank: int, ranks: int) -> torch.device:
    device = _device(job, local_rank, ranks)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    hardware.keep_freed_memory()
    if job.threads or job.devices > 1:
        torch.set_num_threads(job.threads or max(1, torch.get_num_threads() // job.devices))
    return device


@contextmanager
def _followers(job: Job, group: ProcessGroup, device: torch.device) -> Iterator[None]:
    """Start the other ranks. If this process is killed, they lose their connection and end."""
    if group.size == 1:
        yield
        return
    if sys.platform == "linux":
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")  # One machine needs no open port.
    context = multiprocessing.get_context("spawn")
    with ExitStack() as stack:
        address = Path(stack.enter_context(tempfile.TemporaryDirectory()), "group").as_uri()
        pipes = []
        for rank in range(1, group.size):
            ours, theirs = context.Pipe()
            process = context.Process(target=_follower, args=(job, rank, address, theirs))
            handler = signal.signal(signal.SIGINT, signal.SIG_IGN)  # Which it inherits.
            with theirs:
                process.start()
            signal.signal(signal.SIGINT, handler)
            stack.callback(process.join)
            stack.callback(process.kill)
            pipes.append(stack.enter_context(ours))
        # Joining waits for a rank that died while starting. A pipe shows that death at once.
        try:
            for pipe in pipes:
                pipe.recv()
            for pipe in pipes:
                pipe.send("join")
        except (EOFError, OSError) as error:
            raise LostRankError("it ended while starting") from error
        with group.joined(address, device):
            yield


def _follower(job: Job, rank: int, address: str, leader: Connection) -> None:
    try:
        with _signals_stop(Reporter()) as stop:
            device, group = _take_device(job, rank, job.devices), ProcessGroup(rank, job.devices)
            leader.send("ready")
            leader.recv()
            with group.joined(address, device):
                follow(job, device, group, stop)
    except (LostRankError, EOFError, ConnectionError, KeyboardInterrupt):
        pass  # The leader reports it, unless it is the one that was lost.
    except NmtError as error:
        raise SystemExit(f"Rank {rank}: {error}") from None
