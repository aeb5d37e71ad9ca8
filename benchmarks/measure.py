"""Run a command and report its wall time and the peak memory of all its processes. Linux only."""

import resource
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path


def process_tree(process: int) -> list[int]:
    try:
        lists = [path.read_text() for path in Path(f"/proc/{process}").glob("task/*/children")]
    except OSError:  # It has just ended.
        return []
    children = map(int, " ".join(lists).split())
    return [process, *(member for child in children for member in process_tree(child))]


def resident_bytes(process: int) -> int:
    pages = 0
    for member in process_tree(process):
        with suppress(OSError):
            pages += int(Path(f"/proc/{member}/statm").read_text().split()[1])
    return pages * resource.getpagesize()


def main() -> None:
    start, peak = time.monotonic(), 0
    with subprocess.Popen(sys.argv[1:]) as process:
        while process.poll() is None:
            peak = max(peak, resident_bytes(process.pid))
            time.sleep(0.1)
    peak = max(peak, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
    print(f"{time.monotonic() - start:.1f} s, peak memory {peak / 2**30:.2f} GiB", file=sys.stderr)
    sys.exit(process.returncode)


if __name__ == "__main__":
    main()
