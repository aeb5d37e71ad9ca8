"""The ASGI application: its routes, and what a request passes on its way to them."""

from collections.abc import Sequence
from pathlib import Path

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import Response
from starlette.routing import Route

from nmt_cli.reporting import Reporter
from nmt_cli.server import schema
from nmt_cli.server.api import Api
from nmt_cli.server.guard import Admission, KnownSites, Lingering
from nmt_cli.server.monitoring import Monitor
from nmt_cli.server.openapi import Endpoint, describe
from nmt_cli.server.replies import EXPECTED_ERRORS, json_reply, reply_to_error

_PAGE = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
    "/icon.svg": ("icon.svg", "image/svg+xml"),
}


def make_app(
    api: Api, hosts: Sequence[str], origins: Sequence[str], reporter: Reporter
) -> Starlette:
    endpoints = [
        Endpoint("/translate", api.translate, schema.TextReply, schema.TextRequest),
        Endpoint("/translate_file", api.translate_file, schema.FileReply, schema.FileRequest),
        Endpoint("/download_file/{token}/{name}", api.download_file),
        Endpoint("/detect", api.detect, list[schema.Detected], schema.DetectRequest),
        Endpoint("/languages", api.languages, list[schema.Language]),
        Endpoint("/frontend/settings", api.settings, schema.Settings),
        Endpoint("/health", api.health, schema.Health),
        Endpoint("/metrics", api.prometheus),
    ]
    description = describe(endpoints)
    routes = [
        *(Route(each.path, each.handler, methods=[each.method]) for each in endpoints),
        Route("/openapi.json", lambda _: json_reply(description)),
        *(_page_route(path, *file) for path, file in _PAGE.items()),
    ]
    middleware = [
        Middleware(Lingering),
        Middleware(KnownSites, hosts, origins),
        # Only the allowed origins come this far.
        Middleware(CORSMiddleware, ["*"], ["GET", "POST"], ["*"], allow_private_network=True),
        Middleware(Monitor, api.metrics, reporter),
        Middleware(Admission),
    ]
    handlers = dict.fromkeys(EXPECTED_ERRORS, reply_to_error)
    return Starlette(routes=routes, middleware=middleware, exception_handlers=handlers)


def _page_route(path: str, name: str, media_type: str) -> Route:
    content = (Path(__file__).parent / "page" / name).read_bytes()
    return Route(path, lambda _: Response(content, media_type=media_type))
