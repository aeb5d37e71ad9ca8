"""Which engine runs a model, on which device and in which precision."""

from importlib.util import find_spec
from pathlib import Path

from nmt_cli.engines.interface import Engine
from nmt_cli.errors import NmtError, option
from nmt_cli.shortlist.table import Shortlist
from nmt_cli.store.checkpoint import Checkpoint

_PRECISIONS = ("auto", "fp32", "bf16", "fp16", "int8")
# NVIDIA's on Linux, AMD's, any under WSL, and NVIDIA's on Windows.
_GPU_DRIVERS = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg", "C:/Windows/System32/nvcuda.dll")


def choose_device(device: object, precision: str) -> str:
    """`device` is a name, a torch.device, a GPU's number, or None for auto.

    torch takes seconds to import, so it is asked only where there may be a GPU.
    """
    if precision not in _PRECISIONS:
        raise NmtError(f"Unknown precision {precision!r}. Use auto, fp32, bf16, fp16 or int8.")
    name = "auto" if device is None else f"cuda:{device}" if type(device) is int else str(device)
    if name == "cpu" or (name == "auto" and (precision == "int8" or not _may_have_gpu())):
        return "cpu"
    _require_torch(option("device", name))
    from nmt_cli.model import hardware

    chosen = hardware.choose_device(name)
    if precision == "int8" and chosen.type != "cpu":
        raise cpu_only(option("precision", "int8"))
    return "cpu" if chosen.type == "cpu" else str(chosen)


def make_engine(
    loaded: Checkpoint,
    device: str,
    precision: str,
    shortlist: Shortlist | None,
    threads: int | None,
) -> Engine:
    import torch

    from nmt_cli.engines.pytorch.engine import TorchEngine
    from nmt_cli.model import hardware

    if threads:
        torch.set_num_threads(threads)
    hardware.keep_freed_memory()
    where = torch.device(device)
    if precision in ("auto", "int8"):
        precision = "fp32" if where.type == "cpu" else hardware.fastest_float(where)
        if precision == "fp16" and loaded.config.architecture.overflows_fp16:
            precision = "fp32"
    return TorchEngine(loaded, precision, shortlist, where)


def cpu_only(what: str) -> NmtError:
    return NmtError(f"{what} runs on the CPU only. Add {option('device', 'cpu')}.")


def _may_have_gpu() -> bool:
    return any(Path(driver).exists() for driver in _GPU_DRIVERS) and bool(find_spec("torch"))


def _require_torch(what: str) -> None:
    if not find_spec("torch"):
        raise NmtError(f"{what} needs torch, which is not installed: pip install torch")
