"""Stops work that has no check of its own for a caller who hangs up, such as a parse."""

import sys
from collections.abc import Callable
from threading import Event
from types import FrameType
from typing import TypeVar

from nmt_cli.search.request import check_wanted

Result = TypeVar("Result")

# Other code, such as Python's importer, may hold a lock that an exception would leave taken.
_INTERRUPTIBLE = ("nmt_cli.", "markdown_it.")


def while_wanted(work: Callable[[], Result], cancel: Event) -> Result:
    """Do `work`, and raise `CancelledError` at its first function call after `cancel` is set.

    This traces the thread, which makes Python about three times as slow. Do not search in it.
    """

    def check(frame: FrameType, *_: object) -> None:
        if cancel.is_set() and frame.f_globals.get("__name__", "").startswith(_INTERRUPTIBLE):
            check_wanted(cancel)

    previous = sys.gettrace()
    sys.settrace(check)
    try:
        return work()
    finally:
        sys.settrace(previous)
