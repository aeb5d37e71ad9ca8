import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from click.shell_completion import ShellComplete

from nmt_cli.cli.main import nmt
from tests.helpers import NMT

FILE, FOLDER = ["<file>"], ["<dir>"]


@pytest.mark.parametrize("config", [None, "[bleu]\nhyp = 'x'\nreference = 'y'", "[broken"])
@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("tra", ["train", "translate"]),
        ("bleu --pa", ["--paper"]),
        ("train --preset b", ["base", "big"]),
        ("bleu --langs nonsense --format ", ["text", "jsonl"]),
        ("bleu ref --hyp ", FILE),
        ("score source ", FILE),
        ("preprocess train.en ", FILE),
        ("preprocess --valid ", FILE),
        ("import ", FILE),
        ("translate -m ", FOLDER),
        ("train --data ", FOLDER),
        ("translate --beam ", []),
    ],
)
def test_what_is_offered(line, expected, config):
    if config:
        Path("nmt.toml").write_text(config)
    *words, partial = line.split(" ")
    items = ShellComplete(nmt, {}, "nmt", "").get_completions(words, partial)
    assert [i.value if i.type == "plain" else f"<{i.type}>" for i in items] == expected


@pytest.mark.skipif(not shutil.which("bash"), reason="there is no bash")
def test_bash_completes_without_torch():
    Path("nmt").write_text(f"#!/bin/sh\nexec {shlex.join(NMT)}\n")
    Path("nmt").chmod(0o755)
    script = """
        eval "$(_NMT_COMPLETE=bash_source ./nmt)"
        COMP_WORDS=(nmt train --preset b) COMP_CWORD=3
        _nmt_completion ./nmt
        echo "${COMPREPLY[@]}"
    """
    env = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    result = subprocess.run(["bash", "-c", script], env=env, capture_output=True, text=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert result.stdout == "base big\n"
    assert "click" in imported
    assert "torch" not in imported
