"""tmx_scaling.py MEMORY.tmx [COPIES...]: time and memory to read a UTF-8 memory's units, repeated.

It prints processor time, the best of three. Each size is read by a process of its own. Linux only.
"""

import multiprocessing
import re
import sys
import tempfile
import time
from pathlib import Path

from nmt_cli.corpus.reading.base import ReadOptions
from nmt_cli.corpus.reading.bilingual import open_file


def read(path: Path) -> str:
    seconds = []
    for _ in range(3):
        start = time.process_time()
        pairs = sum(1 for _ in open_file(path, ReadOptions()).pairs)
        seconds.append(time.process_time() - start)
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
    size = path.stat().st_size / 1e6
    return f"{size:6.0f} MB {pairs:10,} pairs {min(seconds):7.2f} s {peak:5.0f} MiB"


def main() -> None:
    head, units, tail = re.split(rb"</?body>", Path(sys.argv[1]).read_bytes())
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "memory.tmx")
        for copies in map(int, sys.argv[2:] or ["10", "100"]):
            with path.open("wb") as file:
                file.writelines([head, b"<body>", *[units] * copies, b"</body>", tail])
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.apply(read, [path]))


if __name__ == "__main__":
    main()
