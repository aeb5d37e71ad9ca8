import gc
import sys
from contextlib import ExitStack, closing, suppress
from importlib.util import find_spec
from ipaddress import ip_address
from pathlib import Path
from typing import Any

import click

from nmt_cli.cli import options, routes, translating
from nmt_cli.cli.views.display import Display
from nmt_cli.errors import NmtError
from nmt_cli.server import limits
from nmt_cli.text.languages import Languages

_EXTRA = ("prometheus_client", "python_multipart", "starlette", "uvicorn")
# A search needs the GIL several times in each step. By default, a thread that is reading a
# document would keep it waiting for 5 ms each time.
_SWITCH_SECONDS = 0.0002


@click.command()
@options.model_option(help="A model folder, hf:ID or auto. Repeat it to serve several.")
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
@click.option(
    "--glossary",
    type=options.MAYBE_PATH,
    multiple=True,
    metavar="FILE",
    help="Terms for every request in the directions that the file has. Repeatable.",
)
@click.option(
    "--memory",
    type=options.MAYBE_PATH,
    multiple=True,
    metavar="CORPUS",
    help="Approved translations, for the directions that the file has. Repeatable.",
)
@click.option("--protect", multiple=True, metavar="REGEX", help="Keep what matches. Repeatable.")
@options.encoding
@click.option(
    "--store",
    type=options.FOLDER,
    metavar="DIR",
    help="Where callers' corrections and glossaries are kept. Without it, /suggest is off.",
)
@click.option(
    "--model-memory",
    type=options.Real(min=0),
    default=4,
    metavar="GB",
    help="The loaded models' weights stay within this. The least recently used makes room.",
)
@translating.hardware
def serve(
    model: tuple[Path, ...],
    langs: Languages | None,
    host: str,
    port: int,
    api_key_file: Path | None,
    allow_host: tuple[str, ...],
    allow_origin: tuple[str, ...],
    downloads: Path | None,
    beam: int,
    glossary: tuple[str, ...],
    memory: tuple[str, ...],
    protect: tuple[str, ...],
    encoding: str,
    store: Path | None,
    model_memory: float,
    **loading: Any,
) -> None:
    """Serve models over LibreTranslate's and DeepL's APIs, with a web page.

    Ctrl-C or SIGTERM finishes the accepted requests, and then stops.
    """
    if not all(map(find_spec, _EXTRA)):
        raise NmtError('nmt serve needs the extra serve. In a clone, run: pip install ".[serve]"')
    routes.check_for_model(model)
    options.import_numpy()
    from nmt_cli.routing.router import Router
    from nmt_cli.server.app import http_server, listen, make_app
    from nmt_cli.server.service.directions import Directions
    from nmt_cli.server.service.downloads import open_downloads
    from nmt_cli.server.service.service import Service
    from nmt_cli.server.service.store import Store
    from nmt_cli.server.service.wording import Wording
    from nmt_cli.store.identity import is_auto

    keys = read_keys(api_key_file) if api_key_file else []
    display = Display(bars=False)
    with ExitStack() as stack:
        listener = stack.enter_context(listen(host, port))
        waiting = stack.enter_context(open_downloads(downloads))
        stored = stack.enter_context(closing(Store(store)))
        max_bytes = int(model_memory * 1e9)
        router = Router(model, ensembles=False, max_bytes=max_bytes, reporter=display, **loading)
        served = Directions(router, langs)
        wording = Wording(served, display, glossary, memory, protect, encoding)
        if langs or not all(map(is_auto, model)):
            router.route(served.default).load()  # A wrong --device is refused now.
            wording.of(served.default)
        service = Service(served, wording, stored, waiting, display, keys, beam)
        stack.enter_context(closing(service.queue))
        address, port, *_ = listener.getsockname()
        is_loopback = ip_address(address).is_loopback
        hosts = [host, *allow_host]
        app = make_app(service, display, hosts, allow_origin, private_names=not is_loopback)
        gc.freeze()  # The collector need not go through the modules and the vocabulary again.
        sys.setswitchinterval(_SWITCH_SECONDS)
        if not (keys or is_loopback):
            display.warn(f"anyone who can reach {host} can use this server. Add --api-key-file.")
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        display.note(f"Serving {served.summary()} at {url}")
        with suppress(KeyboardInterrupt):
            http_server(app).run([listener])


def read_keys(path: Path) -> list[str]:
    try:
        lines = map(str.strip, path.read_text(encoding="utf-8-sig").splitlines())
    except UnicodeDecodeError:
        raise NmtError(f"{path} is not in UTF-8. Save it so, with a key on each line.") from None
    if not (keys := [line for line in lines if line and not line.startswith("#")]):
        raise NmtError(f"{path} has no key. Put one on each line.")
    return keys
