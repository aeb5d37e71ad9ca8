"""How many CPU cores this process may use."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def available_cores() -> int:
    """Count the cores in the affinity mask. A cgroup quota, as in a container, may allow fewer."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *(math.ceil(quota) for quota in cpu_quotas())])


def default_threads() -> int:
    """Return `OMP_NUM_THREADS` if it is set, and otherwise the number of available cores."""
    given = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()  # It may be a list.
    return (int(given) if given.isdecimal() else 0) or available_cores()


def cpu_quotas(root: Path = Path("/")) -> Iterator[float]:
    """Yield the quotas, in cores, of this process's cgroup and its ancestors. All of them apply."""
    try:
        memberships = os.fsdecode((root / "proc/self/cgroup").read_bytes()).splitlines()
    except OSError:  # Only Linux has cgroups.
        return
    for membership in memberships:
        _, controllers, path = membership.split(":", 2)
        if not controllers:  # This is cgroup version 2.
            mount, files = root / "sys/fs/cgroup", ["cpu.max"]
        elif "cpu" in controllers.split(","):
            mount, files = root / "sys/fs/cgroup/cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        # A container may be told the host's path, and have its own group mounted as the root.
        group = Path(path.lstrip("/"))
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):  # The group is missing, or its quota is "max".
                text = " ".join((mount / folder / name).read_text() for name in files)
                quota, period = map(int, text.split())
                if quota > 0:
                    yield quota / period
