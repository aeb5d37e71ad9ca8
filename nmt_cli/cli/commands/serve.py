import gc
import os
import sys
from contextlib import suppress
from importlib.util import find_spec
from ipaddress import ip_address
from pathlib import Path
from typing import Any

import click

from nmt_cli.cli import options, translating
from nmt_cli.cli.views.display import Display
from nmt_cli.errors import NmtError
from nmt_cli.server import limits

_EXTRA = ("prometheus_client", "python_multipart", "starlette", "uvicorn")
# A search needs the GIL several times in each step. By default, a thread that is reading a
# document would keep it waiting for 5 ms each time.
_SWITCH_SECONDS = 0.0002


@click.command()
@options.model_option(help="A model folder, or hf:ID. Repeat it to serve several.")
@options.langs_option(help="Serve only this direction.  [default: all]")
@click.option("--host", default="127.0.0.1", metavar="ADDRESS", help="0.0.0.0 is every address.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=5000, metavar="N", help="0 is any free one."
)
@click.option(
    "--api-key-file",
    type=options.PATH,
    metavar="FILE",
    help="A file with a key on each line. A request to translate then needs a key.",
)
@click.option(
    "--allow-host",
    multiple=True,
    metavar="NAME",
    help="A name that callers may reach the server by. Repeatable, and * is a wildcard.",
)
@click.option(
    "--allow-origin",
    multiple=True,
    metavar="URL",
    help="A site whose pages may call the server. Repeatable, and * is a wildcard.",
)
@click.option(
    "--downloads",
    type=options.FOLDER,
    metavar="DIR",
    help="Where translated files wait. Replicas may share it.  [default: a temporary folder]",
)
@click.option(
    "--beam",
    type=click.IntRange(1, limits.BEAM),
    default=5,
    metavar="K",
    help="The width for a request that names none.",
)
@translating.hardware
def serve(
    model: tuple[Path, ...],
    host: str,
    port: int,
    api_key_file: Path | None,
    allow_host: tuple[str, ...],
    allow_origin: tuple[str, ...],
    downloads: Path | None,
    beam: int,
    **loading: Any,
) -> None:
    """Serve models over LibreTranslate's API, with a web page.

    Ctrl-C or SIGTERM finishes the accepted requests, and then stops.
    """
    if not all(map(find_spec, _EXTRA)):
        raise NmtError('nmt serve needs the extra serve. In a clone, run: pip install ".[serve]"')
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Decoding needs none of numpy's threads.
    from nmt_cli.server.api import Api, digest
    from nmt_cli.server.app import http_server, listen, make_app
    from nmt_cli.server.downloads import open_downloads
    from nmt_cli.server.models import Models
    from nmt_cli.translation.translator import Translator

    keys = frozenset(map(digest, _read_keys(api_key_file) if api_key_file else ()))
    display = Display(bars=False)
    with listen(host, port) as listener, open_downloads(downloads) as stored:
        served = Models(Translator.load(options.locate_model(each), **loading) for each in model)
        app = make_app(Api(served, beam, keys, stored), [host, *allow_host], allow_origin, display)
        gc.freeze()  # The collector need not go through the modules and the vocabulary again.
        sys.setswitchinterval(_SWITCH_SECONDS)
        address, port, *_ = listener.getsockname()
        if not (keys or ip_address(address).is_loopback):
            display.warn(f"anyone who can reach {host} can use this server. Add --api-key-file.")
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        display.note(f"Serving {served.summary()} at {url}")
        with suppress(KeyboardInterrupt):
            http_server(app).run([listener])


def _read_keys(path: Path) -> list[str]:
    try:
        lines = map(str.strip, path.read_text(encoding="utf-8-sig").splitlines())
    except UnicodeDecodeError:
        raise NmtError(f"{path} is not in UTF-8. Save it so, with a key on each line.") from None
    if not (keys := [line for line in lines if line and not line.startswith("#")]):
        raise NmtError(f"{path} has no key. Put one on each line.")
    return keys
