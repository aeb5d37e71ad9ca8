"""Wall time of `nmt document` on Markdown files: the first run, and one with nothing to do.

SOURCE has a sentence on each line, and each file gets ten of them. The small folder has a tenth of
the files. Other options, such as -m and --langs, go to the command.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PER_FILE = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--files", type=int, default=200, help="(default: 200)")
    given, options = parser.parse_known_args()
    lines = list(dict.fromkeys(given.source.read_text(encoding="utf-8").split("\n")))
    print("files  first run  nothing to do")
    for files in (given.files // 10, given.files):
        with tempfile.TemporaryDirectory() as folder:
            (source := Path(folder, "source")).mkdir()
            for number in range(files):
                own = lines[number * given.files // files * PER_FILE :][:PER_FILE]
                (source / f"{number}.md").write_text("\n\n".join(own), encoding="utf-8")
            command = [sys.executable, "-m", "nmt_cli", "document", source, "-o", f"{folder}/out"]
            seconds = []
            for _ in range(2):
                start = time.monotonic()
                subprocess.run([*command, *options], check=True, capture_output=True)
                seconds.append(time.monotonic() - start)
            print(f"{files:5} {seconds[0]:8.2f} s {seconds[1]:12.2f} s", flush=True)


if __name__ == "__main__":
    main()
