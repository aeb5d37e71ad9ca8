"""The bodies of requests and replies. The OpenAPI description is made from them."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from nmt_cli.server import limits

Code = Annotated[str, Meta(min_length=1, max_length=35, examples=["en"])]
Range = Annotated[tuple[int, int], Meta(description="A start and an end, in code points.")]
Texts = str | Annotated[list[str], Meta(max_length=limits.TEXTS)]
Term = Annotated[str, Meta(max_length=limits.TERM_CHARACTERS)]
# A glossary is never a string, which a Translator would take for a path.
Terms = (
    Annotated[dict[Term, Term], Meta(max_length=limits.TERMS)]
    | Annotated[list[tuple[Term, Term]], Meta(max_length=limits.TERMS)]
)

# Only these codecs are allowed: some of Python's are no text encodings, or take quadratic time.
_ENCODINGS = r"^(utf-8|utf-16|cp125[0-8]|iso-8859-(1|2|15)|koi8-r|shift_jis|euc-kr|gb18030|big5)$"


class Keyed(Struct, kw_only=True):
    api_key: str = ""


class DetectRequest(Keyed, kw_only=True):
    q: Texts


class Translating(Keyed, kw_only=True):
    source: Annotated[Code, Meta(description="It may be auto if only one is possible.")]
    target: Code
    beam: Annotated[int, Meta(ge=1, le=limits.BEAM)] | None = None
    glossary: Terms | None = None


class TextRequest(Translating, kw_only=True):
    q: Annotated[Texts, Meta(description=f"Up to {limits.CHARACTERS:,} characters in all.")]
    format: Literal["text", "html"] = "text"
    alternatives: Annotated[int, Meta(ge=0, le=limits.BEAM - 1)] = 0
    flags: Annotated[bool, Meta(description="Add `sentences` to the reply.")] = False
    alignment: Annotated[bool, Meta(description="Add `sentences`, with alignments.")] = False

    def __post_init__(self) -> None:
        if (size := sum(map(len, self.texts))) > limits.CHARACTERS:
            raise ValueError(f"q has {size:,} characters, over the limit of {limits.CHARACTERS:,}")
        if self.wants_sentences and self.format == "html":
            raise ValueError("flags and alignment need the format text")

    @property
    def texts(self) -> list[str]:
        return [self.q] if isinstance(self.q, str) else self.q

    @property
    def wants_sentences(self) -> bool:
        return self.flags or self.alignment


class FileRequest(Translating, kw_only=True):
    download: Annotated[bool, Meta(description="Reply with the file, and store nothing.")] = False
    encoding: Annotated[str, Meta(pattern=_ENCODINGS)] = "utf-8"  # A file's own encoding wins.
    column: Annotated[str | list[str], Meta(description="A table's columns to translate.")] = []


class Sentence(Struct, omit_defaults=True):
    source: Range
    target: Range
    flags: list[str]
    alternatives: list[str]
    alignment: Annotated[
        list[list[int]] | None,
        Meta(description="Each linked pair's ranges, from the starts of `source` and `target`."),
    ] = None


class Detected(Struct):
    language: str
    confidence: float = 100.0


class TextReply(Struct, rename="camel", omit_defaults=True):
    """If `q` is a list, each field is a list with an item for each text."""

    translated_text: str | list[str]
    detected_language: Detected | list[Detected] | None = None
    alternatives: list[str | list[str]] | None = None
    sentences: list[Sentence | list[Sentence]] | None = None


class FileReply(Struct, rename="camel"):
    translated_file_url: str


class Language(Struct):
    code: str
    name: str
    targets: list[str]


class Settings(Struct, rename="camel"):
    language: dict[str, Language]  # The `source` and the `target` to offer first.
    api_keys: bool
    key_required: bool
    supported_files_format: list[str]
    flags: Annotated[dict[str, str], Meta(description="The meaning of each flag.")]
    files_translation: bool = True
    suggestions: bool = False
    char_limit: int = limits.CHARACTERS
    frontend_timeout: Annotated[int, Meta(description="The delay after typing, in ms.")] = 200


class Health(Struct):
    status: str = "ok"


class Error(Struct):
    error: str
