"""Tokens beside their log-probabilities, in colour on a terminal."""

import math
import sys

import click

from nmt_cli.cli.views.display import printable
from nmt_cli.translation.results import Score

_COLOURS = {0.5: "green", 0.1: "yellow", 0.0: "red"}  # A key is its colour's lowest probability.
LEGEND = "Probability: " + ", ".join(
    click.style(f"{least:.0%} or more" if least else "less", colour)
    for least, colour in _COLOURS.items()
)


class TokenView:
    def __init__(self) -> None:
        from rich.console import Console

        console = Console()
        self.on_screen = sys.stdout.isatty()
        self.coloured = self.on_screen and bool(console.color_system) and not console.no_color

    def render(self, result: Score) -> str:
        return " ".join(map(self._token, result.tokens, result.token_logprobs))

    def _token(self, token: str, logprob: float) -> str:
        token, figure = printable(token) if self.on_screen else token, f"{logprob:.4f}"
        if not self.coloured:
            return f"{token} {figure}"
        colour = next((c for least, c in _COLOURS.items() if math.exp(logprob) >= least), None)
        return f"{click.style(token, colour)} {click.style(figure, dim=True)}"
