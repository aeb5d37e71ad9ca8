"""The metrics and the log. Neither holds anything that a caller wrote."""

import time
import traceback
from collections.abc import Sequence
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nmt_cli.reporting import Reporter
from nmt_cli.server.http.bodies import error_reply
from nmt_cli.server.refusals import RefusalError

_BUCKETS = 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300


class Metrics:
    def __init__(self) -> None:
        self.registry = own = CollectorRegistry()
        ProcessCollector(registry=own)
        self.requests = Counter("nmt_requests", "Replies.", ["route", "status"], registry=own)
        self.seconds = Histogram(
            "nmt_request_seconds", "Time to a reply.", ["route"], registry=own, buckets=_BUCKETS
        )
        self.working = Gauge("nmt_requests_in_progress", "Active requests.", registry=own)
        self.characters = Counter("nmt_characters", "Characters translated.", registry=own)


@dataclass
class AccessLog:
    """Count every reply, and log each error and each request that is not a GET."""

    app: ASGIApp
    routes: Sequence[Route]
    metrics: Metrics
    reporter: Reporter

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start, status = time.perf_counter(), 500

        async def watched(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        await self.app(scope, receive, watched)
        seconds, path = time.perf_counter() - start, scope["path"]
        route = next((each.path for each in self.routes if each.path_regex.match(path)), "other")
        self.metrics.requests.labels(route, status).inc()
        self.metrics.seconds.labels(route).observe(seconds)
        if scope["method"] not in ("GET", "HEAD", "OPTIONS") or status >= 400:
            self.reporter.note(f"{time.strftime('%F %T')} {status} {route} {1e3 * seconds:.0f} ms")


@dataclass
class ErrorLog:
    app: ASGIApp
    reporter: Reporter

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self.app(scope, receive, send)
        except Exception as error:  # No reply has begun, as none is streamed.
            await error_reply(scope, log_failure(error, self.reporter))(scope, receive, send)


def log_failure(error: Exception, reporter: Reporter) -> RefusalError:
    """Log an unexpected error without its message, which may quote the caller's text."""
    reporter.warn(f"a request failed with {type(error).__name__}:")
    for line in "".join(traceback.format_tb(error.__traceback__)).splitlines():
        reporter.note(line)
    return RefusalError("failed", "The server failed on this request. Its log says where.")
