"""What depends on the machine: device, precision, threads, copies to a GPU, the allocator."""

import ctypes
import platform
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from nmt_cli.cores import default_threads
from nmt_cli.errors import NmtError, option
from nmt_cli.model import fused, int16
from nmt_cli.model.functional import Arithmetic

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def choose_device(device: str | int | torch.device | None = "auto") -> torch.device:
    """None means auto, and a number names a CUDA GPU, as in torch."""
    name = f"cuda:{device}" if isinstance(device, int) else str(device or "auto")
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, index = name.partition(":")
    if kind not in ("cpu", "cuda", "mps") or not (index.isdecimal() or name == kind):
        raise NmtError(f"Unknown device {name!r}. Use auto, cpu, cuda, cuda:N or mps.")
    if kind == "cuda" and int(index or 0) >= (count := torch.cuda.device_count()):
        raise NmtError(
            f"{option('device', name)} is not available: torch {torch.__version__} finds {count} "
            f"CUDA GPUs here. Use {option('device', 'cpu')}, or check the driver and install a "
            "CUDA build of torch."
        )
    if kind == "mps" and not torch.backends.mps.is_available():
        raise NmtError(
            f"{option('device', 'mps')} needs an Apple GPU, and torch finds none. "
            f"Use {option('device', 'cpu')}."
        )
    chosen = torch.device(kind, int(index)) if index else torch.device(kind)
    if kind == "cuda":
        _require_kernels(chosen)
    return chosen


def _require_kernels(device: torch.device) -> None:
    builds = torch.cuda.get_arch_list()
    major, minor = torch.cuda.get_device_capability(device)
    if builds and not any(_runs_on(build, major, minor) for build in builds):
        raise NmtError(
            f"torch {torch.__version__} has no kernels for this GPU, a "
            f"{torch.cuda.get_device_name(device)} (sm_{major}{minor}): it was built for "
            f"{', '.join(builds)}. Install a build of torch that covers sm_{major}{minor} (an "
            "older GPU needs one for an older CUDA, such as 12.6, and a newer GPU one for a newer "
            f"CUDA), or use {option('device', 'cpu')}."
        )


def _runs_on(build: str, major: int, minor: int) -> bool:
    """Say whether a build such as `sm_86` or `compute_90` runs at this compute capability."""
    if not (match := re.fullmatch(r"(sm|compute)_(\d+)(\d)([af]?)", build)):
        return True  # Other makers, such as AMD, name their builds differently.
    built, suffix = (int(match[2]), int(match[3])), match[4]
    if suffix == "a":  # It uses instructions that only this architecture has.
        return built == (major, minor)
    if match[1] == "compute" and not suffix:  # The driver compiles PTX for any later GPU.
        return built <= (major, minor)
    return built[0] == major and built[1] <= minor


def set_threads(threads: int | None, processes: int = 1) -> None:
    """By default, share the cores among `processes`. torch would ignore a container's quota."""
    current = torch.get_num_threads()
    count = threads or max(1, min(current, default_threads()) // processes)
    if threads or count != current:
        torch.set_num_threads(count)


def fastest_float(device: torch.device) -> str:
    """Return the narrowest float that the hardware has. Emulated bf16 is far slower than fp32."""
    if device.type == "cuda":
        major, _ = torch.cuda.get_device_capability(device)
        return "bf16" if major >= 8 else "fp16" if major == 7 else "fp32"
    if device.type == "cpu":
        cpu = torch.cpu.get_capabilities()
        if cpu.get("avx512_bf16") or cpu.get("amx_bf16"):
            return "bf16"
    return "fp32"


def fastest_in_training(device: torch.device) -> str:
    """Return the precision that trains fastest, which on some CPUs is int16."""
    precision = fastest_float(device)
    kernels = fused.kernels() if device.type == "cpu" and precision == "fp32" else None
    return "int16" if kernels and kernels.has_fast_int16() else precision


def arithmetic(precision: str) -> Arithmetic:
    if precision == "int16":
        return Arithmetic(torch.float32, int16.multiply)
    return Arithmetic(DTYPES[precision])


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy from the host to `device`. The host does not wait for a GPU to finish earlier work."""
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def narrow(x: Tensor) -> Tensor:
    """Cast to the autocast type, if autocast is on."""
    kind = x.device.type
    return x.to(torch.get_autocast_dtype(kind)) if torch.is_autocast_enabled(kind) else x


def keep_freed_memory() -> None:
    """Stop glibc from returning large blocks to the system, which each step would fault in."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # From malloc.h.
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 1 << 30)
        libc.mallopt(mmap_threshold, 1 << 25)


@contextmanager
def computing(device: torch.device, precision: str) -> Iterator[None]:
    """Set the precision and the attention kernels for a forward pass."""
    with ExitStack() as stack:
        if precision in ("bf16", "fp16"):
            stack.enter_context(torch.autocast(device.type, DTYPES[precision]))
        if device.type == "cuda":  # cuDNN's attention would plan anew for every shape.
            fused = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION]
            stack.enter_context(sdpa_kernel([*fused, SDPBackend.MATH]))
        yield
