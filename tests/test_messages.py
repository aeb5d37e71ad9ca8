"""Library messages name an option through `errors.option`, so Python callers get a keyword."""

import ast
import re

import pytest

from tests.helpers import ROOT

# A whole command may be spelled out, up to the end of its clause.
COMMAND = re.compile(
    r"\b(nmt (preprocess|train|translate|score|bleu|average|info|import|export|clean|align)"
    r"|pip install|soffice)\b.*?([.,;:]\s|$)"
)
FLAG = re.compile(r"(?<![\w!-])--[a-z][a-z-]+")


def bare_flags(source):
    """The line and the flag, for each one in a string that is not a docstring."""
    nodes = list(ast.walk(ast.parse(source)))
    skipped = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        if isinstance(node, ast.JoinedStr):
            skipped.update(node.values)
            text = "".join(p.value if isinstance(p, ast.Constant) else "X" for p in node.values)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            text = "" if node in skipped else node.value
        else:
            continue
        if " " in text:  # A lone flag is an argument for another program.
            yield from ((node.lineno, flag) for flag in FLAG.findall(COMMAND.sub("", text)))


@pytest.mark.parametrize(
    ("source", "flags"),
    [
        ('fail("Raise --max-length.")', ["--max-length"]),
        ('fail(f"{path} is short. " "Add --force.")', ["--force"]),
        ('fail(f"Run nmt train -m {path} --force, or add --seed.")', ["--seed"]),
        ('"""Reads --data."""', []),
    ],
)
def test_a_bare_flag_is_found(source, flags):
    assert [flag for _, flag in bare_flags(source)] == flags


def test_no_library_message_spells_a_flag():
    package = ROOT / "nmt_cli"
    remedies = package / "translation" / "flags.py"  # Only the command line prints them.
    found = [
        f"{path.relative_to(ROOT)}:{line}: {flag}"
        for path in sorted(package.rglob("*.py"))
        if not path.is_relative_to(package / "cli") and path != remedies
        for line, flag in bare_flags(path.read_text(encoding="utf-8"))
    ]
    assert not found, "\n".join(found)
