"""The bodies of LibreTranslate's requests and replies, with the fields that nmt adds."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from nmt_cli.server import limits
from nmt_cli.server.service.texts import Sentence

Code = Annotated[str, Meta(min_length=1, max_length=35, examples=["en"])]
Texts = str | Annotated[list[str], Meta(max_length=limits.TEXTS)]
Term = Annotated[str, Meta(max_length=limits.TERM_CHARACTERS)]
Terms = (
    Annotated[dict[Term, Term], Meta(max_length=limits.TERMS)]
    | Annotated[list[tuple[Term, Term]], Meta(max_length=limits.TERMS)]
)

# Only these codecs are allowed: some of Python's are no text encodings, or take quadratic time.
ENCODINGS = [
    *("utf-8", "utf-16"),
    *(f"cp{page}" for page in range(1250, 1259)),
    *(
        "iso-8859-1",
        "iso-8859-2",
        "iso-8859-15",
        "koi8-r",
        "shift_jis",
        "euc-kr",
        "gb18030",
        "big5",
    ),
]


class Keyed(Struct, kw_only=True):
    api_key: str = ""


class DetectRequest(Keyed, kw_only=True):
    q: Texts


class Directed(Keyed, kw_only=True):
    source: Annotated[Code, Meta(description="With auto, it is detected.")]
    target: Code


class SuggestRequest(Directed, kw_only=True):
    q: str
    s: Annotated[str, Meta(description="The right translation, with a line for each of q's.")]


class Translating(Directed, kw_only=True):
    beam: Annotated[int, Meta(ge=1, le=limits.BEAM)] | None = None
    glossary: Terms | None = None


class TextRequest(Translating, kw_only=True):
    q: Annotated[Texts, Meta(description=f"Up to {limits.CHARACTERS:,} characters in all.")]
    format: Literal["text", "html"] = "text"
    alternatives: Annotated[int, Meta(ge=0, le=limits.BEAM - 1)] = 0
    flags: Annotated[bool, Meta(description="Add `sentences` to the reply.")] = False
    alignment: Annotated[bool, Meta(description="Add `sentences`, with alignments.")] = False

    def __post_init__(self) -> None:
        if self.wants_sentences and self.format == "html":
            raise ValueError("flags and alignment need the format text")

    @property
    def wants_sentences(self) -> bool:
        return self.flags or self.alignment


class FileRequest(Translating, kw_only=True):
    download: Annotated[bool, Meta(description="Reply with the file, and store nothing.")] = False
    embed: Annotated[bool, Meta(description="Put the file in the JSON, and store nothing.")] = False
    # An encoding that the file declares wins over this one.
    encoding: Annotated[str, Meta(pattern=rf"^({'|'.join(ENCODINGS)})$")] = "utf-8"
    column: Annotated[str | list[str], Meta(description="A table's columns to translate.")] = []


class Detected(Struct):
    language: str
    confidence: Annotated[float, Meta(ge=0, le=100)]


class TextReply(Struct, rename="camel", omit_defaults=True):
    """If `q` is a list, each field is a list with an item for each text."""

    translated_text: str | list[str]
    detected_language: Detected | list[Detected] | None = None
    alternatives: list[str | list[str]] | None = None
    sentences: list[Sentence | list[Sentence]] | None = None


class FlaggedSegment(Struct):
    """A segment that a person should check."""

    place: str
    source: str
    translation: str
    flags: list[str]
    reason: str


class FileReply(Struct, rename="camel", omit_defaults=True):
    name: str
    segments: int
    flagged: int
    to_check: Annotated[list[FlaggedSegment], Meta(max_length=limits.LISTED_SEGMENTS)]
    translated_file_url: str | None = None
    content: bytes | None = None
    detected_language: Detected | None = None


class Success(Struct):
    success: bool = True


class Language(Struct, rename="camel", omit_defaults=True):
    code: str
    name: str
    targets: list[str]
    alias_of: Annotated[str | None, Meta(description="Its usual code, which is listed.")] = None
    targets_of: Annotated[str | None, Meta(description="It has this source's targets too.")] = None


class Settings(Struct, rename="camel"):
    language: dict[str, Language]  # The `source` and the `target` to offer first.
    api_keys: bool
    key_required: bool
    suggestions: bool
    supported_files_format: list[str]
    encodings: list[str]
    flags: Annotated[dict[str, str], Meta(description="The meaning of each flag.")]
    files_translation: bool = True
    char_limit: int = limits.CHARACTERS
    file_limit: Annotated[int, Meta(description="An upload's limit, in bytes.")] = limits.FILE_BYTES
    frontend_timeout: Annotated[int, Meta(description="The delay after typing, in ms.")] = 200


class Health(Struct):
    status: str = "ok"
