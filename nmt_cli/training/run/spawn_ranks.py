"""The entry point of training: one process, several started here, or one of torchrun's."""

import multiprocessing
import os
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing.connection import Connection
from pathlib import Path
from threading import Event, Thread

import torch

from nmt_cli.errors import NmtError, option, option_spelling
from nmt_cli.model import hardware
from nmt_cli.reporting import Reporter
from nmt_cli.training.plan.job import TrainingJob
from nmt_cli.training.run.train import RunOutcome, run_follower, run_leader
from nmt_cli.training.update.process_group import LostRankError, ProcessGroup


def train(job: TrainingJob, reporter: Reporter) -> RunOutcome | None:
    """Run or resume `job`, from the main thread. Under torchrun, only rank 0 has an outcome."""
    by_torchrun = "RANK" in os.environ and int(os.environ.get("WORLD_SIZE", "1")) > 1
    if by_torchrun and job.devices > 1:
        raise NmtError(
            f"torchrun has started the processes already. Leave out {option('devices')}."
        )
    quiet = by_torchrun and os.environ["RANK"] != "0"
    with _stop_on_signals(Reporter() if quiet else reporter) as stop:
        if not by_torchrun:
            for rank in reversed(range(job.devices)):  # Refuse before any process is started.
                _device(job, rank, job.devices)
            device, group = _set_up_device(job, 0, job.devices), ProcessGroup(0, job.devices)
            return run_leader(job, device, group, _spawn_other_ranks(job, group), stop, reporter)
        group = ProcessGroup(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))
        device = _set_up_device(job, int(os.environ.get("LOCAL_RANK", "0")), group.size)
        if group.rank == 0:
            return run_leader(job, device, group, group.joined(), stop, reporter)
        with group.joined():
            run_follower(job, device, group, stop)
        return None


@contextmanager
def _stop_on_signals(reporter: Reporter) -> Iterator[Event]:
    """Ctrl-C, SIGTERM and SIGHUP ask the run to save and end. A second Ctrl-C ends it at once."""
    stop = Event()

    def handle(number: int, _: object) -> None:
        if stop.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt
        stop.set()
        # Print from a thread, because the signal may have come in the middle of printing.
        Thread(target=reporter.note, args=["Stopping. Ctrl-C again ends without saving."]).start()

    numbers = [signal.SIGINT, signal.SIGTERM]
    # Under nohup, SIGHUP is ignored and stays so.
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _device(job: TrainingJob, local_rank: int, ranks: int) -> torch.device:
    device = hardware.choose_device(job.device)
    if device.type == "mps" and ranks > 1:
        raise NmtError(
            f"{option('device', 'mps')} takes one process. Leave out {option('devices')}."
        )
    if device.type != "cuda":
        return device
    index, count = (device.index or 0) + local_rank, torch.cuda.device_count()
    if index >= count:
        raise NmtError(
            f"This run needs {index + 1} GPUs, and torch finds {count}. Lower {option('devices')}."
        )
    return hardware.choose_device(index)


def _set_up_device(job: TrainingJob, local_rank: int, ranks: int) -> torch.device:
    device = _device(job, local_rank, ranks)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    hardware.keep_freed_memory()
    hardware.set_threads(job.threads, job.devices)
    return device


@contextmanager
def _spawn_other_ranks(job: TrainingJob, group: ProcessGroup) -> Iterator[None]:
    """Start the other ranks. If this process is killed, they lose their connection and end."""
    if group.size == 1:
        yield
        return
    if sys.platform == "linux":
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")  # One machine needs no open port.
    context = multiprocessing.get_context("spawn")
    with ExitStack() as stack:
        rendezvous = Path(stack.enter_context(tempfile.TemporaryDirectory()), "group")
        pipes = []
        for rank in range(1, group.size):
            ours, theirs = context.Pipe()
            arguments = job, rank, rendezvous, theirs, option_spelling.get()
            process = context.Process(target=_spawned_rank, args=arguments)
            handler = signal.signal(signal.SIGINT, signal.SIG_IGN)  # The child inherits this.
            with theirs:
                process.start()
            signal.signal(signal.SIGINT, handler)
            stack.callback(process.join)
            stack.callback(process.kill)
            pipes.append(stack.enter_context(ours))
        # Joining would wait for a rank that died while starting. Its pipe shows that at once.
        try:
            for pipe in pipes:
                pipe.recv()
            for pipe in pipes:
                pipe.send("join")
        except (EOFError, OSError) as error:
            raise LostRankError("it ended while starting") from error
        with group.joined(rendezvous):
            yield


def _spawned_rank(
    job: TrainingJob,
    rank: int,
    rendezvous: Path,
    leader: Connection,
    spelling: Callable[[str, object], str],
) -> None:
    option_spelling.set(spelling)
    try:
        with _stop_on_signals(Reporter()) as stop:
            device, group = _set_up_device(job, rank, job.devices), ProcessGroup(rank, job.devices)
            leader.send("ready")
            leader.recv()
            with group.joined(rendezvous):
                run_follower(job, device, group, stop)
    except (LostRankError, EOFError, ConnectionError, KeyboardInterrupt):
        pass  # The leader reports it, unless it is the one that was lost.
    except NmtError as error:
        raise SystemExit(f"Rank {rank}: {error}") from None
