"""The processes of one run, through torch.distributed. A group of one makes no calls to it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from nmt_cli.errors import NmtError

# The others wait on gloo while the leader validates and saves; gloo notices a death at once.
# NCCL does not, but no rank enters it before all have arrived, so its wait can be short.
_TIMEOUT = timedelta(hours=2)
_NCCL_TIMEOUT = timedelta(minutes=5)


class LostRankError(NmtError):
    def __init__(self, cause: str) -> None:
        super().__init__(
            f"Another process of this run (a rank) has died or cannot be reached: {cause}\n"
            "Run the same command again to go on from the last checkpoint."
        )


class ProcessGroup:
    """Rank 0 leads: it alone keeps the clock, validates and writes."""

    def __init__(self, rank: int = 0, size: int = 1) -> None:
        self.rank, self.size = rank, size
        self._device_group: Any = None  # For tensors. None is the host's own gloo group.

    @contextmanager
    def joined(self, address: str, device: torch.device) -> Iterator[None]:
        if self.size == 1:
            yield
            return
        with self._talking():
            dist.init_process_group("gloo", address, _TIMEOUT, self.size, self.rank)
            if device.type == "cuda":  # Decisions stay on gloo, where reading one stalls no GPU.
                self._device_group = dist.new_group(backend="nccl", timeout=_NCCL_TIMEOUT)
        yield
        dist.destroy_process_group()  # Not after a failure, when it could wait for the dead.

    def from_leader(self, value: Any) -> Any:
        box = [value]
        if self.size > 1:
            with self._talking():
                dist.broadcast_object_list(box, 0)
        return box[0]

    def copy_from_leader(self, tensors: Iterable[Tensor]) -> None:
        if self.size > 1:
            with self._talking():
                for tensor in tensors:
                    dist.broadcast(tensor, 0, self._device_group)

    def total(self, *values: float) -> list[float]:
        """Each value, summed over the ranks."""
        sums = torch.tensor(values, dtype=torch.float64)
        if self.size > 1:
            with self._talking():
                dist.all_reduce(sums)
        return sums.tolist()

    def leaders(self, value: float) -> float:
        """`from_leader` for one number, without the cost of pickling."""
        return self.total(value if self.rank == 0 else 0.0)[0]

    def add_up(self, *tensors: Tensor) -> None:
        if self.size > 1:
            with self._talking():
                for tensor in tensors:
                    dist.all_reduce(tensor, group=self._device_group)

    @contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            cause = re.sub(r"^\[.*?\] ", "", str(error))  # Less the place in torch's source.
            raise LostRankError(cause.split("\n")[0].split(". ")[0]) from error
