import json
import os
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from nmt_cli.cli.main import COMMANDS
from nmt_cli.cli.main import nmt as commands
from nmt_cli.cli.views import display
from tests.helpers import ROOT, nmt, refused, spawn

ESCAPE = "\x1b]0;title\x07\x9b2J\nFake\r\u202e\u2066\u2028"


def assert_is_text(output):
    assert "title" in output
    assert "\nFake" not in output
    assert not set(output) & set("\x1b\x07\x9b\r\u202e\u2066\u2028")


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
    assert_is_text(refused(*arguments))


def test_a_files_name_stays_text_in_reports_warnings_and_results():
    Path(ESCAPE).write_text("".join(f"Word {n} a b\tc\n" for n in range(40)))
    assert_is_text(nmt("preprocess", ESCAPE, ESCAPE, "--data", f"{ESCAPE}-data").stderr)
    command = "bleu", ESCAPE, "--num-refs", 1, "--hyp", ESCAPE
    assert_is_text(nmt(*command, "--hyp", ESCAPE).stdout)
    result = nmt(*command, "--format", "jsonl")
    assert_is_text(result.stderr)
    assert_is_text(result.stdout)
    assert json.loads(result.stdout)["system"] == ESCAPE


def test_a_files_name_stays_text_in_the_report_on_documents(model):
    Path(f"{ESCAPE}.txt").write_text("A dog.\n")
    assert_is_text(nmt("document", f"{ESCAPE}.txt", "-o", "out", "-m", model).stderr)


def test_a_configured_name_stays_text_in_the_help():
    Path("nmt.toml").write_text(f"[preprocess]\ndata = {json.dumps(ESCAPE)}\n")
    assert_is_text(nmt("preprocess", "--help").stdout)


@pytest.mark.parametrize("interactive", ["0", "1"])
def test_a_files_name_stays_text_in_progress(interactive, capsys, monkeypatch):
    monkeypatch.setattr(display, "LOG_SECONDS", 0)
    monkeypatch.setenv("TERM", "xterm")
    for name in ("TTY_COMPATIBLE", "TTY_INTERACTIVE"):
        monkeypatch.setenv(name, interactive)
    with display.Display() as shown:
        shown.progress(ESCAPE, 1, 2, "files")
    assert_is_text(re.sub(r"\r|\x1b\[[?\d;]*\w", "", capsys.readouterr().err))


def test_clicks_own_messages_keep_their_lines():
    assert "Choose from:\n" in refused("export", "-o", "out")
    assert "\nCommands:\n" in CliRunner().invoke(commands).output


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
