"""How many CPU cores this process may use, and how its threads share them with other programs."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def available_cores() -> int:
    """Those in the affinity mask, or fewer under a cgroup quota, as in a container."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *(math.ceil(quota) for quota in cpu_quotas())])


def default_threads() -> int:
    """`OMP_NUM_THREADS` if it is set, and otherwise one for each available core."""
    given = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()  # A list is for nesting.
    return (int(given) if given.isdecimal() else 0) or available_cores()


def cpu_quotas(root: Path = Path("/")) -> Iterator[float]:
    """In cores, for this process's cgroup and those above it. Each of them limits the process."""
    try:
        memberships = os.fsdecode((root / "proc/self/cgroup").read_bytes()).splitlines()
    except OSError:  # Not Linux.
        return
    for membership in memberships:
        _, controllers, path = membership.split(":", 2)
        if not controllers:  # Version 2.
            mount, files = root / "sys/fs/cgroup", ["cpu.max"]
        elif "cpu" in controllers.split(","):
            mount, files = root / "sys/fs/cgroup/cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        # A container may be told the host's path, and have its own group mounted as the root.
        group = Path(path.lstrip("/"))
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):  # No such group here, or the quota is "max".
                text = " ".join((mount / folder / name).read_text() for name in files)
                quota, period = map(int, text.split())
                if quota > 0:
                    yield quota / period
