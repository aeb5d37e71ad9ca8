"""The ASGI application, and the HTTP server that runs it."""

import logging
import socket
from collections.abc import Sequence
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from nmt_cli.errors import NmtError, option
from nmt_cli.reporting import Reporter
from nmt_cli.search.request import CancelledError
from nmt_cli.server import limits
from nmt_cli.server.http.bodies import error_reply, json_reply
from nmt_cli.server.http.endpoints import Workers
from nmt_cli.server.http.guard import Admission, KnownSites, LingeringClose
from nmt_cli.server.http.monitoring import AccessLog, ErrorLog
from nmt_cli.server.http.openapi import describe
from nmt_cli.server.protocols.deepl import DeepL
from nmt_cli.server.protocols.libretranslate import LibreTranslate
from nmt_cli.server.refusals import RefusalError, as_refusal
from nmt_cli.server.service.service import Service

_PAGE_FOLDER = Path(__file__).parent / "page"
_PAGE = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/icon.svg": ("icon.svg", "image/svg+xml"),
    **{f"/{file.name}": (file.name, "text/javascript") for file in _PAGE_FOLDER.glob("*.js")},
}
_HEADERS = [
    ("Content-Security-Policy", "default-src 'self'; base-uri 'none'; frame-ancestors 'none'"),
    ("X-Content-Type-Options", "nosniff"),
    ("Cache-Control", "no-store"),
]
_KEEP_ALIVE_SECONDS = 75  # A load balancer must close first, or it may use a closing connection.
_HUNG_UP = 499  # nginx logs this status for a caller who hangs up.


def make_app(
    service: Service,
    reporter: Reporter,
    hosts: Sequence[str] = (),
    origins: Sequence[str] = (),
    private_names: bool = False,
) -> Starlette:
    endpoints = [*LibreTranslate(service).endpoints(), *DeepL(service).endpoints()]
    description = describe(endpoints)
    routes = [
        *map(Workers(service.metrics).route, endpoints),
        Route("/openapi.json", lambda _: json_reply(description)),
        *(_page_route(path, *file) for path, file in _PAGE.items()),
    ]
    middleware = [
        Middleware(LingeringClose),
        Middleware(AccessLog, routes, service.metrics, reporter),
        Middleware(KnownSites, hosts, origins, private_names),
        Middleware(
            CORSMiddleware,
            allow_origins=["*"],  # Only the allowed origins come this far.
            allow_methods=["*"],
            allow_headers=["*"],
            allow_private_network=True,
            expose_headers=["Content-Disposition", "Retry-After"],
        ),
        Middleware(ErrorLog, reporter),
        Middleware(Admission),
    ]
    handlers = dict.fromkeys([HTTPException, ClientDisconnect, NmtError], _reply_to_error)
    return Starlette(routes=routes, middleware=middleware, exception_handlers=handlers)


def listen(host: str, port: int) -> socket.socket:
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (")[0]
        remedy = f"Choose another {option('port')} or {option('host')}."
        raise NmtError(f"Cannot listen on {host}, port {port}: {cause}. {remedy}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def http_server(app: ASGIApp) -> uvicorn.Server:
    """On SIGTERM or Ctrl-C, the server finishes its requests and raises the signal again."""
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # It would log a bad body.
    config = uvicorn.Config(
        app,
        # httptools has no limit on headers, and loses the body of a request that offers HTTP/2.
        http="h11",
        h11_max_incomplete_event_size=limits.HEADER_BYTES,
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="critical",  # uvicorn logs queries and errors, which may hold a user's text.
        access_log=False,
        server_header=False,
        headers=_HEADERS,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
    )
    return uvicorn.Server(config)


def _page_route(path: str, name: str, media_type: str) -> Route:
    content = (_PAGE_FOLDER / name).read_bytes()
    return Route(path, lambda _: Response(content, media_type=media_type))


async def _reply_to_error(request: Request, error: Exception) -> Response:
    match error:
        case ClientDisconnect() | CancelledError():
            return Response(status_code=_HUNG_UP)
        case NmtError():
            return error_reply(request.scope, as_refusal(error))
        case HTTPException(status_code=405):
            path = request.scope["path"]
            routes = [route for route in request.app.routes if route.path_regex.match(path)]
            methods = ", ".join(sorted({method for route in routes for method in route.methods}))
            refusal = RefusalError("wrong_method", f"This path takes only {methods}.")
            reply = error_reply(request.scope, refusal)
            reply.headers["Allow"] = methods
            return reply
    assert isinstance(error, HTTPException)  # Starlette raises it for a path or a bad form.
    code = "not_found" if error.status_code == 404 else "invalid_request"
    return error_reply(request.scope, RefusalError(code, error.detail))
