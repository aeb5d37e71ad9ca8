"""Reads Parquet files as Hugging Face ships them. A row's number stands for its line."""

from collections.abc import Iterator
from pathlib import Path

from nmt_cli.corpus.formats import LabelledTexts, library_errors
from nmt_cli.corpus.formats.jsonl import texts_in
from nmt_cli.errors import NmtError
from nmt_cli.text.lines import name_of, open_seekable

_BATCH_ROWS = 2000


def read_rows(path: Path, content: Iterator[bytes]) -> Iterator[LabelledTexts]:
    try:
        import pyarrow
        from pyarrow import parquet, types
    except ImportError as error:
        raise NmtError(
            f"{name_of(path)} is Parquet, which needs an extra: pip install 'nmt-cli[parquet]'"
        ) from error

    def holds_text(field: pyarrow.Field) -> bool:
        kind = field.type.value_type if types.is_dictionary(field.type) else field.type
        return field.name == "translation" or "string" in str(kind).partition("<")[0]

    with open_seekable(path, content) as file, library_errors(path, "Parquet", "Fetch it again."):
        table = parquet.ParquetFile(file)
        # Other columns may hold audio or images.
        columns = [field.name for field in table.schema_arrow if holds_text(field)]
        batches = table.iter_batches(_BATCH_ROWS, columns=columns, use_threads=False)
        rows = (row for batch in batches for row in batch.to_pylist())
        for number, row in enumerate(rows, 1):
            yield LabelledTexts(number, texts_in(row))
