import os
from pathlib import Path

import pytest

from nmt_cli.cli.main import COMMANDS
from tests.helpers import ROOT, nmt, refused, spawn

ESCAPE = "\x1b]0;title\x07\x9b2J"


@pytest.mark.parametrize(
    "arguments",
    [
        [ESCAPE],
        [f"--{ESCAPE}"],
        ["--config", ESCAPE, "info"],
        ["translate", f"--{ESCAPE}"],
        ["translate", "a", ESCAPE],
        ["translate", "--encoding", ESCAPE],
        ["translate", "--beam", ESCAPE],
        ["translate", "-m", ESCAPE],
        ["bleu", "--langs", ESCAPE],
    ],
)
def test_no_error_passes_a_terminal_escape_through(arguments):
    message = refused(*arguments)
    assert "title" in message
    assert not set(message) & set("\x1b\x07\x9b")


def test_the_help_lists_every_command_and_each_has_its_own():
    files = (ROOT / "nmt_cli/cli/commands").glob("[a-z]*.py")
    assert {path.stem.rstrip("_") for path in files} == set(COMMANDS)
    overview = nmt("--help").stdout
    for name, summary in COMMANDS.items():
        assert summary in overview
        assert "  --" in nmt(name, "--help").stdout


def imported_by(*arguments):
    result = spawn(*arguments, input=b"A dog.\n", env=os.environ | {"PYTHONVERBOSE": "1"})
    assert result.returncode == 0, result.stderr[-2000:]
    lines = result.stderr.decode().splitlines()
    names = {line.split("'")[1] for line in lines if line.startswith("import '")}
    assert "click" in names
    return names


def test_start_up_imports_only_what_it_uses():
    slow = {"torch", "numpy", "rich", "filelock", "sacrebleu"}
    assert not imported_by("--help") & {*slow, "nmt_cli.cli.commands"}
    Path("nmt.toml").write_text("".join(f"[{name}]\n" for name in COMMANDS))
    assert not imported_by("translate", "--help") & slow
