"""Runs of `translate_document` on files in the scratch folder, and a reviewer's spreadsheet."""

import csv
from pathlib import Path

from nmt_cli.documents.job import translate_document
from tests.documents.helpers import Fake, shout


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text.encode())


def read(name):
    return Path(name).read_bytes().decode()


def edit(name, old, new):
    assert old in read(name)
    write(name, read(name).replace(old, new, 1))


def run(source="en", output="de", table=shout, flags=None, model="fake", **keywords):
    """Return the report, with the lines that the model was asked for as `asked`."""
    translator = Fake(table, flags=flags)
    translator.identity = model
    report = translate_document(translator, source, output, **{"review": "review.csv"} | keywords)
    report.asked = translator.asked
    return report


def rows(name="review.csv"):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def save_rows(table, name="review.csv", **dialect):
    with Path(name).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(table[0]), **dialect)
        writer.writeheader()
        writer.writerows(table)


def correct(corrections, **dialect):
    """Give the rows with these sources other translations."""
    table = rows()
    assert corrections.keys() <= {row["source"] for row in table}
    for row in table:
        row["translation"] = corrections.get(row["source"], row["translation"])
    save_rows(table, **dialect)


def snapshot(folder="."):
    """Return what changes whenever a file or folder is written."""
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in Path(folder).rglob("*")}
