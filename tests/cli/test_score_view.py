import math
import sys

import pytest
from rich.text import Text

from nmt_cli import Score
from nmt_cli.cli.views.score import TokenView

LOGPROBS = [0.0, math.log(0.49), math.log(0.09), -math.inf]
SCORE = Score(0, 4, 0, ["Ein", "[/red]", "\x1b[2J", "</s>"], LOGPROBS)
PLAIN = "Ein 0.0000 [/red] -0.7133 \x1b[2J -2.4079 </s> -inf"


def rendered(monkeypatch, terminal, **variables):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
    monkeypatch.delenv("NO_COLOR", raising=False)
    for name, value in {"TERM": "xterm", "FORCE_COLOR": "1", **variables}.items():
        monkeypatch.setenv(name, value)
    return TokenView().render(SCORE)


def test_a_terminal_colours_tokens_by_probability(monkeypatch):
    text = Text.from_ansi(rendered(monkeypatch, True))
    red, green, yellow = 1, 2, 3
    assert text.plain == PLAIN.replace("\x1b", "\ufffd")
    assert [
        (text.plain[span.start : span.end], span.style.color.number)
        for span in text.spans
        if span.style.color
    ] == [("Ein", green), ("[/red]", yellow), ("\ufffd[2J", red), ("</s>", red)]


@pytest.mark.parametrize("variables", [{"NO_COLOR": "1"}, {"TERM": "dumb"}])
def test_a_terminal_without_colour_gets_no_escape(monkeypatch, variables):
    assert rendered(monkeypatch, True, **variables) == PLAIN.replace("\x1b", "\ufffd")


def test_a_pipe_gets_the_tokens_as_they_are(monkeypatch):
    assert rendered(monkeypatch, False) == PLAIN
