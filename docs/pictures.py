"""Run a shell command in a terminal, and save what it shows as an SVG. It needs tmux.

The manual's pictures, from WMT22's files, a Multi30k model, t5-small and the quickstart's data:

    pictures.py comparison.svg "nmt bleu ref.A.de --hyp OpenNMT.de --hyp Online-B.de" --width 72
    pictures.py trace.svg "echo 'A dog runs.' | nmt translate --beam 3 --trace" --width 72
    pictures.py alignment.svg "echo 'Yesterday she ...' | nmt translate --alignment" --width 84
    pictures.py training-view.svg "nmt train --max-steps 120" --until "(?s)Step 96, valid.*Model"
"""

import argparse
import io
import re
import shlex
import subprocess
import tempfile
import time
from pathlib import Path

from rich.console import Console
from rich.text import Text


def capture(command: str, width: int, until: str | None) -> Text:
    """The screen when the command ends, or as soon as it matches `until`."""
    with tempfile.TemporaryDirectory() as folder:
        ended = Path(folder, "ended")

        def tmux(*arguments: str) -> str:
            server = ["tmux", "-u", "-f", "/dev/null", "-S", f"{folder}/socket"]
            return subprocess.check_output([*server, *arguments], encoding="utf-8")

        script = f"({command}); touch {shlex.quote(str(ended))}; cat"  # cat keeps the screen open.
        tmux("new-session", "-d", "-x", str(width), "-y", "500", "sh", "-c", script)
        try:
            while True:
                time.sleep(0.5)
                over = ended.exists()
                screen = Text.from_ansi(tmux("capture-pane", "-p", "-e").rstrip())
                if over or (until and re.search(until, screen.plain)):
                    return screen
        finally:
            tmux("kill-server")


def as_svg(command: str, screen: Text, width: int) -> str:
    console = Console(file=io.StringIO(), record=True, width=width)
    console.print(Text(f"$ {command}", "bold"), screen, sep="\n")
    svg = console.export_svg(title="", unique_id="t")
    # Without rich's web fonts and link, the picture refers to nothing outside itself.
    svg = re.sub(r"@font-face \{.*?\}|<!--.*?-->|Fira Code, ", "", svg, flags=re.S)
    # Clipping each line only adds bytes.
    svg = re.sub(
        r'<clipPath id="t-line.*?</clipPath>| clip-path="url\(#t-line-\d+\)"', "", svg, flags=re.S
    )
    return "".join(f"{line.strip()}\n" for line in svg.splitlines() if line.strip())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("picture", type=Path)
    parser.add_argument("command")
    parser.add_argument("--width", type=int, default=100, help="columns (default: 100)")
    parser.add_argument("--until", metavar="REGEX", help="stop once the screen matches this")
    given = parser.parse_args()
    shown = capture(given.command, given.width, given.until)
    given.picture.write_text(as_svg(given.command, shown, given.width), encoding="utf-8")
    print(shown.plain)
