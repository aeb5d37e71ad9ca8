"""LibreTranslate's API."""

from functools import partial
from typing import Any
from urllib.parse import quote

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import Request
from starlette.responses import Response

from nmt_cli.documents.formats import SUFFIXES
from nmt_cli.documents.segments import Segment
from nmt_cli.server import limits
from nmt_cli.server.http.bodies import file_reply, json_reply
from nmt_cli.server.http.endpoints import Call, Endpoint
from nmt_cli.server.protocols import libretranslate_schema as schema
from nmt_cli.server.refusals import RefusalError
from nmt_cli.server.service.directions import Directions, name_of
from nmt_cli.server.service.documents import Upload
from nmt_cli.server.service.orders import Order
from nmt_cli.server.service.service import Service
from nmt_cli.server.service.texts import Detail
from nmt_cli.text.detection import Detection
from nmt_cli.text.languages import Languages, spelling_among
from nmt_cli.text.pieces import shown
from nmt_cli.translation.flags import FLAGS, reason, worst_first
from nmt_cli.translation.glossary import Glossary

_OTHER_CODES = {"he": "iw", "nb": "no", "no": "nb"}  # Discourse knows iw and no, and Weblate nb.


class LibreTranslate:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._abridges = service.directions.count > limits.LISTED_DIRECTIONS
        self._languages = _listing(service.directions, self._abridges)

    def endpoints(self) -> list[Endpoint]:
        post = partial(Endpoint, "POST", authenticate=self._authenticate)
        get = partial(Endpoint, "GET")
        return [
            post("/translate", self.translate, schema.TextReply, schema.TextRequest),
            post(
                "/translate_file",
                self.translate_file,
                schema.FileReply,
                schema.FileRequest,
                takes_file=True,
            ),
            get("/download_file/{token}/{name}", self.download_file),
            post("/detect", self.detect, list[schema.Detected], schema.DetectRequest),
            post("/suggest", self.suggest, schema.Success, schema.SuggestRequest),
            get("/languages", self.languages, list[schema.Language]),
            get("/frontend/settings", self.settings, schema.Settings),
            get("/health", self.health, schema.Health),
            get("/metrics", self.metrics),
        ]

    def translate(self, call: Call, asked: schema.TextRequest) -> schema.TextReply:
        """Translate a text, or a list of texts."""

        def shaped_like_q(values: list[Any]) -> Any:
            return values[0] if isinstance(asked.q, str) else values

        order, texts = self._order(call, asked), _as_list(asked.q)
        if asked.format == "html":
            results = self._service.translate_tagged(order, texts)
        else:
            detail = Detail("line", asked.alternatives, asked.wants_sentences, asked.alignment)
            results = self._service.translate(order, texts, detail)
        reply = schema.TextReply(shaped_like_q([result.text for result in results]))
        if order.detects:
            reply.detected_language = shaped_like_q([self._detected(r.detected) for r in results])
        if asked.alternatives:
            reply.alternatives = shaped_like_q([result.alternatives for result in results])
        if asked.wants_sentences:
            reply.sentences = shaped_like_q([result.sentences for result in results])
        return reply

    def translate_file(self, call: Call, asked: schema.FileRequest) -> schema.FileReply | Response:
        """Translate a document, and say what to check in it."""
        order, downloads = self._order(call, asked), self._service.downloads
        upload = Upload(*call.upload(), asked.encoding, _as_list(asked.column))
        if not (asked.download or asked.embed):
            downloads.check_room()
        name, result = self._service.translate_file(order, upload)
        if asked.download:
            return file_reply(result.content, name)
        flagged = [segment for segment in result.segments if segment.flags]
        to_check = list(map(_flagged_segment, flagged[: limits.LISTED_SEGMENTS]))
        reply = schema.FileReply(name, len(result.segments), len(flagged), to_check)
        if order.detects:
            reply.detected_language = self._detected(result.detected)
        if asked.embed:
            reply.content = result.content
        else:
            path = f"download_file/{downloads.add(result.content)}/{quote(name)}"
            reply.translated_file_url = f"{call.request.base_url}{path}"
        return reply

    def download_file(self, request: Request) -> Response:
        """Fetch a translated document."""
        token, name = request.path_params["token"], request.path_params["name"]
        return file_reply(self._service.downloads.read(token), name)

    def detect(self, _: Call, asked: schema.DetectRequest) -> list[schema.Detected]:
        """Tell the language of a text, or of each text in a list."""
        return list(map(self._detected, self._service.detect(_as_list(asked.q))))

    def suggest(self, call: Call, asked: schema.SuggestRequest) -> schema.Success:
        """Add a corrected translation to this key's memory."""
        order = self._service.order(call.owner, Languages(asked.source, asked.target), call.cancel)
        self._service.correct(order, asked.q, asked.s)
        return schema.Success()

    def languages(self, request: Request) -> Response:
        """List the languages, each with its targets. A long list is abridged unless full=true."""
        if self._abridges and request.query_params.get("full") == "true":
            return json_reply(list(_listing(self._service.directions, abridge=False).values()))
        return json_reply(list(self._languages.values()))

    async def settings(self, _: Request) -> Response:
        """Give the file formats, the flags, the limits, and what the server needs and takes."""
        source, target = self._service.directions.default
        settings = schema.Settings(
            language={"source": self._languages[source], "target": self._languages[target]},
            api_keys=self._service.needs_key,
            key_required=self._service.needs_key,
            suggestions=self._service.store.is_durable,
            supported_files_format=list(SUFFIXES),
            encodings=schema.ENCODINGS,
            flags={name: flag.meaning for name, flag in FLAGS.items()},
        )
        return json_reply(settings)

    async def health(self, _: Request) -> Response:
        """Answer once the server is ready."""
        return json_reply(schema.Health())

    async def metrics(self, _: Request) -> Response:
        """Give the metrics, in Prometheus's format."""
        content = generate_latest(self._service.metrics.registry)
        return Response(content, media_type=CONTENT_TYPE_LATEST)

    def _authenticate(self, _: Request, fields: dict[str, Any]) -> str:
        key = str(fields.get("api_key", ""))
        if self._service.needs_key and not key.strip():
            raise RefusalError("key_missing", "This server needs an API key, as api_key.")
        return self._service.owner_of(key)

    def _order(self, call: Call, asked: schema.Translating) -> Order:
        languages = Languages(asked.source, asked.target)
        glossaries = [Glossary(asked.glossary)] if asked.glossary else []
        return self._service.order(call.owner, languages, call.cancel, glossaries, asked.beam)

    def _detected(self, detection: Detection | None) -> schema.Detected:
        """Clients expect a code, so a text in no language gets a source, with confidence 0."""
        if not (detection and detection.language):
            return schema.Detected(self._service.directions.default.source, 0.0)
        code = detection.language
        if code not in self._languages:
            code = spelling_among(code, self._languages) or code
        return schema.Detected(code, round(100 * detection.confidence, 1))


def _listing(directions: Directions, abridge: bool) -> dict[str, schema.Language]:
    """List the targets as well as the sources, since Weblate and Discourse read only `code`."""
    abridged = directions.abridged() if abridge else {}
    languages = {}
    for code in directions.codes:
        targets, more = abridged.get(code) or (directions.targets_of.get(code, ()), None)
        others = [target for target in targets if directions.translates(code, target)]
        languages[code] = schema.Language(code, name_of(code), others, targets_of=more)
    # They also compare codes as strings, and know zh and pt where a model has zh-Hans and pt-BR.
    for code in directions.codes:
        alias = _OTHER_CODES.get(code, code.partition("-")[0])
        if alias not in languages and (usual := spelling_among(alias, directions.codes)):
            own = languages[usual]
            languages[alias] = schema.Language(alias, own.name, own.targets, usual, own.targets_of)
    return languages


def _flagged_segment(segment: Segment) -> schema.FlaggedSegment:
    source, target = shown(segment.source).strip(), shown(segment.target).strip()
    flags = worst_first(segment.flags)
    return schema.FlaggedSegment(segment.place, source, target, flags, reason(flags))


def _as_list(values: str | list[str]) -> list[str]:
    return [values] if isinstance(values, str) else values
