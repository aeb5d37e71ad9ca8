"""Starts a server on this machine, and calls it."""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from tempfile import TemporaryFile
from typing import NamedTuple

from nmt_cli.text.languages import Languages


class Server(NamedTuple):
    process: int
    port: int
    languages: Languages

    def connection(self) -> "closing[HTTPConnection]":
        return closing(HTTPConnection("127.0.0.1", self.port))

    def send(self, connection: HTTPConnection, text: str, **fields: object) -> None:
        body = json.dumps({"q": text, **self.languages._asdict(), **fields}).encode()
        connection.request("POST", "/translate", body, {"Content-Type": "application/json"})

    def seconds(self, connection: HTTPConnection, text: str, **fields: object) -> float:
        start = time.perf_counter()
        self.send(connection, text, **fields)
        reply = connection.getresponse()
        if "translatedText" not in (body := json.loads(reply.read())):
            raise SystemExit(f"The server answered {reply.status}: {body}")
        return time.perf_counter() - start

    def speed(self, lines: list[str], callers: int, **fields: object) -> float:
        """Return lines a second. Each caller sends its next line once its last is answered."""

        def call(_: int) -> None:
            with self.connection() as connection:
                for line in remaining:
                    self.seconds(connection, line, **fields)

        remaining, start = iter(lines), time.perf_counter()
        with ThreadPoolExecutor(callers) as pool:
            list(pool.map(call, range(callers)))
        return len(lines) / (time.perf_counter() - start)


@contextmanager
def started(
    module: str, arguments: Iterable[object], languages: Languages, **environment: str
) -> Iterator[Server]:
    command = [sys.executable, "-m", module, *map(str, arguments)]
    with (
        TemporaryFile() as log,
        subprocess.Popen(command, stderr=log, env=os.environ | environment) as process,
    ):
        try:
            while not (found := re.search(rb"http://.*:(\d+)\n", os.pread(log.fileno(), 9999, 0))):
                if process.poll() is not None:
                    raise SystemExit(os.pread(log.fileno(), 9999, 0).decode())
                time.sleep(0.05)
            yield Server(process.pid, int(found[1]), languages)
        finally:
            process.terminate()
