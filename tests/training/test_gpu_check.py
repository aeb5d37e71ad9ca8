import subprocess
import sys

from tests.helpers import ROOT


def test_the_gpu_check_runs_small_on_the_cpu():
    command = [sys.executable, ROOT / "benchmarks/gpu_check.py", "--small", "--device", "cpu"]
    command.append("--no-compile")  # It needs a C++ compiler, and minutes.
    result = subprocess.run(command, capture_output=True, text=True, timeout=400)
    assert result.returncode == 0, result.stdout + result.stderr
    for finding in ("after resuming", "a small model learns", "big training", "big decoding"):
        assert finding in result.stdout
