import asyncio
import json
import re
import signal
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
import requests

from nmt_cli import Translator
from nmt_cli.documents.translating import Translations
from nmt_cli.server import limits
from nmt_cli.server.service.downloads import open_downloads
from nmt_cli.server.service.service import Service
from tests.helpers import nmt, refused
from tests.server.conftest import CAT, DOG, EN_DE, HUND, KATZE, Site, wait_for


def answer(connection):
    reply = connection.getresponse()
    body = json.loads(reply.read())
    connection.close()
    return reply.status, body.get("error") or body["translatedText"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({}, "`q`"),
        ({"q": ""}, "`q`"),
        ({"q": []}, "`q`"),
        ({"q": 7}, "$.q"),
        ({"q": DOG, "target": None}, "`target`"),
        ({"q": [DOG, 1]}, "q[1]"),
        ({"q": DOG, "source": "fr"}, "fr is not supported. source may be en."),
        ({"q": DOG, "format": "pdf"}, "format"),
        ({"q": DOG, "format": "html", "flags": True}, "need the format text"),
        ({"q": DOG, "beam": 17}, "<= 16"),
        ({"q": DOG, "alternatives": 16}, "<= 15"),
        ({"q": [""] * 5001}, "<= 5000"),
        ({"q": ["a" * 250_001] * 2}, "500,000"),
        ({"q": "Go! " * 3126, "alternatives": 15}, "50,000 sentences"),
        ({"q": DOG, "glossary": [["a", "b"]] * 1001}, "<= 1000"),
        ({"q": DOG, "glossary": {"a" * 101: "b"}}, "<= 100 "),
        ({"q": DOG, "glossary": "terms.tsv"}, "glossary"),
        ({"q": DOG, "glossary": '"terms.tsv"'}, "glossary"),
        ({"q": "\ud83e"}, "Invalid request"),
        (b'{"q": ', "Invalid request"),
        (b'{"q": ' + b"[" * 9999, "Invalid request"),
        (b"[]", "object"),
        (b"source=en&target=de&q=%FC", "UTF-8"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bad_request_is_told_its_fault(site, body, cause):
    Path("terms.tsv").write_text("dog\tKöter\n")
    status, message = answer(site.begin(body))
    assert status == 400
    assert cause in message


def test_a_bad_file_is_told_its_fault(site, monkeypatch):
    codes = {"a.exe": "file_format", "a.docx": "file_unreadable", "no-suffix": "file_format"}
    for name, code in codes.items():
        reply = site.upload(name, b"\xff\xfe\0")
        assert (reply.status_code, reply.json()["code"]) == (400, code)
        assert name in reply.json()["error"]
    with ZipFile(packed := BytesIO(), "w", ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", " " * 2000)
    monkeypatch.setattr(limits, "UNZIPPED_BYTES", 1000)
    assert site.upload("a.docx", packed.getvalue()).status_code == 413
    for name in "a.txt", "a.srt", "a.json", "a.po", "a.md", "a.html", "a.xlf", "a.csv":
        refusal = site.upload(name, b"\xa7 1").json()
        assert ("encoding='cp1252'" in refusal["error"], refusal["code"]) == (True, "file_encoding")
    assert site.upload("a.txt", b"\xa7 1", encoding="cp1252", download="1").content == b"\xa7 1"
    assert site.upload("a.txt", b"a", encoding="punycode").status_code == 400
    monkeypatch.setattr(limits, "SENTENCES", 1)
    assert "1 sentences" in site.upload("a.txt", f"{DOG} {CAT}").json()["error"]
    monkeypatch.setattr(limits, "FILE_CHARACTERS", 9)
    assert "9 characters" in site.upload("a.txt", DOG).json()["error"]
    assert "`file`" in site.post("translate_file", json=EN_DE | {"file": "a.txt"}).json()["error"]


@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("a.html", "<b>a</b>"),
        ("a.xlf", "<x/>"),
        ("a.md", "*a* "),
        ("a.txt", "a\r\r"),
        ("a.json", "1,"),
        ("a.po", "%s "),
        ("a.docx", "<w:p/>"),
        ("a.epub", "<p/>"),
    ],
)
def test_a_file_with_too_much_markup_is_refused_before_it_is_parsed(site, name, part, monkeypatch):
    monkeypatch.delattr("nmt_cli.server.service.documents.open_document")
    content = part * 1_000_000
    if member := {"a.docx": "word/document.xml", "a.epub": "chapter.png"}.get(name):
        with ZipFile(packed := BytesIO(), "w", ZIP_DEFLATED) as archive:
            archive.writestr(member, content)
        content = packed.getvalue()
    reply = site.upload(name, content)
    assert (reply.status_code, "200,000 tags" in reply.json()["error"]) == (413, True)


def test_a_large_or_slow_body_is_refused_before_it_has_arrived(site, monkeypatch):
    for path, size in ("/translate", 4), ("/translate_file", 10):
        status, message = answer(site.begin(b"", path, Content_Length=str((size << 20) + 1)))
        assert (status, f"{size} MiB" in message) == (413, True)
    assert answer(site.begin(b" " * (20 << 20), Connection="close"))[0] == 413  # As urllib sends.
    with socket.create_connection(("127.0.0.1", site.port), 60) as connection:
        connection.sendall(b"POST /translate?q=".ljust(limits.HEADER_BYTES + 1, b"a"))
        assert connection.recv(12) == b"HTTP/1.1 400"
    monkeypatch.setattr(limits, "BODY_BYTES", 100)
    unfinished = site.begin(b"65\r\n" + b"a" * 101 + b"\r\n", Transfer_Encoding="chunked")
    assert answer(unfinished)[0] == 413
    monkeypatch.setattr(limits, "BODY_SECONDS", 0.01)
    assert answer(site.begin(b"{", Content_Length="2"))[0] == 408


def test_a_full_queue_refuses_at_once_and_keeps_room_for_short_requests(site, stalled, monkeypatch):
    monkeypatch.setattr(limits, "REQUESTS", 2)
    monkeypatch.setattr(limits, "LARGE_REQUESTS", 1)
    monkeypatch.setattr(limits, "STORED_BYTES", 0)
    assert "MiB of files" in site.upload("a.txt", DOG).json()["error"]
    accepted = [site.begin({"q": DOG, "padding": " " * limits.LARGE_BYTES})]
    site.working(1)
    assert "1 files and long texts" in site.upload("a.txt", DOG).json()["error"]
    accepted.append(site.begin({"q": CAT}))
    site.working(2)
    busy = site.translate(DOG)
    assert (busy.status_code, busy.headers["Retry-After"]) == (429, "1")
    assert site.get("health").ok
    stalled.set()
    assert list(map(answer, accepted)) == [(200, HUND), (200, KATZE)]
    assert site.upload("a.txt", DOG, download="true").text == HUND


def test_a_caller_who_hangs_up_stops_costing(site, stalled, sources):
    file = {"file": ("a.txt", "\n\n".join(sources))}
    form = requests.Request("POST", site.url, files=file, data=EN_DE).prepare()
    logged, leaving = len(site.log), [site.begin({"q": DOG})]
    site.working(1)
    leaving += [
        site.begin({"q": [DOG, DOG]}),
        site.begin(form.body, "/translate_file", Content_Type=form.headers["Content-Type"]),
    ]
    staying = site.begin({"q": CAT})
    site.working(4)
    for connection in leaving:
        connection.close()
    site.working(1)
    stalled.set()
    assert answer(staying) == (200, KATZE)
    wait_for(lambda: sum(" 499 " in line for line in site.log[logged:]) == 3)


@pytest.mark.parametrize("stage", ["ask", "get"])
def test_work_on_a_file_stops_at_the_next_segment_once_its_caller_is_gone(site, stage, monkeypatch):
    work, calls, cancels = getattr(Translations, stage), [], []
    order = Service.order

    def noting(service, owner, languages, cancel, *others):
        cancels.append(cancel)
        return order(service, owner, languages, cancel, *others)

    def until_hung_up(*arguments, **keywords):
        calls.append(arguments)
        assert cancels[0].wait(60)
        return work(*arguments, **keywords)

    monkeypatch.setattr(Service, "order", noting)
    monkeypatch.setattr(Translations, stage, until_hung_up)
    file = {"file": ("a.html", f"<p>{DOG}<p>{CAT}")}
    form = requests.Request("POST", site.url, files=file, data=EN_DE).prepare()
    logged = len(site.log)
    connection = site.begin(form.body, "/translate_file", Content_Type=form.headers["Content-Type"])
    wait_for(lambda: calls)
    connection.close()
    wait_for(lambda: " 499 " in "".join(site.log[logged:]))
    assert len(calls) == 1


def test_other_host_names_and_origins_are_refused_unless_allowed(site, serve):
    def status(site, **headers):
        return site.post(json=EN_DE | {"q": DOG}, headers=headers).status_code

    wider = serve(hosts=["*.example.org"], origins=["https://app.example/", "moz-extension://*"])
    assert status(site, Host="localhost:80") == status(site, Host="[::1]:5000") == 200
    assert status(site, Origin=site.url.rstrip("/")) == 200
    assert status(site, Host="nmt:5000") == status(site, Host="nmt.local") == 403
    for headers in {"Host": "mt.example.org"}, {"Origin": "moz-extension://4f"}:
        assert (status(site, **headers), status(wider, **headers)) == (403, 200)
    for origin in "null", "http://127.0.0.1:1", "https://app.example.net":
        assert status(wider, Origin=origin) == 403
    assert status(wider, Host="127.0.0.1.example") == status(wider, Host="[") == 403
    assert " 403 /translate " in "".join(wider.log)
    refusal = wider.post(json={}, headers={"Origin": "https://app.example"})
    assert (refusal.status_code, refusal.headers["Access-Control-Allow-Origin"]) == (400, "*")
    asking = {"Origin": "https://app.example", "Access-Control-Request-Method": "POST"}
    allowed = [requests.options(s.url, headers=asking, timeout=60).headers for s in (site, wider)]
    assert ["Access-Control-Allow-Origin" in headers for headers in allowed] == [False, True]


def test_a_fault_of_ours_is_logged_without_the_text(site, monkeypatch):
    def translate(self, lines, **keywords):
        raise KeyError(lines[0])

    with monkeypatch.context() as patch:
        patch.setattr(Translator, "translate", translate)
        assert site.translate(DOG).status_code == 500
    assert site.translate(DOG).ok
    assert "KeyError" in "".join(site.log)
    assert DOG not in "".join(site.log)


def test_the_command_needs_no_torch_logs_no_secret_and_finishes_on_sigterm(model):
    def is_closed():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", site.port))

    Path("keys").write_bytes(b"\xef\xbb\xbfsesame\r\n# A comment.\r\n")
    script = "import sys; sys.modules['torch'] = None; from nmt_cli.cli.main import main; main()"
    options = "serve", "-m", model, "--port", "0", "--api-key-file", "keys"
    command = [sys.executable, "-c", script, *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8") as process:
        try:
            started = process.stderr.readline()
            site = Site(int(re.fullmatch(r"Serving en→de at http://127.0.0.1:(\d+)\n", started)[1]))
            body = f"source=en&target=de&q={CAT}".encode()
            accepted = site.begin(b"", "/translate?api_key=sesame", Content_Length=str(len(body)))
            assert site.post(params=EN_DE | {"q": DOG, "api_key": "sesame"}).ok
            assert "--allow-host" in site.get("health", headers={"Host": "mt.example"}).text
            form = {"Content-Type": "multipart/form-data; boundary=x"}
            assert site.post(data=b"--x\r\n" + DOG.encode(), headers=form).status_code == 400
            process.send_signal(signal.SIGTERM)
            wait_for(is_closed)
            accepted.send(body)
            assert answer(accepted) == (200, KATZE)
            assert process.wait(60) == 0
        finally:
            process.kill()
        lines = r"([-\d]+ [:\d]+ ([24]00 /translate|403 /health) \d+ ms\n){4}"
        assert re.fullmatch(lines, process.stderr.read())


def test_the_next_start_removes_the_files_of_a_killed_server_only(tmp_path, monkeypatch):
    def stored():
        return sorted(path.read_bytes() for path in tmp_path.glob("*/nmt-*"))

    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    script = """import os
from nmt_cli.server.service.downloads import open_downloads
with open_downloads(None) as downloads:
    downloads.add(b"killed")
    os.kill(os.getpid(), 9)"""
    with open_downloads(None) as running:
        running.add(b"running")
        assert subprocess.run([sys.executable, "-c", script], timeout=60).returncode == -9
        assert stored() == [b"killed", b"running"]
        with open_downloads(None):
            assert stored() == [b"running"]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("host", "is_private_allowed"), [("127.0.0.1", False), ("0.0.0.0", True)])
def test_a_containers_name_is_allowed_only_beyond_loopback(
    model, monkeypatch, host, is_private_allowed
):
    """The server's own application is called in this process, so nothing is served widely."""
    private = ["nmt:5000", "my_app-nmt-1", "nmt.default.svc.cluster.local", "host.docker.internal"]
    public = ["evil.example", "evil.", "nmt.local.example", "1.2.3.4.example"]
    statuses = {}

    def run(server, _):
        for name in private + public:
            scope = {"type": "http", "method": "GET", "path": "/health", "query_string": b""}

            async def send(message, name=name):
                statuses.setdefault(name, message.get("status"))

            headers = [(b"host", name.encode())]
            with ThreadPoolExecutor(1) as pool:  # A browser's test may have left a loop running.
                pool.submit(
                    asyncio.run, server.config.app(scope | {"headers": headers}, None, send)
                )

    monkeypatch.setattr("uvicorn.Server.run", run)
    for name in "gc.freeze", "sys.setswitchinterval":
        monkeypatch.setattr(name, lambda *_: None)
    log = nmt("serve", "-m", model, "--port", 0, "--host", host).stderr
    assert {statuses[name] for name in private} == {200 if is_private_allowed else 403}
    assert {statuses[name] for name in public} == {403}
    assert ("Add --api-key-file" in log) == is_private_allowed


def test_the_command_names_what_keeps_it_from_starting(site, model, monkeypatch):
    Path("keys").write_text("\n")
    assert "keys has no key" in refused("serve", "-m", model, "--api-key-file", "keys")
    assert "in use. Choose another --port" in refused("serve", "-m", model, "--port", site.port)
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert '".[serve]"' in refused("serve", "-m", model)
