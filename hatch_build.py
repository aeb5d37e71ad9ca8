"""Compiles the native engine's kernels, with the compiler in the ziglang package.

hatch calls it for a wheel or an editable install. `python hatch_build.py [LEVEL]...` does the same.
"""

import compileall
import runpy
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

ROOT = Path(__file__).parent
# By its path, since the package's own dependencies are not installed while it is built.
targets = SimpleNamespace(**runpy.run_path(str(ROOT / "nmt_cli/native/targets.py")))
FLAGS = ["-O3", "-g0", "-fPIC", "-fno-math-errno", "-fno-sanitize=undefined", "-Wno-psabi"]


def compile_library(
    level: str, path: Path, machine: str = targets.MACHINE, flags: Sequence[str] = ()
) -> None:
    """On Linux it links to no C library, and takes its few functions from Python's."""
    names, features = list(targets.levels(machine)), list(targets.levels(machine).values())
    cpu = "baseline" + "".join(features[: names.index(level) + 1])
    system = {"darwin": "macos.11.0", "win32": "windows"}.get(sys.platform, "linux-gnu")
    cc = [sys.executable, "-m", "ziglang", "cc", "-target", f"{machine}-{system}"]
    with tempfile.TemporaryDirectory() as folder:
        compiled, linked = Path(folder, "run.o"), Path(folder, path.name)
        source = ["-c", str(targets.SOURCES / "library.c"), f"-mcpu={cpu}", *FLAGS, *flags]
        subprocess.run([*cc, *source, "-o", compiled], check=True)
        bare = ["-nostdlib"] if sys.platform == "linux" else []
        subprocess.run([*cc, "-shared", "-s", "-O3", *bare, compiled, "-o", linked], check=True)
        shutil.copy(linked, path)


def build(only: Sequence[str] = ()) -> None:
    """A library for each of this machine's instruction sets, whichever this CPU has."""
    targets.BUILT.mkdir(exist_ok=True)
    for stale in targets.BUILT.iterdir():
        if targets.version() not in stale.name:
            stale.unlink()
    missing = [
        level for level in only or targets.levels() if not targets.library_path(level).exists()
    ]
    with ThreadPoolExecutor() as pool:
        list(pool.map(compile_library, missing, map(targets.library_path, missing)))


class KernelsHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict) -> None:
        """The libraries use nothing of Python's, so one wheel serves every Python version."""
        build()
        if version == "editable":
            # pip writes no bytecode for such an install. With PYTHONDONTWRITEBYTECODE, which
            # Docker images often set, every start would compile the modules again.
            compileall.compile_dir(ROOT / "nmt_cli", quiet=1)
        system = "macosx_11_0" if sys.platform == "darwin" else sysconfig.get_platform()
        if sys.platform == "darwin":
            system += "_arm64" if targets.MACHINE == "aarch64" else "_x86_64"
        build_data.update(pure_python=False, tag=f"py3-none-{system.replace('-', '_')}")
        build_data["artifacts"].append(f"/{targets.BUILT.relative_to(ROOT).as_posix()}/*")


if __name__ == "__main__":
    build(sys.argv[1:])
