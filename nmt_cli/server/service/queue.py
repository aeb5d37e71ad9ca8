"""Documents that are translated after their upload has been answered, and fetched later."""

import secrets
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from hashlib import sha256
from threading import BoundedSemaphore, Event
from typing import NamedTuple

import msgspec

from nmt_cli.errors import NmtError
from nmt_cli.reporting import Reporter
from nmt_cli.search.request import CancelledError
from nmt_cli.server import limits
from nmt_cli.server.http.monitoring import log_failure
from nmt_cli.server.refusals import RefusalError, as_refusal
from nmt_cli.server.service.downloads import Downloads

# The reply to an upload waits this long, so that a short document is ready at the first poll.
# DeepL's client sleeps for 5 seconds between polls.
_PATIENCE_SECONDS = 1


class Ticket(NamedTuple):
    owner: str
    id: str
    key: str

    @property
    def token(self) -> str:
        """Only someone who knows all three parts can name the document's file."""
        return f"nmt-{sha256(msgspec.json.encode(self)).hexdigest()[:32]}"


class Outcome(msgspec.Struct):
    name: str = ""
    content: bytes = b""
    characters: int = 0
    error: str | None = None


class DocumentQueue:
    """An outcome waits among the downloads, so any replica that shares them can hand it out."""

    def __init__(self, downloads: Downloads, reporter: Reporter) -> None:
        self._downloads, self._reporter = downloads, reporter
        self._threads = ThreadPoolExecutor(limits.RUNNING_DOCUMENTS)
        self._places = BoundedSemaphore(limits.QUEUED_DOCUMENTS)
        self.stopping = Event()  # The work must end when this is set.

    def add(self, owner: str, work: Callable[[], Outcome]) -> Ticket:
        self._downloads.check_room()
        if not self._places.acquire(blocking=False):
            many = f"{limits.QUEUED_DOCUMENTS} documents"
            raise RefusalError("busy", f"The server is busy with {many}. Try again.")
        ticket = Ticket(owner, secrets.token_hex(16).upper(), secrets.token_hex(32).upper())
        try:
            self._downloads.reserve(ticket.token)
        except OSError:
            self._places.release()
            raise
        wait([self._threads.submit(self._run, ticket, work)], _PATIENCE_SECONDS)
        return ticket

    def outcome(self, ticket: Ticket) -> Outcome | None:
        """Return None while the document is not ready."""
        content = self._downloads.read(ticket.token)
        return msgspec.msgpack.decode(content, type=Outcome) if content else None

    def remove(self, ticket: Ticket) -> None:
        self._downloads.remove(ticket.token)

    def close(self) -> None:
        self.stopping.set()
        self._threads.shutdown()

    def _run(self, ticket: Ticket, work: Callable[[], Outcome]) -> None:
        try:
            outcome = work()
        except CancelledError:
            outcome = Outcome(error="The server has stopped. Upload the document again.")
        except NmtError as error:
            outcome = Outcome(error=str(as_refusal(error)))
        except Exception as error:
            outcome = Outcome(error=str(log_failure(error, self._reporter)))
        self._places.release()
        try:
            self._downloads.deliver(ticket.token, msgspec.msgpack.encode(outcome))
        except OSError as error:
            log_failure(error, self._reporter)
            self.remove(ticket)
