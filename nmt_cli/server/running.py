"""The socket, and the HTTP server on it."""

import socket

import uvicorn
from starlette.types import ASGIApp

from nmt_cli.errors import NmtError, option

_HEADERS = [
    ("Content-Security-Policy", "default-src 'self'; base-uri 'none'; frame-ancestors 'none'"),
    ("X-Content-Type-Options", "nosniff"),
    ("Cache-Control", "no-store"),
]
_KEEP_ALIVE_SECONDS = 75  # Longer than a load balancer's, or it would send on a closing connection.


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
    """On SIGTERM or Ctrl-C, it finishes the accepted requests and raises the signal again."""
    config = uvicorn.Config(
        app,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,  # It would log the query, which may hold a text and a key.
        server_header=False,
        headers=_HEADERS,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
    )
    return uvicorn.Server(config)
