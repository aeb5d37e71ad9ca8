"""What depends on the machine: device, precision, copies to a GPU and the memory allocator."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from nmt_cli.errors import NmtError

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def choose_device(name: str = "auto") -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    kind, _, index = name.partition(":")
    if kind not in ("cpu", "cuda", "mps") or not (index.isdecimal() or name == kind):
        raise NmtError(f"Unknown device {name!r}. Use auto, cpu, cuda, cuda:N or mps.")
    if kind == "cuda" and int(index or 0) >= (count := torch.cuda.device_count()):
        raise NmtError(
            f"--device {name} is not available: torch {torch.__version__} finds {count} CUDA "
            "GPUs here. Use --device cpu, or check the driver and install a CUDA build of torch."
        )
    if kind == "mps" and not torch.backends.mps.is_available():
        raise NmtError("--device mps needs an Apple GPU, and torch finds none. Use --device cpu.")
    return torch.device(kind, int(index)) if index else torch.device(kind)


def fastest_float(device: torch.device) -> str:
    """The narrowest float with real instructions. Emulated bf16 is far slower than fp32."""
    if device.type == "cuda":
        major, _ = torch.cuda.get_device_capability(device)
        return "bf16" if major >= 8 else "fp16" if major == 7 else "fp32"
    if device.type == "cpu":
        cpu = torch.cpu.get_capabilities()
        if cpu.get("avx512_bf16") or cpu.get("amx_bf16"):
            return "bf16"
    return "fp32"


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """From the host, without waiting: the copy overlaps the GPU's work on the batch before."""
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def narrow(x: Tensor) -> Tensor:
    """In the precision of `computing`."""
    kind = x.device.type
    return x.to(torch.get_autocast_dtype(kind)) if torch.is_autocast_enabled(kind) else x


def keep_freed_memory() -> None:
    """glibc hands large blocks back to the system, and the next step faults them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # From malloc.h.
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 1 << 30)
        libc.mallopt(mmap_threshold, 1 << 25)


@contextmanager
def computing(device: torch.device, precision: str) -> Iterator[None]:
    """The context for a forward pass."""
    with ExitStack() as stack:
        if precision in ("bf16", "fp16"):
            stack.enter_context(torch.autocast(device.type, DTYPES[precision]))
        if device.type == "cuda":  # Not cuDNN's attention, which plans anew for every shape.
            fused = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION]
            stack.enter_context(sdpa_kernel([*fused, SDPBackend.MATH]))
        yield
