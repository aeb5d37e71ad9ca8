"""Which engine runs a model, on which device and in which precision."""

from importlib.util import find_spec
from pathlib import Path

from nmt_cli.cores import default_threads
from nmt_cli.engines.interface import Engine
from nmt_cli.engines.native.engine import NativeEngine
from nmt_cli.errors import NmtError, option
from nmt_cli.native import library
from nmt_cli.store.checkpoint import Checkpoint

_PRECISIONS = ("auto", "fp32", "bf16", "fp16", "int8")
_INT8_WIDTH = 128  # A narrower model spends too little of its time in products to gain.
# These files show NVIDIA's driver on Linux, AMD's, any under WSL, and NVIDIA's on Windows.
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
        raise NmtError(
            f"{option('precision', 'int8')} runs on the CPU only. Add {option('device', 'cpu')}."
        )
    return "cpu" if chosen.type == "cpu" else str(chosen)


def make_engine(loaded: Checkpoint, device: str, precision: str, threads: int | None) -> Engine:
    """Use the native engine for int8 or fp32 on a CPU, if it is built, and otherwise torch."""
    if device == "cpu" and precision not in ("bf16", "fp16") and (level := library.chosen_level()):
        if precision == "auto":
            int8_pays = level != "plain" and loaded.config.architecture.width >= _INT8_WIDTH
            precision = "int8" if int8_pays else "fp32"
        kernels = library.load(level)
        return NativeEngine(loaded, precision, kernels, threads or default_threads())

    if precision == "int8":
        raise NmtError(
            f"{option('precision', 'int8')} needs the native engine. Build it by installing nmt "
            "with pip, and leave NMT_ENGINE unset."
        )
    _require_torch(option("precision", precision) if library.usable_levels() else "A source tree")
    import torch

    from nmt_cli.engines.pytorch.engine import TorchEngine
    from nmt_cli.model import hardware

    if threads:
        hardware.set_threads(threads)
    where = torch.device(device)
    if precision == "auto":
        precision = "fp32" if where.type == "cpu" else hardware.fastest_float(where)
        if precision == "fp16" and loaded.config.architecture.overflows_fp16:
            precision = "fp32"
    return TorchEngine(loaded, precision, where)


def _may_have_gpu() -> bool:
    return any(Path(driver).exists() for driver in _GPU_DRIVERS) and bool(find_spec("torch"))


def _require_torch(what: str) -> None:
    if not find_spec("torch"):
        raise NmtError(f"{what} needs torch, which is not installed: pip install torch")
