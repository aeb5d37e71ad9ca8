"""Refuses a request before its body is read: for its host, its origin, its size or the load."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nmt_cli.errors import option
from nmt_cli.server import limits
from nmt_cli.server.http.bodies import error_reply, may_have_body
from nmt_cli.server.refusals import RefusalError

_LINGER_SECONDS = 5
_UPLOADS = ("/translate_file", "/v2/document")
# Nobody can register a name with one of these endings. Docker and Kubernetes use them.
_PRIVATE_ENDINGS = (".internal", ".local", ".svc")


@dataclass
class LingeringClose:
    """After an early refusal, read the rest of the body and drop it.

    Closing the connection at once would reset it, and the caller might never see the reason.
    """

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        unread = may_have_body(scope)

        async def watched() -> Message:
            nonlocal unread
            unread = (message := await receive()).get("more_body", False)
            return message

        async def held_open(message: Message) -> None:
            await send({**message, "more_body": True} if unread else message)

        await self.app(scope, watched, held_open)
        if unread:
            with suppress(TimeoutError):
                async with asyncio.timeout(_LINGER_SECONDS):
                    while unread:
                        await watched()
            await send({"type": "http.response.body"})


@dataclass
class KnownSites:
    """Refuse unknown hosts and origins, or any page in a browser could call a local server."""

    app: ASGIApp
    hosts: Sequence[str]  # Both lists hold patterns, in which * matches anything.
    origins: Sequence[str]
    private_names: bool  # This allows names outside public DNS, such as a Docker service's.

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, app = Headers(scope=scope), self.app
        host, origin = headers.get("host", "localhost").lower(), headers.get("origin", "").lower()
        if not self._knows(host):
            message = f"This host name is not allowed. See {option('allow_host')}."
            app = error_reply(scope, RefusalError("host_refused", message))
        elif origin and origin.partition("://")[2] != host and not _matches(origin, self.origins):
            message = f"The origin {origin} is not allowed. See {option('allow_origin')}."
            app = error_reply(scope, RefusalError("origin_refused", message))
        await app(scope, receive, send)

    def _knows(self, host: str) -> bool:
        """Any IP address is allowed, since DNS rebinding needs a name."""
        with suppress(ValueError):
            name = urlsplit(f"//{host}").hostname or ""
            if self.private_names and ("." not in name or name.endswith(_PRIVATE_ENDINGS)):
                return True
            return _matches(name, ["localhost", *self.hosts]) or bool(ip_address(name))
        return False


@dataclass
class Admission:
    """Limit the number of requests with a body that are in progress, and each body's size."""

    app: ASGIApp
    accepted: int = 0
    large: int = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Clients ask for //translate if the address ends in a slash, and LibreTranslate allows it.
        scope["path"] = "/" + scope["path"].lstrip("/")
        if not may_have_body(scope):
            return await self.app(scope, receive, send)
        if self.accepted >= limits.REQUESTS:
            busy = f"The server is busy with {limits.REQUESTS} requests, its limit. Try again."
            return await error_reply(scope, RefusalError("busy", busy))(scope, receive, send)
        is_file = scope["path"] in _UPLOADS
        is_large, is_whole, received = False, False, 0
        most = limits.FILE_BYTES if is_file else limits.BODY_BYTES
        deadline = asyncio.get_running_loop().time() + limits.BODY_SECONDS

        def admit(size: int) -> None:
            nonlocal is_large
            if size > most:
                kind = "file" if is_file else "body"
                message = f"The {kind} is over the limit of {most >> 20} MiB."
                raise RefusalError("too_large", message)
            if (is_file or size > limits.LARGE_BYTES) and not is_large:
                if self.large >= limits.LARGE_REQUESTS:
                    many = f"{limits.LARGE_REQUESTS} files and long texts"
                    raise RefusalError("busy", f"The server is busy with {many}. Try again.")
                is_large = True
                self.large += 1

        async def limited() -> Message:
            nonlocal received, is_whole
            if is_whole:
                return await receive()
            admit(int(Headers(scope=scope).get("content-length", 0)))
            try:
                async with asyncio.timeout_at(deadline):
                    message = await receive()
            except TimeoutError:
                late = f"The body did not arrive within {limits.BODY_SECONDS} seconds."
                raise RefusalError("too_slow", late) from None
            received += len(message.get("body", b""))
            admit(received)  # A body that comes in chunks states no length.
            is_whole = not message.get("more_body")
            return message

        self.accepted += 1
        try:
            await self.app(scope, limited, send)
        finally:
            self.accepted -= 1
            if is_large:
                self.large -= 1


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern.lower().rstrip("/")) for pattern in patterns)
