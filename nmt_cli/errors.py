"""The library's own errors, and how they name an option."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any


def _as_keyword(name: str, value: object) -> str:
    return name if value is None else f"{name}={value!r}"


# The command line puts its own spelling here while a command runs.
option_spelling: ContextVar[Callable[[str, object], str]] = ContextVar(
    "option_spelling", default=_as_keyword
)


def option(name: str, value: object = None) -> str:
    """Spell an option for the caller: `max_length=9` in Python, `--max-length 9` in a shell."""
    return option_spelling.get()(name, value)


class NmtError(Exception):
    """The user can put this right. The message names the cause and the remedy."""

    def __reduce__(self) -> tuple[Any, ...]:
        # Unpickling must skip __init__, since a subclass takes other arguments than the message.
        return self.__new__, (type(self), *self.args), vars(self)


class DamagedError(NmtError):
    """A model or data folder has a missing, truncated or altered file."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"{cause} {remedy}")
        self.cause = cause


class LineError(NmtError):
    """One line of the input is at fault. A caller that knows its file adds that by `in_file`."""

    def __init__(self, index: int, cause: str) -> None:
        super().__init__(f"Line {index + 1}: {cause}")
        self.index, self.cause = index, cause

    def in_file(self, name: str, lines_before: int = 0) -> NmtError:
        """Return this error with the file's name and the line's number in that file."""
        return NmtError(f"{name}, line {lines_before + self.index + 1}: {self.cause}")


class PairTooLongError(LineError):
    def __init__(self, index: int, limit: int) -> None:
        cause = f"over the limit of {limit:,} tokens a side. Split it into sentences."
        super().__init__(index, cause)
        self.args = (f"Pair {index + 1} is {cause}",)


class NotNumbersError(NmtError):
    def __init__(self) -> None:
        super().__init__(
            f"The model's probabilities are not numbers. Try {option('precision', 'fp32')}; "
            "if that fails too, its weights are damaged."
        )


def is_out_of_memory(error: BaseException) -> bool:
    """torch raises a RuntimeError, worded differently by each allocator."""
    phrases = (
        "can't allocate memory",
        "not enough memory",
        "out of memory",
        "bad_alloc",
        "_ALLOC_FAILED",  # cuBLAS and cuDNN allocate outside torch's pool.
    )
    return isinstance(error, MemoryError) or any(phrase in str(error) for phrase in phrases)
