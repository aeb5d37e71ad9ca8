"""An endpoint's description, and how its handler gets a checked request on a thread."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import PureWindowsPath
from threading import Event
from typing import Any, NamedTuple

from starlette.datastructures import UploadFile
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from nmt_cli.errors import NmtError
from nmt_cli.server import limits
from nmt_cli.server.http.bodies import json_reply, read_fields, validate
from nmt_cli.server.http.monitoring import Metrics

Authenticate = Callable[[Request, dict[str, Any]], str]  # It returns the owner of the key.


class Call(NamedTuple):
    request: Request
    fields: dict[str, Any]
    owner: str
    cancel: Event  # It is set if the caller hangs up.

    def upload(self) -> tuple[str, bytes]:
        """Return the uploaded file's name and content."""
        if not isinstance(file := self.fields.get("file"), UploadFile):
            raise NmtError("Invalid request: send the file as the part `file` of a form.")
        # A Windows path splits at both kinds of slash.
        return PureWindowsPath(file.filename or "").name, file.file.read()


class Endpoint(NamedTuple):
    """The handler's docstring is its summary in the OpenAPI description.

    With `authenticate`, the handler gets a `Call`, then the body if there is one, and returns
    the reply's body or a `Response`. Without it, the handler is one of Starlette's own.
    """

    method: str
    path: str
    handler: Callable[..., Any]
    reply: Any = None  # `reply` and `body` are types of msgspec's, or None where there is no JSON.
    body: Any = None
    authenticate: Authenticate | None = None
    status: int = 200
    takes_file: bool = False


class Workers:
    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        # Every accepted request gets a thread, so all reach the scheduler and share batches.
        self._threads = ThreadPoolExecutor(limits.REQUESTS)

    def route(self, endpoint: Endpoint) -> Route:
        async def handle(request: Request) -> Response:
            assert endpoint.authenticate
            try:
                fields = await read_fields(request)
                owner = endpoint.authenticate(request, fields)
                return await self._run(endpoint, Call(request, fields, owner, Event()))
            finally:
                await request.close()

        handler = handle if endpoint.authenticate else endpoint.handler
        return Route(endpoint.path, handler, methods=[endpoint.method])

    async def _run(self, endpoint: Endpoint, call: Call) -> Response:
        hanging_up = asyncio.ensure_future(call.request.receive())  # The body has been read.
        hanging_up.add_done_callback(lambda _: call.cancel.set())
        try:
            with self._metrics.working.track_inprogress():
                loop = asyncio.get_running_loop()
                return await loop.run_in_executor(self._threads, _answer, endpoint, call)
        finally:
            hanging_up.cancel()


def _answer(endpoint: Endpoint, call: Call) -> Response:
    body = [validate(call.fields, endpoint.body)] if endpoint.body else []
    reply = endpoint.handler(call, *body)
    if reply is None:
        return Response(status_code=endpoint.status)
    return reply if isinstance(reply, Response) else json_reply(reply, endpoint.status)
