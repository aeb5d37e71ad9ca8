"""The precision that a run trains in."""

import torch

from nmt_cli.errors import NmtError, option
from nmt_cli.model import fused, hardware
from nmt_cli.model.architecture import Architecture
from nmt_cli.reporting import Reporter
from nmt_cli.training.plan.job import TrainingJob


def choose_precision(
    job: TrainingJob, device: torch.device, shape: Architecture | None, reporter: Reporter
) -> str:
    """Resolve auto, or check the user's choice. A resumed or fine-tuned model gives `shape`."""
    fastest = (hardware.fastest_float if job.compile else hardware.fastest_in_training)(device)
    overflows_fp16 = shape is not None and shape.overflows_fp16
    if job.precision == "auto":
        return "fp32" if fastest == "fp16" and overflows_fp16 else fastest
    given, auto = option("precision", job.precision), option("precision", "auto")
    if job.precision == "int16":
        if device.type != "cpu":
            raise NmtError(f"{given} is for a CPU. Use {auto}, or {option('device', 'cpu')}.")
        if job.compile:
            raise NmtError(f"{given} does not work with {option('compile')}. Use {auto}.")
        if not fused.kernels():
            raise NmtError(f"{given} needs the native kernels, which do not run here. Use {auto}.")
    if job.precision == "fp16" and overflows_fp16:
        reporter.warn(f"This model overflows in fp16. Use {auto}.")
    if device.type == "cpu" and job.precision not in ("fp32", fastest):
        reporter.warn(f"{job.precision} is likely to be slower on this CPU than {auto}.")
    return job.precision
