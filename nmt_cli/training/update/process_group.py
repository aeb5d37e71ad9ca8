"""The processes of one run, through torch.distributed. A group of one makes no calls to it."""

import os
import re
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from threading import Thread
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from nmt_cli.errors import NmtError

# While the leader validates and saves, the others wait on gloo, which notices a death at once.
# NCCL does not, but the ranks start each update together, so its timeout can be short.
_GLOO_TIMEOUT = timedelta(hours=2)
_NCCL_TIMEOUT = timedelta(minutes=5)
_POLL_SECONDS = 1.0


class LostRankError(NmtError):
    def __init__(self, cause: str) -> None:
        super().__init__(
            f"Another process of this run (a rank) has died or cannot be reached: {cause}\n"
            "Run the same command again to go on from the last checkpoint."
        )


class ProcessGroup:
    """Rank 0 is the leader: it alone keeps the clock, validates and writes.

    Numbers and objects travel through gloo on the host, so reading them never waits for a GPU.
    Tensors have a group of their own, which is NCCL on CUDA.
    """

    def __init__(self, rank: int = 0, size: int = 1) -> None:
        self.rank, self.size = rank, size
        self._device_group: Any = None

    @contextmanager
    def joined(self, rendezvous: Path | None = None) -> Iterator[None]:
        """Meet the other ranks through a file, or else through torchrun's variables."""
        with _reporting_lost_ranks():
            store = None
            if rendezvous:  # torch would not unquote a file:// URL.
                name: Any = os.fsencode(rendezvous)
                store = dist.FileStore(name, self.size)  # type: ignore[attr-defined]
            dist.init_process_group(
                "gloo", timeout=_GLOO_TIMEOUT, world_size=self.size, rank=self.rank, store=store
            )
        yield
        dist.destroy_process_group()  # After a failure, this could wait for a dead rank.

    def connect_devices(self, device: torch.device) -> None:
        """Wait until every rank is here, then set up the group for tensors.

        NCCL connects during its first call, with no timeout. So that call runs on a thread, while
        this one watches the clock and the other ranks.
        """
        if self.size == 1:
            return
        self.sum_numbers(0)
        with _reporting_lost_ranks():
            if device.type == "cuda":
                self._device_group = dist.new_group(backend="nccl", timeout=_NCCL_TIMEOUT)
            else:  # A CPU can take longer than NCCL's timeout over one update.
                self._device_group = dist.new_group(backend="gloo", timeout=_GLOO_TIMEOUT)
        connected: Future[None] = Future()

        def first_call() -> None:
            try:
                if device.type == "cuda":  # Each thread has its own current device.
                    torch.cuda.set_device(device)
                self.sum_tensor(torch.zeros(1, device=device))
                connected.set_result(None)
            except Exception as error:
                connected.set_exception(error)

        Thread(target=first_call, daemon=True).start()
        deadline = time.monotonic() + _NCCL_TIMEOUT.total_seconds()
        while True:
            if done := bool(wait([connected], _POLL_SECONDS).done):
                connected.result()
            ready, late = self.sum_numbers(done, time.monotonic() > deadline)
            if ready == self.size:
                return
            if late:
                raise LostRankError(
                    "the devices did not connect in time. NCCL_DEBUG=INFO shows where they stopped."
                )

    def from_leader(self, value: Any) -> Any:
        box = [value]
        if self.size > 1:
            with _reporting_lost_ranks():
                dist.broadcast_object_list(box, 0)
        return box[0]

    def copy_from_leader(self, tensors: Iterable[Tensor]) -> None:
        if self.size > 1:
            with _reporting_lost_ranks():
                for tensor in tensors:
                    dist.broadcast(tensor, 0, self._device_group)

    def sum_numbers(self, *values: float) -> list[float]:
        """Return each value, summed over the ranks."""
        sums = torch.tensor(values, dtype=torch.float64)
        if self.size > 1:
            with _reporting_lost_ranks():
                dist.all_reduce(sums)
        return sums.tolist()

    def sum_tensor(self, tensor: Tensor) -> None:
        """Sum the tensor over the ranks, in place."""
        if self.size > 1:
            self.wait(self.start_sum(tensor))

    def start_sum(self, tensor: Tensor) -> Any:
        """Start an all-reduce in place, and return a handle for `wait`."""
        with _reporting_lost_ranks():
            return dist.all_reduce(tensor, group=self._device_group, async_op=True)

    def wait(self, handle: Any) -> None:
        """On CUDA this makes the GPU's stream wait, and not the host."""
        with _reporting_lost_ranks():
            handle.wait()


@contextmanager
def _reporting_lost_ranks() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        cause = re.sub(r"^\[.*?\] ", "", str(error))  # Drop the position in torch's source.
        raise LostRankError(cause.split("\n")[0].split(". ")[0]) from error
