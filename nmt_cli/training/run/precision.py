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
    """`shape` is that of the model which is resumed or fine-tuned."""
    fastest = hardware.fastest_float(device) if job.compile else hardware.fastest_training(device)
    overflows_fp16 = shape is not None and shape.overflows_fp16
    if job.precision == "auto":
        return "fp32" if fastest == "fp16" and overflows_fp16 else fastest
    given, auto = option("precision", job.precision), option("precision", "auto")
    if job.precision == "int16" and (job.compile or device.type != "cpu" or not fused.kernels()):
        raise NmtError(
            f"{given} needs the native kernels of a CPU, and cannot be compiled. Use {auto}."
        )
    if job.precision == "fp16" and overflows_fp16:
        reporter.warn(f"This model overflows in fp16. Use {auto}.")
    if device.type == "cpu" and job.precision not in ("fp32", fastest):
        reporter.warn(f"{job.precision} is likely to be slower on this CPU than {auto}.")
    return job.precision
