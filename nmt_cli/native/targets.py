"""The instruction sets that the kernels are compiled for, and where their libraries lie."""

import platform
import sys
import zlib
from functools import cache
from pathlib import Path

SOURCES = Path(__file__).parent / "kernels"
BUILT = Path(__file__).parent / "built"
MACHINE = {"amd64": "x86_64", "arm64": "aarch64"}.get(
    platform.machine().lower(), platform.machine()
)


# Each machine's instruction sets, in the order of cpu.h, with the features that each adds.
LEVELS = {
    "x86_64": {
        "plain": "",
        "avx2": "+avx2+fma",
        "avx512": "+avx512f+avx512bw+avx512dq+avx512vl",
        "vnni": "+avx512vnni",
        "amx": "+amx_tile+amx_int8",
    },
    "aarch64": {"plain": "", "neon": "+dotprod"},
}


def levels(machine: str = MACHINE) -> dict[str, str]:
    return LEVELS.get(machine, {"plain": ""})


@cache
def version() -> str:
    """Hash the kernels' sources, so that a library built from others is not loaded."""
    paths = sorted(SOURCES.rglob("*.[ch]"))
    return f"{zlib.crc32(b''.join(path.read_bytes() for path in paths)):08x}"


def library_path(level: str) -> Path:
    return BUILT / f"{level}-{version()}.{'dll' if sys.platform == 'win32' else 'so'}"
