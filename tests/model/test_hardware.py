"""Choosing a device, and counting cores."""

import os

import pytest
import torch

from nmt_cli import NmtError, cores
from nmt_cli.model import hardware

WHEEL = "sm_75 sm_80 sm_86 sm_90 sm_100 sm_120"


@pytest.fixture
def gpu(monkeypatch):
    def install(capability, builds):
        answers = {
            "is_available": True,
            "device_count": 1,
            "get_device_name": "Test GPU",
            "get_device_capability": divmod(capability, 10),
            "get_arch_list": builds.split(),
        }
        for name, answer in answers.items():
            monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)

    return install


@pytest.mark.parametrize(
    ("capability", "builds"),
    [
        (75, WHEEL),
        (89, WHEEL),  # A binary runs on later GPUs of its major version.
        (121, WHEEL),
        (130, f"{WHEEL} compute_120"),  # PTX runs on all later GPUs.
        (90, "sm_90a"),
        (103, "sm_100f"),
        (94, "gfx90a gfx942"),
    ],
)
def test_a_gpu_with_kernels_is_taken(gpu, capability, builds):
    gpu(capability, builds)
    assert hardware.choose_device() == hardware.choose_device(None) == torch.device("cuda")
    assert hardware.choose_device(0) == torch.device("cuda", 0)


@pytest.mark.parametrize(
    ("capability", "builds"),
    [
        (61, f"{WHEEL} compute_120"),
        (70, WHEEL),  # The same major version as sm_75, but earlier.
        (130, WHEEL),
        (100, "sm_90a compute_90a"),
        (120, "compute_100f"),
    ],
)
@pytest.mark.parametrize("device", ["auto", "cuda:0"])
def test_a_gpu_without_kernels_is_refused_with_the_remedy(gpu, capability, builds, device):
    gpu(capability, builds)
    with pytest.raises(NmtError, match=rf"no kernels.*sm_{capability}\b.*Install.*device='cpu'"):
        hardware.choose_device(device)
    assert hardware.choose_device(torch.device("cpu")) == torch.device("cpu")


@pytest.mark.parametrize("device", ["gpu", "cuda:x", "meta", -1, 1.5])
def test_an_unknown_device_is_refused(device):
    with pytest.raises(NmtError, match="Unknown device"):
        hardware.choose_device(device)


def v1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": f"{quota}\n", f"{folder}/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("memberships", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000\n"}, [1.5]),
        ("0::/", {"cpu.max": "max 100000\n"}, []),
        ("0::/a/b:c", {"a/b:c/cpu.max": "40 10", "a/cpu.max": "20 10"}, [4, 2]),
        ("2:cpuset:/b\n1:cpu,cpuacct:/a\n0::/", v1("cpu/a", 300000) | v1("cpu/b", 1), [3]),
        ("1:cpu:/docker/123", v1("cpu", 50000), [0.5]),
        ("1:cpu:/", v1("cpu", -1), []),
    ],
)
def test_cgroup_quotas(tmp_path, memberships, files, expected):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": memberships}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(cores.cpu_quotas(tmp_path)) == expected


@pytest.mark.parametrize(
    ("quotas", "variable", "expected"),
    [
        ([], "", 6),
        ([8, 2.5], "", 3),
        ([0.1], "0", 1),
        ([9], "x", 6),
        ([2], "5", 5),
        ([], "4,1", 4),
    ],
)
def test_threads_follow_mask_quota_and_variable(monkeypatch, quotas, variable, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(6)), raising=False)
    monkeypatch.setattr(cores, "cpu_quotas", lambda: quotas)
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    chosen = []
    monkeypatch.setattr(torch, "get_num_threads", lambda: 64)
    monkeypatch.setattr(torch, "set_num_threads", chosen.append)
    hardware.set_threads(None)
    hardware.set_threads(None, processes=2)
    hardware.set_threads(9)
    assert chosen == [expected, max(1, expected // 2), 9]
