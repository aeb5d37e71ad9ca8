"""The kernels under sanitizers, on ARM, and with instructions that this CPU may lack.

`make test-kernels` runs these, as each needs a build of its own.
"""

import os
import pickle
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from hatch_build import compile_library
from nmt_cli.native.targets import SOURCES
from tests.engines import reference
from tests.helpers import ROOT
from tests.search.table import expected_for, found_for

pytestmark = pytest.mark.skipif("ARM_PYTHON" not in os.environ, reason="Run make test-kernels.")

HERE, LIBRARY = Path(__file__).parent, "kernels.so"


def check(python=(sys.executable,), threads=1, **environment):
    """Compare with the torch model. Return the best instruction set that the library detects."""
    cases = []
    for seed in range(10):
        shape = reference.random_architecture(seed)
        shape = replace(shape, width=256, heads=4) if seed == 1 else shape  # It shares threads.
        loaded = (
            reference.previewed_checkpoint() if seed == 9 else reference.random_checkpoint(shape)
        )
        shape = loaded.config.architecture
        for precision in ("fp32", "int8"):
            searches = reference.random_requests(shape, [1, 3, 9])
            cases.append((loaded, precision, searches, reference.random_pairs(shape), []))
    Path("cases.pickle").write_bytes(pickle.dumps(cases))
    command = [*python, HERE / "run_kernels.py", LIBRARY, str(threads)]
    level = subprocess.check_output(
        command, env=os.environ | environment | {"PYTHONPATH": str(ROOT)}
    )
    cases = pickle.loads(Path("cases.pickle").read_bytes())
    for loaded, precision, requests, pairs, forced in cases:
        expected = reference.forward_logprobs(loaded, pairs)
        errors = np.concatenate([own.logprobs for own in forced]) - expected
        assert np.sqrt((errors**2).mean()) < (
            1e-4 if precision == "fp32" else 0.15 * expected.std()
        )
        if precision == "fp32":
            table = reference.forward_table(loaded)
            for request in requests:
                assert found_for(request) == pytest.approx(expected_for(table, request), abs=1e-3)
    exact, previewed = ([r.finished[0].tokens[0] for r in case[2]] for case in cases[-2:])
    assert sum(map(int.__eq__, exact, previewed)) >= 4
    return int(level)


def emulating(*features):
    return [f"-I{HERE / 'emulated'}", *(f"-D__{name}__" for name in ("AVX2", "AVX512F", *features))]


@pytest.mark.parametrize(
    ("flags", "threads"),
    [
        (["-march=native"], 3),
        ([], 3),
        (emulating(), 3),
        (emulating("AVX512VNNI"), 3),
        (emulating("AVX512VNNI", "AMX_INT8"), 1),
    ],
    ids=["this-cpu", "plain", "avx512", "vnni", "amx"],
)
def test_under_the_address_and_undefined_behaviour_sanitizers(flags, threads):
    sanitized = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-O1", "-Wno-psabi"]
    command = ["gcc", "-shared", "-fPIC", *sanitized, *flags, SOURCES / "library.c", "-lm"]
    subprocess.run([*command, "-o", LIBRARY], check=True)
    runtime = subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip()
    check(threads=threads, LD_PRELOAD=runtime, ASAN_OPTIONS="detect_leaks=0")


@pytest.mark.parametrize("level", ["plain", "neon"])
def test_on_arm(level):
    compile_library(level, Path(LIBRARY), "aarch64")
    assert check(shlex.split(os.environ["ARM_PYTHON"]), threads=2) == 1
