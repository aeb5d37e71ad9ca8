"""A plain server on CTranslate2, with a call for each request.

`python -m benchmarks.serve.peer FOLDER PREFIX BEAM STREAMS THREADS` has nmt's own HTTP server.
"""

import sys
from pathlib import Path

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from benchmarks.decode.peer import load
from nmt_cli.server.app import http_server, listen


def main(folder: str, prefix: str, beam: str, streams: str, threads: str) -> None:
    async def endpoint(request: Request) -> JSONResponse:
        (text,) = await run_in_threadpool(translate, [(await request.json())["q"]], int(beam))
        return JSONResponse({"translatedText": text})

    translate = load(Path(folder), prefix, int(streams), int(threads))
    app = Starlette(routes=[Route("/translate", endpoint, methods=["POST"])])
    with listen("127.0.0.1", 0) as listener:
        print(f"Serving at http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr)
        http_server(app).run([listener])


if __name__ == "__main__":
    main(*sys.argv[1:])
