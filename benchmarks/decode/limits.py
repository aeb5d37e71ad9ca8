"""This machine's arithmetic and memory rates, and how much of each a translation uses."""

import time
from collections.abc import Callable
from functools import cache
from typing import NamedTuple


class Load(NamedTuple):
    """The work of the dense layers. Attention, sparse layers and the preview are not counted."""

    operations: float = 0
    weight_bytes: float = 0


def machine_rates() -> Load:
    """Measure each for a second, on all cores: 8-bit products, and reading half a gigabyte."""
    import torch

    left, right = torch.ones(256, 512), torch.ones(512, 2048)
    small_left, small_right, large = left.char(), right.char(), torch.ones(1 << 27)
    # Where torch has no fast 8-bit product, the CPU's is taken as four times that of fp32.
    products = max(
        _rate(lambda: torch._int_mm(small_left, small_right)), 4 * _rate(lambda: left @ right)
    )
    return Load(products * 2 * 256 * 512 * 2048, _rate(large.sum) * large.nbytes)


def count_loads() -> list[Load]:
    """Return a list to which the native engine adds the load of each of its runs from now on."""
    from nmt_cli.engines.native.structures import Kernel
    from nmt_cli.engines.native.workspace import Workspace

    loads, run = list[Load](), Workspace.run

    @cache
    def weights_of(program) -> int:
        dense = Kernel.LINEAR, Kernel.OUTPUT
        return sum(call.inputs * call.outputs for call in program.calls if call.kernel in dense)

    def counted(workspace, program) -> None:
        loads.append(Load(2 * workspace.arguments.rows * weights_of(program), weights_of(program)))
        run(workspace, program)

    Workspace.run = counted
    return loads


def _rate(work: Callable[[], object]) -> float:
    """Return calls a second, by the fastest call."""
    times, end = [], time.perf_counter() + 1
    while (start := time.perf_counter()) < end:
        work()
        times.append(time.perf_counter() - start)
    return 1 / min(times)
