"""DeepL's glossaries. In v2 a glossary has one direction, and in v3 it may have several."""

import csv
import io
import json
import re
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Literal

from msgspec import Meta, Struct
from starlette.responses import Response

from nmt_cli.errors import NmtError
from nmt_cli.server import limits
from nmt_cli.server.http.endpoints import Authenticate, Call, Endpoint
from nmt_cli.server.service.service import Service
from nmt_cli.server.service.store import Dictionaries, StoredGlossary
from nmt_cli.text.languages import Languages
from nmt_cli.translation.glossary import MAX_TERM

Code = Annotated[str, Meta(min_length=1, max_length=35, examples=["DE"])]
Name = Annotated[str, Meta(max_length=1024)]

_CONTROL = re.compile(r"[\x00-\x1f\x80-\x9f\u2028\u2029]")


class Pair(Struct):
    source_lang: Code
    target_lang: Code

    @property
    def direction(self) -> Languages:
        return Languages(without_region(self.source_lang), without_region(self.target_lang))


class Dictionary(Pair):
    entries: str
    entries_format: Literal["tsv", "csv"] = "tsv"


class NewGlossaryV2(Dictionary, kw_only=True):
    name: Name


class NewGlossaryV3(Struct):
    name: Name
    dictionaries: list[Dictionary]


class GlossaryChange(Struct):
    name: Name = ""
    dictionaries: list[Dictionary] = []


class DictionaryInfo(Pair):
    entry_count: int


class GlossaryV2(DictionaryInfo):
    glossary_id: str
    name: str
    creation_time: str
    ready: bool = True


class GlossaryV3(Struct):
    glossary_id: str
    name: str
    creation_time: str
    dictionaries: list[DictionaryInfo]


class Glossaries:
    def __init__(self, service: Service) -> None:
        self._directions, self._store = service.directions, service.store

    def endpoints(self, authenticate: Authenticate) -> list[Endpoint]:
        keyed = partial(Endpoint, authenticate=authenticate)
        get, create = partial(keyed, "GET"), partial(keyed, "POST", status=201)
        delete = partial(keyed, "DELETE", status=204)
        v2, v3 = "/v2/glossaries/{glossary_id}", "/v3/glossaries/{glossary_id}"
        return [
            get("/v2/glossary-language-pairs", self.pairs, dict[str, list[Pair]]),
            create("/v2/glossaries", self.create_v2, GlossaryV2, NewGlossaryV2),
            get("/v2/glossaries", self.list_v2, dict[str, list[GlossaryV2]]),
            get(v2, self.describe_v2, GlossaryV2),
            get(f"{v2}/entries", self.entries_v2),
            delete(v2, self.remove),
            create("/v3/glossaries", self.create_v3, GlossaryV3, NewGlossaryV3),
            get("/v3/glossaries", self.list_v3, dict[str, list[GlossaryV3]]),
            get(v3, self.describe_v3, GlossaryV3),
            get(f"{v3}/entries", self.entries_v3, dict[str, list[Dictionary]], Pair),
            keyed("PATCH", v3, self.edit, GlossaryV3, GlossaryChange),
            keyed("PUT", f"{v3}/dictionaries", self.replace, DictionaryInfo, Dictionary),
            delete(f"{v3}/dictionaries", self.remove_dictionary, None, Pair),
            delete(v3, self.remove),
        ]

    def pairs(self, _: Call) -> dict[str, list[Pair]]:
        """List the directions that a glossary may have. A long list is abridged."""
        targets_of = self._directions.targets_of
        if self._directions.count > limits.LISTED_DIRECTIONS:
            targets_of = {code: own for code, (own, _) in self._directions.abridged().items()}
        pairs = (Pair(source, t).direction for source, own in targets_of.items() for t in own)
        distinct = [Pair(*pair) for pair in dict.fromkeys(pairs) if pair.source != pair.target]
        return {"supported_languages": distinct}

    def create_v2(self, call: Call, asked: NewGlossaryV2) -> GlossaryV2:
        """Create a glossary for one direction."""
        return _as_v2(self._store.add_glossary(call.owner, asked.name, self._read([asked])))

    def create_v3(self, call: Call, asked: NewGlossaryV3) -> GlossaryV3:
        """Create a glossary with a dictionary for each direction."""
        dictionaries = self._read(asked.dictionaries)
        return _as_v3(self._store.add_glossary(call.owner, asked.name, dictionaries))

    def list_v2(self, call: Call) -> dict[str, list[GlossaryV2]]:
        """List this key's glossaries that have one direction."""
        glossaries = self._store.glossaries(call.owner)
        return {"glossaries": [_as_v2(each) for each in glossaries if len(each.counts) == 1]}

    def list_v3(self, call: Call) -> dict[str, list[GlossaryV3]]:
        """List this key's glossaries."""
        return {"glossaries": list(map(_as_v3, self._store.glossaries(call.owner)))}

    def describe_v2(self, call: Call) -> GlossaryV2:
        """Describe a glossary that has one direction."""
        return _as_v2(self._store.glossary(*_owner_and_id(call)))

    def describe_v3(self, call: Call) -> GlossaryV3:
        """Describe a glossary."""
        return _as_v3(self._store.glossary(*_owner_and_id(call)))

    def entries_v2(self, call: Call) -> Response:
        """Give a glossary's terms, with a tab before each one's translation."""
        entries = self._as_tsv(call, self.describe_v2(call).direction)
        return Response(entries, media_type="text/tab-separated-values")

    def entries_v3(self, call: Call, asked: Pair) -> dict[str, list[Dictionary]]:
        """Give the terms of one direction."""
        return {"dictionaries": [Dictionary(*asked.direction, self._as_tsv(call, asked.direction))]}

    def edit(self, call: Call, asked: GlossaryChange) -> GlossaryV3:
        """Rename a glossary, or add terms to it."""
        added = self._read(asked.dictionaries)
        return _as_v3(
            self._store.edit_glossary(*_owner_and_id(call), asked.name, added, merge=True)
        )

    def replace(self, call: Call, asked: Dictionary) -> DictionaryInfo:
        """Replace the terms of one direction."""
        glossary = self._store.edit_glossary(
            *_owner_and_id(call), "", self._read([asked]), merge=False
        )
        return DictionaryInfo(*asked.direction, glossary.counts[asked.direction])

    def remove(self, call: Call) -> None:
        """Delete a glossary."""
        self._store.remove_glossary(*_owner_and_id(call))

    def remove_dictionary(self, call: Call, asked: Pair) -> None:
        """Delete the terms of one direction."""
        self._store.remove_dictionary(*_owner_and_id(call), asked.direction)

    def _as_tsv(self, call: Call, direction: Languages) -> str:
        terms = json.loads(self._store.terms(*_owner_and_id(call), direction))
        return "\n".join(f"{source}\t{target}" for source, target in terms.items())

    def _read(self, dictionaries: list[Dictionary]) -> Dictionaries:
        read: dict[Languages, dict[str, str]] = {}
        for dictionary in dictionaries:
            if not self._directions.has(dictionary.direction):
                raise NmtError(f"Unsupported glossary language pair: {dictionary.direction}.")
            if dictionary.direction in read:
                raise NmtError(f"There are two dictionaries for {dictionary.direction}.")
            read[dictionary.direction] = _terms(dictionary)
        return read


