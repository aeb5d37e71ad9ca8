"""Refuses a request before its body is read: for its host, its origin, its size or the load."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nmt_cli.errors import option
from nmt_cli.server import limits
from nmt_cli.server.bodies import error_reply

_LINGER_SECONDS = 5


@dataclass
class LingeringClose:
    """After an early refusal, read the rest of the body and drop it.

    Closing the connection at once would reset it, and the caller might never see the reason.
    """

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        unread = scope["method"] == "POST"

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

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, app = Headers(scope=scope), self.app
        host, origin = headers.get("host", "localhost").lower(), headers.get("origin", "").lower()
        if not self._knows(host):
            app = error_reply(403, f"This host name is not allowed. See {option('allow_host')}.")
        elif origin and origin.partition("://")[2] != host and not _matches(origin, self.origins):
            remedy = f"See {option('allow_origin')}."
            app = error_reply(403, f"The origin {origin} is not allowed. {remedy}")
        await app(scope, receive, send)

    def _knows(self, host: str) -> bool:
        """Any IP address is allowed, since DNS rebinding needs a name."""
        with suppress(ValueError):
            name = urlsplit(f"//{host}").hostname or ""
            return _matches(name, ["localhost", *self.hosts]) or bool(ip_address(name))
        return False


@dataclass
class Admission:
    """Limit the POSTs in progress, and the size of their bodies. Other methods are cheap."""

    app: ASGIApp
    accepted: int = 0
    large: int = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Clients ask for //translate if the address ends in a slash, and LibreTranslate allows it.
        scope["path"] = "/" + scope["path"].lstrip("/")
        if scope["method"] != "POST":
            return await self.app(scope, receive, send)
        if self.accepted >= limits.REQUESTS:
            busy = f"The server is busy with {limits.REQUESTS} requests, its limit. Try again."
            return await error_reply(429, busy)(scope, receive, send)
        is_file = scope["path"] == "/translate_file"
        is_large, is_whole, received = False, False, 0
        most = limits.FILE_BYTES if is_file else limits.BODY_BYTES
        deadline = asyncio.get_running_loop().time() + limits.BODY_SECONDS

        def admit(size: int) -> None:
            nonlocal is_large
            if size > most:
                kind = "file" if is_file else "body"
                raise HTTPException(413, f"The {kind} is over the limit of {most >> 20} MiB.")
            if (is_file or size > limits.LARGE_BYTES) and not is_large:
                if self.large >= limits.LARGE_REQUESTS:
                    many = f"{limits.LARGE_REQUESTS} files and long texts"
                    raise HTTPException(429, f"The server is busy with {many}. Try again.")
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
                raise HTTPException(408, late) from None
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
