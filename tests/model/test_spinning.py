import os
import sys
from threading import Event

import pytest
import torch

from nmt_cli.model import spinning

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def test_only_other_processes_on_our_cpus_count_as_load(tmp_path, monkeypatch):
    """In two seconds, CPUs 0 and 1 work for three, of which this process accounts for two."""
    stat, tick = tmp_path / "stat", os.sysconf("SC_CLK_TCK")
    stat.write_text("cpu 0 0 0 0\ncpu0 0 0 0 0\ncpu1 0 0 0 0\ncpu10 0 0 0 0\n")
    later = f"cpu 9 9 9 9\ncpu0 {tick} 0 {tick} 0\ncpu1 0 {tick} 0 {tick}\ncpu10 {tick} 0 0 0\n"

    class Clock:
        now = 0

        def monotonic(self):
            return self.now

        process_time = monotonic

        def wait(self, _):
            self.now += 2
            stat.write_text(later)

    clock = Clock()
    monkeypatch.setattr(spinning, "_STAT", stat)
    monkeypatch.setattr(spinning, "time", clock)
    assert next(spinning._load_of_others({0, 1}, clock)) == 0.5


def test_openmp_has_more_threads_than_cpus_only_under_load(monkeypatch):
    """OpenMP stops spinning when it has more threads than CPUs."""
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    torch.ones(1 << 17)
    existing, added, ended = set(os.listdir("/proc/self/task")), [], Event()  # noqa: PTH208

    def threads_settle_at(count):
        for _ in range(1000):
            if len(set(os.listdir("/proc/self/task")) - existing) == count:  # noqa: PTH208
                return True
            ended.wait(0.01)
        return False

    def loads(*_):
        for load, holders in [(0.1, 0), (1.0, 2), (0.9, 2), (0.0, 0), (1.0, 2)]:
            yield load
            added.append(threads_settle_at(1 + 2 * holders))  # Each holder has one of OpenMP's.
        ended.set()

    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    monkeypatch.setattr(spinning, "_load_of_others", loads)
    try:
        with spinning.sharing_cores(torch.device("cpu")):
            ended.wait(60)
    finally:
        torch.set_num_threads(before)
    assert added == [True] * 5
    assert threads_settle_at(0)
