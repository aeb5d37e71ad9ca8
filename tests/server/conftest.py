import json
import shutil
import threading
import time
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import pytest
import requests

from nmt_cli.reporting import Reporter
from nmt_cli.routing.router import Router
from nmt_cli.search.beam import Frontier
from nmt_cli.server.app import http_server, listen, make_app
from nmt_cli.server.service.directions import Directions
from nmt_cli.server.service.downloads import open_downloads
from nmt_cli.server.service.service import Service
from nmt_cli.server.service.store import Store
from nmt_cli.server.service.wording import Wording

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
def serving(models, keys=(), hosts=(), origins=(), folder=None, store=None, **wording):
    """`folder` is for downloads. Other keywords are `Wording`'s."""
    with listen("127.0.0.1", 0) as listener, open_downloads(folder) as downloads:
        site = Site(listener.getsockname()[1])
        directions = Directions(Router(models, ensembles=False, device="cpu"))
        stored = Store(store)
        words = Wording(directions, site, **wording)
        service = Service(directions, words, stored, downloads, site, keys)
        server = http_server(make_app(service, site, hosts, origins))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield site
        finally:
            server.should_exit = server.force_exit = True
            thread.join()
            service.queue.close()
            stored.close()


def relabelled(model, folder, *languages):
    """Copy the model, and give it other languages. It still turns English into German."""
    shutil.copytree(model, folder, ignore=shutil.ignore_patterns("checkpoints"))
    config = json.loads((path := Path(folder, "config.json")).read_text())
    path.write_text(json.dumps(config | {"languages": languages}))
    return folder


@pytest.fixture(scope="session")
def site(model):
    with serving([model]) as site:
        yield site


@pytest.fixture(scope="session")
def keyed(model, tmp_path_factory):
    """This server has a store. Each test uses keys of its own: any of key0 to key49."""
    store = tmp_path_factory.mktemp("keyed") / "store"
    with serving([model], keys=[f"key{number}" for number in range(50)], store=store) as site:
        site.store = store
        yield site


@pytest.fixture
def serve(model):
    with ExitStack() as stack:
        yield lambda *others, **options: stack.enter_context(serving([model, *others], **options))


@pytest.fixture
def stalled(monkeypatch):
    """No search takes a step until the test sets this event."""
    ended, step = threading.Event(), Frontier.step
    monkeypatch.setattr(Frontier, "step", lambda own: step(own) if ended.wait(0.01) else [])
    yield ended
    ended.set()
