"""The review list as a CSV file. A person may correct its translations in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from nmt_cli.documents.review.rows import Flagged
from nmt_cli.documents.segments import CloseMatch
from nmt_cli.documents.units import digest
from nmt_cli.errors import NmtError
from nmt_cli.text import changes
from nmt_cli.text.decoding import decode, preview
from nmt_cli.text.formulas import guarded, unguarded
from nmt_cli.text.normalization import normalize
from nmt_cli.translation.flags import reason

Row = dict[str, str]  # The keys are the columns' titles.

_FIRST = "file", "place", "source", "translation", "reason"
_MATCH = "match", "memory source", "memory translation", "source changes", "translation changes"
_LAST = "previous source", "previous translation", "output", "id"
# The group is the delimiter, which a spreadsheet chooses by its locale.
_HEADER = re.compile(r'(?im)^(?=.*\btranslation\b)(?=.*\bid\b).*\bprevious source[ "]*([,;\t])')
_NOT_TAKEN = "This correction was not taken, as its segment has changed or is in another run."


class Sheet:
    """It remembers what a person has written into the last list, so that none of it is lost."""

    def __init__(self, rows: Sequence[Row] = ()) -> None:
        self._rows = rows
        self._notes = [title for title in (rows[0] if rows else ()) if _is_note(title)]
        corrected = [row for row in rows if _is_corrected(row)]
        self.corrections = {_segment_id(row): row["translation"].strip() for row in corrected}

    @classmethod
    def read(cls, path: Path, content: bytes) -> "Sheet | None":
        """Return None unless the file is a review list."""
        header = _HEADER.search(preview(content[:2000]))
        if not header:
            return None
        try:
            text = "".join(decode(iter([content]), str(path), "utf-8")).removeprefix("\ufeff")
        except NmtError as error:
            raise NmtError(f"{path} is no longer UTF-8. Save it again as CSV UTF-8.") from error
        csv.field_size_limit(max(csv.field_size_limit(), len(text)))
        table = csv.reader(io.StringIO(text[header.start() :], newline=None), delimiter=header[1])
        try:
            titles, *lines = table
        except csv.Error as error:
            raise NmtError(f"{path}, line {table.line_num}: this is not CSV ({error}).") from error
        titles += [""] * (max(map(len, lines), default=0) - len(titles))
        titles = [title.strip() or f"column {n}" for n, title in enumerate(titles, 1)]
        titles = [title if _is_note(title) else title.lower() for title in titles]
        blank = dict.fromkeys(("translation", "id", *titles), "")
        return cls(
            [blank | dict(zip(titles, map(unguarded, line), strict=False)) for line in lines]
        )

    def write(self, flagged: Sequence[Flagged], has_memory: bool) -> bytes:
        """Corrections that are still in `corrections`, and notes in further columns, stay."""
        old = {_segment_id(row): row for row in self._rows if row["id"]}
        rows = list(self._leftovers({row.id for row in flagged}))
        for row in flagged:
            if row.id not in self.corrections:  # Otherwise it is among the leftovers.
                with_notes = old.get(row.id, {})
                rows.append(with_notes | _cells(row))
        notes = [title for title in self._notes if any(row.get(title) for row in rows)]
        has_memory |= any(row.matches for row in flagged)  # Corrections are matches too.
        titles = [*_FIRST, *(_MATCH if has_memory else ()), *_LAST, *notes]
        file = io.StringIO()
        table = csv.writer(file, quoting=csv.QUOTE_ALL)
        table.writerow(map(guarded, titles))
        table.writerows([guarded(row.get(title, "")) for title in titles] for row in rows)
        return file.getvalue().encode("utf-8-sig", "replace")  # Excel needs the byte-order mark.

    def _leftovers(self, listed: set[str]) -> Iterator[Row]:
        """Yield the old rows with a person's words that no new row will have."""
        for row in self._rows:
            has_notes = any(map(row.get, self._notes))
            if _segment_id(row) in self.corrections:
                yield row | {"reason": _NOT_TAKEN}
            elif not row["id"]:
                if has_notes or row["translation"].strip():
                    yield row
            elif has_notes and _segment_id(row) not in listed:
                yield row | {"id": ""}


def is_review_list(start: str) -> bool:
    return bool(_HEADER.search(start[:2000]))


def _cells(row: Flagged) -> Row:
    cells = [str(row.file), row.place, row.source, row.translation, reason(row.flags)]
    matches = list(map(_match_cells, row.matches))
    cells += ["\n".join(match[column] for match in matches) for column in range(len(_MATCH))]
    cells += row.previous_source, row.previous_translation, str(row.output)
    # The s keeps a spreadsheet from reading the id as a number. The digest of the translation at
    # its end shows whether a person has changed that.
    cells.append(row.id and f"s{row.id}-{_checksum(row.translation)}")
    return dict(zip(_FIRST + _MATCH + _LAST, cells, strict=True))


def _match_cells(match: CloseMatch) -> list[str]:
    percent, source, target, new_source, new_target = match
    changed = changes.as_text(source, new_source), changes.as_text(target, new_target)
    return [f"{percent}%", source, target, *changed]


def _segment_id(row: Row) -> str:
    return row["id"].strip()[1:].partition("-")[0]


def _is_corrected(row: Row) -> bool:
    check, translation = row["id"].strip().partition("-")[2], row["translation"]
    return bool(check and translation.strip()) and check != _checksum(translation)


def _checksum(translation: str) -> str:
    return digest(normalize(unguarded(translation)))[:8]


def _is_note(title: str) -> bool:
    return title.lower() not in _FIRST + _MATCH + _LAST
