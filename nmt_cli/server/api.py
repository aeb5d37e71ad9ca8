"""The endpoints. Each one's docstring is its summary in the OpenAPI description."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path, PureWindowsPath
from threading import Event
from typing import Any
from urllib.parse import quote

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from nmt_cli.documents.formats import SUFFIXES
from nmt_cli.documents.pairing import translated_name
from nmt_cli.documents.segments import Source
from nmt_cli.errors import NmtError
from nmt_cli.server import limits, schema
from nmt_cli.server.bodies import file_reply, json_reply, read_fields, validate
from nmt_cli.server.downloads import Downloads
from nmt_cli.server.models import Model, Models
from nmt_cli.server.monitoring import Metrics
from nmt_cli.server.texts import Translated, translate_documents, translate_html, translate_plain
from nmt_cli.server.uploads import check_upload
from nmt_cli.translation.flags import FLAGS


@dataclass
class Api:
    models: Models
    beam: int
    keys: frozenset[bytes]  # They are digests, so a comparison's time reveals nothing of a key.
    downloads: Downloads
    metrics: Metrics = field(default_factory=Metrics)
    # Every accepted request gets a thread, so all of them reach the scheduler and share batches.
    _threads: ThreadPoolExecutor = field(
        default_factory=lambda: ThreadPoolExecutor(limits.REQUESTS)
    )

    async def translate(self, request: Request) -> Response:
        """Translate a text, or a list of texts."""
        asked = validate(await self._fields(request), schema.TextRequest)
        reply = await self._work(request, lambda cancel: self._translate(asked, cancel))
        self.metrics.characters.inc(sum(map(len, asked.texts)))
        return reply

    async def translate_file(self, request: Request) -> Response:
        """Translate a document."""
        try:
            fields = await self._fields(request)
            asked, upload = validate(fields, schema.FileRequest), fields.get("file")
            if not isinstance(upload, UploadFile):
                raise NmtError("Invalid request: send the file as the part `file` of a form.")
            return await self._work(
                request, lambda cancel: self._translate_file(request, upload, asked, cancel)
            )
        finally:
            await request.close()

    def download_file(self, request: Request) -> Response:
        """Fetch a translated document."""
        token, name = request.path_params["token"], request.path_params["name"]
        return file_reply(self.downloads.read(token), name)

    async def detect(self, request: Request) -> Response:
        """Name the source language, if the server has only one."""
        validate(await self._fields(request), schema.DetectRequest)
        return json_reply([schema.Detected(self.models.only_source())])

    async def languages(self, _: Request) -> Response:
        """List the languages, each with its target languages."""
        return json_reply(list(self.models.languages.values()))

    async def settings(self, _: Request) -> Response:
        """Give the file formats, the flags, the limit on text, and whether a key is needed."""
        source = next(iter(self.models.languages.values()))
        first = {"source": source, "target": self.models.languages[source.targets[0]]}
        keyed = bool(self.keys)
        meanings = {name: flag.meaning for name, flag in FLAGS.items()}
        return json_reply(schema.Settings(first, keyed, keyed, list(SUFFIXES), meanings))

    async def health(self, _: Request) -> Response:
        """Answer once the models are loaded."""
        return json_reply(schema.Health())

    async def prometheus(self, _: Request) -> Response:
        """Give the metrics, in Prometheus's format."""
        return Response(generate_latest(self.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    async def _fields(self, request: Request) -> dict[str, Any]:
        """Read the request's fields and check its key, with LibreTranslate's status codes."""
        fields = await read_fields(request)
        if self.keys and not fields.get("api_key"):
            raise HTTPException(400, "This server needs an API key, as api_key.")
        if self.keys and digest(str(fields["api_key"])) not in self.keys:
            raise HTTPException(403, "Invalid API key")
        return fields

    async def _work(self, request: Request, work: Callable[[Event], Response]) -> Response:
        """Run `work` on a thread, and give it an event that is set if the caller hangs up."""
        cancel = Event()
        hanging_up = asyncio.ensure_future(request.receive())  # The body has been read by now.
        hanging_up.add_done_callback(lambda _: cancel.set())
        try:
            with self.metrics.working.track_inprogress():
                return await asyncio.get_running_loop().run_in_executor(self._threads, work, cancel)
        finally:
            hanging_up.cancel()

    def _translate(self, asked: schema.TextRequest, cancel: Event) -> Response:
        def shaped_like_q(values: list[Any]) -> Any:
            return values[0] if isinstance(asked.q, str) else values

        if not (model := self.models.find(asked.source, asked.target)):
            results = [Translated(text, [], []) for text in asked.texts]
        elif asked.format == "html":
            results = translate_html(model, asked.texts, self._keywords(model, asked, cancel))
        else:
            results = translate_plain(model, asked, self._keywords(model, asked, cancel))
        reply = schema.TextReply(shaped_like_q([result.text for result in results]))
        if model and asked.source == "auto":
            reply.detected_language = shaped_like_q([schema.Detected(model.source)] * len(results))
        if asked.alternatives:
            reply.alternatives = shaped_like_q([result.alternatives for result in results])
        if asked.wants_sentences:
            reply.sentences = shaped_like_q([result.sentences for result in results])
        return json_reply(reply)

    def _translate_file(
        self, request: Request, upload: UploadFile, asked: schema.FileRequest, cancel: Event
    ) -> Response:
        model = self.models.find(asked.source, asked.target)
        if not asked.download:
            self.downloads.check_room()
        given = PureWindowsPath(upload.filename or "")  # This splits at both kinds of slash.
        name, content = given.name, upload.file.read()
        check_upload(content)
        if model:
            columns = [asked.column] if isinstance(asked.column, str) else asked.column
            source = Source(Path(name), content, model.langs, asked.encoding, columns=columns)
            (content,) = translate_documents(model, [source], self._keywords(model, asked, cancel))
            name = f"{given.stem}.{model.target}{translated_name(Path(name)).suffix}"
        if asked.download:
            return file_reply(content, name)
        link = f"{request.base_url}download_file/{self.downloads.add(content)}/{quote(name)}"
        return json_reply(schema.FileReply(link))

    def _keywords(self, model: Model, asked: schema.Translating, cancel: Event) -> dict[str, Any]:
        beam = asked.beam or self.beam
        return {"langs": model.langs, "beam": beam, "glossary": asked.glossary, "cancel": cancel}


def digest(key: str) -> bytes:
    return sha256(key.encode()).digest()
