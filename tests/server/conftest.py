import json
import threading
import time
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection

import pytest
import requests

from nmt_cli.reporting import Reporter
from nmt_cli.search.beam import Frontier
from nmt_cli.server.api import Api, digest
from nmt_cli.server.app import http_server, listen, make_app
from nmt_cli.server.downloads import open_downloads
from nmt_cli.server.models import Models

EN_DE = {"source": "en", "target": "de"}
DOG, CAT = "The dog sees the ball.", "The cat needs the small bird."
HUND, KATZE = "Der Hund sieht den Ball.", "Die Katze braucht den kleinen Vogel."


class Site(Reporter):
    """A server on this machine, and its log."""

    def __init__(self, port):
        self.port, self.url, self.log = port, f"http://127.0.0.1:{port}/", []
        self.note = self.warn = self.log.append

    def get(self, path, **options):
        return requests.get(self.url + path, timeout=60, **options)

    def post(self, path="translate", **options):
        return requests.post(self.url + path, timeout=60, **options)

    def translate(self, q, **fields):
        return self.post(json=EN_DE | {"q": q} | fields)

    def upload(self, name, content, **fields):
        return self.post("translate_file", files={"file": (name, content)}, data=EN_DE | fields)

    def begin(self, body, path="/translate", **headers):
        """Send a request, and return its connection without reading the reply."""
        connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        body = json.dumps(EN_DE | body).encode() if isinstance(body, dict) else body
        connection.request("POST", path, body, {k.replace("_", "-"): v for k, v in headers.items()})
        return connection

    def working(self, count):
        wait_for(lambda: f"nmt_requests_in_progress {count}.0" in self.get("metrics").text)


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextmanager
def serving(translators, keys=(), hosts=(), origins=(), folder=None):
    with listen("127.0.0.1", 0) as listener, open_downloads(folder) as downloads:
        site = Site(listener.getsockname()[1])
        api = Api(Models(translators), 5, frozenset(map(digest, keys)), downloads)
        server = http_server(make_app(api, hosts, origins, site))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield site
        finally:
            server.should_exit = server.force_exit = True
            thread.join()


@pytest.fixture(scope="session")
def site(translator):
    with serving([translator]) as site:
        yield site


@pytest.fixture
def serve(translator):
    with ExitStack() as stack:
        yield lambda *others, **options: stack.enter_context(
            serving([translator, *others], **options)
        )


@pytest.fixture
def stalled(monkeypatch):
    """No search takes a step until the test sets this event."""
    ended, step = threading.Event(), Frontier.step
    monkeypatch.setattr(Frontier, "step", lambda own: step(own) if ended.wait(0.01) else [])
    yield ended
    ended.set()
