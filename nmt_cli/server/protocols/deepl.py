"""DeepL's API for texts, documents, languages and usage."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from starlette.requests import Request
from starlette.responses import Response

from nmt_cli.errors import NmtError
from nmt_cli.server import limits
from nmt_cli.server.http.bodies import file_reply
from nmt_cli.server.http.endpoints import Call, Endpoint
from nmt_cli.server.protocols.deepl_glossaries import Code, Glossaries, without_region
from nmt_cli.server.refusals import RefusalError
from nmt_cli.server.service.directions import name_of
from nmt_cli.server.service.documents import Upload
from nmt_cli.server.service.orders import Order
from nmt_cli.server.service.queue import Ticket
from nmt_cli.server.service.service import Service
from nmt_cli.server.service.tagged import TagRules
from nmt_cli.server.service.texts import Detail, Translated, Unit
from nmt_cli.text.languages import AUTO, Languages, spelling_among

# DeepL's clients refuse EN and PT as targets, so each is listed as two regions that share a model.
_REGIONS = {"en": ("en-GB", "en-US"), "pt": ("pt-BR", "pt-PT")}
_UNITS: dict[str, Unit] = {"1": "line", "nonewlines": "paragraph", "0": "text"}
_NO_LIMIT = 10**12  # DeepL reports this for a key without a limit.
_MAX_GLOSSARIES = 5

Names = Annotated[str | list[str], Meta(description="A list, or one string with commas.")]


class Options(Struct, kw_only=True):
    source_lang: Code | None = None
    target_lang: Code
    glossary_id: str = ""
    glossary_ids: Names = []
    formality: Literal["default", "more", "less", "prefer_more", "prefer_less"] = "default"
    model_type: (
        Literal["latency_optimized", "quality_optimized", "prefer_quality_optimized"] | None
    ) = None
    style_id: str = ""
    translation_memory_id: str = ""
    custom_instructions: Names = []

    def check_supported(self) -> None:
        unsupported = {
            "formality": self.formality in ("more", "less"),
            "model_type": self.model_type == "quality_optimized",
            "style_id": self.style_id,
            "translation_memory_id": self.translation_memory_id,
            "custom_instructions": self.custom_instructions,
        }
        for name, is_asked in unsupported.items():
            if is_asked:
                raise NmtError(f"'{name}' is not supported for given 'target_lang'.")


class DeepLTextRequest(Options, kw_only=True):
    text: str | Annotated[list[str], Meta(max_length=limits.TEXTS)]
    split_sentences: Literal["0", "1", "nonewlines", 0, 1] | None = None
    show_billed_characters: bool = False
    tag_handling: Literal["xml", "html"] | None = None
    outline_detection: bool = True
    ignore_tags: Names = []
    splitting_tags: Names = []
    non_splitting_tags: Names = []


class DocumentRequest(Options, kw_only=True):
    filename: str = ""
    output_format: str = ""


class DocumentKey(Struct):
    document_key: str


class LanguagesRequest(Struct):
    type: Literal["source", "target"] = "source"


class DeepLTranslation(Struct, omit_defaults=True):
    detected_source_language: str
    text: str
    billed_characters: int | None = None
    model_type_used: str | None = None


class Translations(Struct):
    translations: list[DeepLTranslation]


class DocumentHandle(Struct):
    document_id: str
    document_key: str


class DocumentStatus(Struct, omit_defaults=True):
    document_id: str
    status: Literal["translating", "done", "error"]
    billed_characters: int | None = None
    error_message: str | None = None


class LanguageV2(Struct, omit_defaults=True):
    language: str
    name: str
    supports_formality: bool | None = None


class LanguageV3(Struct):
    lang: str
    name: str
    usable_as_source: bool
    usable_as_target: bool
    features: dict[str, dict[str, str]]
    status: str = "stable"


class Usage(Struct):
    character_count: int
    character_limit: int = _NO_LIMIT


class DeepL:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._sources = list(dict.fromkeys(map(without_region, service.directions.targets_of)))
        # A plain code is listed too, as Weblate looks for ZH where a model has zh-Hans.
        served = service.directions.targets
        codes = [*served, *map(without_region, served)]
        spelled = dict.fromkeys(each for code in codes for each in _REGIONS.get(code, [code]))
        self._targets = [code for code in spelled if code in served or spelling_among(code, served)]

    def endpoints(self) -> list[Endpoint]:
        keyed = partial(Endpoint, authenticate=self._authenticate)
        post, get = partial(keyed, "POST"), partial(keyed, "GET")
        return [
            post("/v2/translate", self.translate, Translations, DeepLTextRequest),
            post("/v2/document", self.upload, DocumentHandle, DocumentRequest, takes_file=True),
            post("/v2/document/{document_id}", self.status, DocumentStatus, DocumentKey),
            post("/v2/document/{document_id}/result", self.result, None, DocumentKey),
            get("/v2/languages", self.languages, list[LanguageV2], LanguagesRequest),
            post("/v2/languages", self.languages, list[LanguageV2], LanguagesRequest),
            get("/v3/languages", self.languages_v3, list[LanguageV3]),
            get("/v2/usage", self.usage, Usage),
            post("/v2/usage", self.usage, Usage),
            *Glossaries(self._service).endpoints(self._authenticate),
        ]

    def translate(self, call: Call, asked: DeepLTextRequest) -> Translations:
        """Translate texts, which may have XML or HTML in them."""
        order = self._order(call, asked)
        texts = [asked.text] if isinstance(asked.text, str) else asked.text
        splitting = "nonewlines" if asked.tag_handling == "html" else "1"
        if asked.split_sentences is not None:
            splitting = str(asked.split_sentences)
        if asked.tag_handling:
            results = self._service.translate_tagged(order, texts, _rules(asked, splitting))
        else:
            results = self._service.translate(order, texts, Detail(_UNITS[splitting]))

        def translation(text: str, result: Translated) -> DeepLTranslation:
            detected = result.detected.language if result.detected else asked.source_lang
            source = without_region(detected or self._service.directions.default.source).upper()
            billed = len(text) if asked.show_billed_characters else None
            model_type = "latency_optimized" if asked.model_type else None
            return DeepLTranslation(source, result.text, billed, model_type)

        return Translations(list(map(translation, texts, results)))

    def upload(self, call: Call, asked: DocumentRequest) -> DocumentHandle:
        """Upload a document, which is then translated in the background."""
        order, (name, content) = self._order(call, asked), call.upload()
        upload = Upload(Path(asked.filename).name or name, content)
        suffixes = (Path(each).suffix.lower() for each in (upload.name, upload.name_in("")))
        if asked.output_format and f".{asked.output_format.lower()}" not in suffixes:
            raise NmtError("Value for 'output_format' not supported.")
        ticket = self._service.enqueue(order, upload)
        return DocumentHandle(ticket.id, ticket.key)

    def status(self, call: Call, asked: DocumentKey) -> DocumentStatus:
        """Tell whether a document is ready."""
        ticket = _ticket(call, asked)
        if not (outcome := self._service.queue.outcome(ticket)):
            return DocumentStatus(ticket.id, "translating")
        if outcome.error:
            return DocumentStatus(ticket.id, "error", error_message=outcome.error)
        return DocumentStatus(ticket.id, "done", outcome.characters)

    def result(self, call: Call, asked: DocumentKey) -> Response:
        """Fetch a translated document, which is then deleted."""
        ticket = _ticket(call, asked)
        if not (outcome := self._service.queue.outcome(ticket)):
            raise RefusalError("not_ready", "The document is not ready.")
        if outcome.error:
            raise NmtError(outcome.error)
        self._service.queue.remove(ticket)
        return file_reply(outcome.content, outcome.name)

    def languages(self, _: Call, asked: LanguagesRequest) -> list[LanguageV2]:
        """List the source languages, or the target languages."""
        if asked.type == "source":
            return [LanguageV2(code.upper(), name_of(code)) for code in self._sources]
        return [LanguageV2(code.upper(), name_of(code), False) for code in self._targets]

    def languages_v3(self, _: Call) -> list[LanguageV3]:
        """List the languages, and say which are sources and which are targets."""
        targets = dict.fromkeys([*self._targets, *map(without_region, self._targets)])
        features = {name: {"status": "stable"} for name in ("glossary", "tag_handling")}
        return [
            LanguageV3(code, name_of(code), code in self._sources, code in targets, features)
            for code in dict.fromkeys([*self._sources, *targets])
        ]

    def usage(self, call: Call) -> Usage:
        """Count the characters that this key has had translated since the server started."""
        return Usage(self._service.characters[call.owner])

    def _authenticate(self, request: Request, fields: dict[str, Any]) -> str:
        """Older clients send the key as a field."""
        scheme, _, key = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "deepl-auth-key":
            key = str(fields.get("auth_key", ""))
        return self._service.owner_of(key)

    def _order(self, call: Call, asked: Options) -> Order:
        asked.check_supported()
        languages = Languages((asked.source_lang or AUTO).lower(), asked.target_lang.lower())
        ids = _names(asked.glossary_ids) or _names(asked.glossary_id)
        if ids and languages.source == AUTO:
            raise NmtError("Use of a glossary requires the source_lang parameter to be specified.")
        if len(ids) > _MAX_GLOSSARIES:
            raise NmtError(f"'glossary_ids' may name {_MAX_GLOSSARIES} glossaries.")
        direction = Languages(*map(without_region, languages))
        glossaries = []
        for glossary in ids:
            if direction not in self._service.store.glossary(call.owner, glossary).counts:
                raise NmtError(f"The glossary has no dictionary for {direction}.")
            glossaries.append(self._service.stored_glossary(call.owner, glossary, direction))
        try:
            return self._service.order(call.owner, languages, call.cancel, glossaries)
        except RefusalError as error:
            is_known = languages.source == AUTO or direction.source in self._sources
            cause = f"Value for '{'target_lang' if is_known else 'source_lang'}' not supported."
            raise RefusalError(error.code, cause) from error


def _rules(asked: DeepLTextRequest, splitting: str) -> TagRules | None:
    """Return None for HTML without options for its tags. That is translated as a document is."""
    lists = asked.ignore_tags, asked.splitting_tags, asked.non_splitting_tags
    ignored, splits, joins = (frozenset(_names(names)) for names in lists)
    by_line = splitting == "1"
    if asked.tag_handling == "xml":
        return TagRules("xml", ignored, splits, joins, asked.outline_detection, by_line)
    if not (any(lists) or by_line):
        return None
    return TagRules("html", ignored | {"pre", "textarea"}, splits, joins, lines=by_line)


def _names(given: str | list[str]) -> list[str]:
    names = (given if isinstance(given, str) else ",".join(given)).split(",")
    return [name.strip() for name in names if name.strip()]


def _ticket(call: Call, asked: DocumentKey) -> Ticket:
    return Ticket(call.owner, call.request.path_params["document_id"], asked.document_key)
