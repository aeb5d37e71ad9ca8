"""A translation memory: approved pairs, found again by an equal or a similar source."""

from nmt_cli.memory.fitting import ExactMatch
from nmt_cli.memory.matches import Match, Memory

__all__ = ["ExactMatch", "Match", "Memory"]