def without_region(code: str) -> str:
    return code.partition("-")[0].lower()


def _owner_and_id(call: Call) -> tuple[str, str]:
    return call.owner, call.request.path_params["glossary_id"]


def _as_v2(glossary: StoredGlossary) -> GlossaryV2:
    if len(glossary.counts) != 1:
        raise NmtError("This glossary does not have exactly one direction. Use /v3/glossaries.")
    ((direction, count),) = glossary.counts.items()
    return GlossaryV2(*direction, count, glossary.id, glossary.name, glossary.created)


def _as_v3(glossary: StoredGlossary) -> GlossaryV3:
    infos = [DictionaryInfo(*direction, count) for direction, count in glossary.counts.items()]
    return GlossaryV3(glossary.id, glossary.name, glossary.created, infos)


def _terms(dictionary: Dictionary) -> dict[str, str]:
    terms: dict[str, str] = {}
    for line, cells in _rows(dictionary):
        if len(cells) != 2 or not all(cells):
            raise _invalid(f"line {line} must have a term and its translation")
        if any(len(cell) > MAX_TERM or _CONTROL.search(cell) for cell in cells):
            raise _invalid(f"line {line} has a control character, or a side over {MAX_TERM} long")
        source, target = cells
        if source in terms:
            raise _invalid(f"line {line} repeats a term")
        terms[source] = target
    if not terms:
        raise _invalid("there are none")
    return terms


def _rows(dictionary: Dictionary) -> Iterator[tuple[int, list[str]]]:
    """Yield each row with its line's number. In CSV, two more cells may name its direction."""
    lines = io.StringIO(dictionary.entries.removeprefix("\ufeff"), newline="")
    is_csv = dictionary.entries_format == "csv"
    rows = csv.reader(lines) if is_csv else csv.reader(lines, "excel-tab", quoting=csv.QUOTE_NONE)
    try:
        for row in rows:
            cells = [cell.strip() for cell in row]
            if is_csv and len(cells) == 4:
                if any(cells[2:]) and Pair(*cells[2:]).direction != dictionary.direction:
                    continue
                cells = cells[:2]
            if any(cells):
                yield rows.line_num, cells
    except csv.Error as error:
        raise _invalid(f"line {rows.line_num}: {error}") from None


def _invalid(cause: str) -> NmtError:
    return NmtError(f"Invalid glossary entries provided: {cause}.")
