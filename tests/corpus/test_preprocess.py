import gzip
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from nmt_cli.cli.main import nmt as commands
from nmt_cli.corpus import cleaning, counting, prepare, staging
from nmt_cli.store.data_folder import SIDES, DataFolder
from nmt_cli.text.languages import Languages
from tests.corpus.test_shift import sides
from tests.corpus.writers import (
    hub_parquet,
    jsonl,
    opus,
    po,
    saved,
    sheet,
    tmx,
    tsv,
    wmt_xml,
    workbook,
    xliff1,
)
from tests.helpers import NMT, ROOT, nmt, refused


def write(prefix, pairs, codes=("en", "de")):
    for code, lines in zip(codes, zip(*pairs, strict=True), strict=True):
        Path(f"{prefix}.{code}").write_text("\n".join(lines) + "\n", encoding="utf-8")


def training_pairs(path="nmt-data"):
    data = DataFolder(Path(path))
    subwords, rows = data.subwords(), np.arange(data.info.pairs["train"])
    taken = (data.sentences(side).take(rows) for side in SIDES)
    sides = (map(subwords.decode, np.split(ids, lengths.cumsum()[:-1])) for ids, lengths in taken)
    return list(zip(*sides, strict=True))


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


PAIRS = [(f"Sentence {n}, here.", f"Satz {n}, hier.") for n in range(100)]


@pytest.mark.parametrize("subword", ["bpe", "wordpiece"])
def test_training_pairs_are_dropped_and_counted_but_no_others(subword):
    bad = [("", "leer"), ("empty", " \t"), ("long " * 41, "kurz")]
    write("train", PAIRS + bad)
    write("held", PAIRS[:1] + bad)
    options = ["--valid", "held", "--test", "held.en,held.de", "--max-length", 40, "--keep-overlap"]
    result = nmt("preprocess", "train.en", "train.de", "--subword", subword, *options)
    assert "2 empty, 1 too long" in result.stderr
    assert result.stdout == ""
    assert training_pairs() == PAIRS
    for split in ("valid", "test"):
        sources, targets = DataFolder(Path("nmt-data")).text(split)
        assert sources == [PAIRS[0][0], "", "empty", ("long " * 41).strip()]
        assert targets == [PAIRS[0][1], "leer", "", "kurz"]


def test_subwords_are_not_learned_from_a_word_that_cannot_fit():
    """That took seconds, and filled the vocabulary with the word's pieces."""
    write("train", [*PAIRS, ("qx" * 10_000, "xq" * 10_000)])
    assert "1 too long" in nmt("preprocess", "train.en", "train.de").stderr
    assert "qx" not in Path("nmt-data/bpe.vocab").read_text(encoding="utf-8")


def test_a_held_out_set_shares_no_source_with_training():
    write("train", PAIRS * 3 + [(source, "Anders.") for source, _ in PAIRS])
    nmt("preprocess", "train.en", "train.de", "--keep-duplicates")
    held_out, _ = DataFolder(Path("nmt-data")).text("valid")
    kept = [source for source, _ in training_pairs()]
    assert len(set(held_out)) == 5
    assert len(kept) == 95 * 4
    assert not set(held_out) & set(kept)


def test_every_way_to_name_a_corpus_gives_the_same_folder():
    write("train", PAIRS)
    write("dev", PAIRS[:5])
    write("first", PAIRS[:30])
    write("second", PAIRS[30:])
    for code in ("en", "de"):
        Path(f"packed.{code}.gz").write_bytes(gzip.compress(Path(f"train.{code}").read_bytes()))
    nmt("preprocess", "--langs", "en-de")
    for number, arguments in enumerate(
        [
            ["train.en", "train.de"],
            ["train.en,train.de"],
            ["packed.en.gz", "packed.de.gz"],
            ["packed", "--langs", "en-de"],
            ["first.en", "first.de", "second"],
        ]
    ):
        nmt("preprocess", *arguments, "--valid", "dev", "--data", number)
        assert contents(str(number)) == contents("nmt-data")
    piped = (
        "preprocess <(zcat <packed.en.gz) <(cat train.de) --langs en-de --valid dev --data piped"
    )
    subprocess.run(["bash", "-c", f"{shlex.join(NMT)} {piped}"], check=True)
    assert contents("piped") == contents("nmt-data")


def test_src_and_tgt_fix_the_direction():
    write("train", PAIRS, ("src", "tgt"))
    write("valid", PAIRS[:3], ("src", "tgt"))
    for options in ([], ["--langs", "en-de", "--force"]):
        nmt("preprocess", *options)
        assert training_pairs() == PAIRS[3:]


def test_what_a_killed_preprocess_left_is_removed():
    write("train", PAIRS)
    os.mkfifo("stalled.en")
    process = subprocess.Popen([*NMT, "preprocess", "stalled.en", "train.de"])
    while process.poll() is None and not list(Path().glob(".nmt-data*/*")):
        time.sleep(0.02)
    process.kill()
    process.wait()
    assert not Path("nmt-data").exists()
    assert list(Path().glob(".nmt-data*"))
    nmt("preprocess", "train.en", "train.de")
    assert not list(Path().glob(".nmt-data*"))


def test_regional_codes():
    assert Languages.parse("en,pt-BR") == ("en", "pt-BR")
    assert Languages.parse("zh_TW-en") == ("zh_TW", "en")


def test_the_result_does_not_depend_on_the_number_of_workers(monkeypatch):
    monkeypatch.setattr(prepare, "_BLOCK_BYTES", 200)
    write("train", PAIRS)
    for threads in (1, 2):
        nmt("preprocess", "train.en", "train.de", "--threads", threads, "--data", threads)
    assert contents("1") == contents("2")


def test_a_large_corpus_learns_from_a_seeded_sample(monkeypatch):
    monkeypatch.setattr(counting, "SAMPLE_BYTES", 1500)
    write("train", PAIRS)
    for folder, seed in (("a", 1), ("b", 1), ("c", 2)):
        nmt(
            "preprocess",
            "train.en",
            "train.de",
            "--valid",
            "train",
            "--seed",
            seed,
            "--data",
            folder,
        )
        assert training_pairs(folder) == PAIRS
    assert contents("a") == contents("b") != contents("c")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "--langs en-de"),
        (["train.en"], "only one file"),
        (["train.en", "nowhere.de"], "nowhere.de"),
        (["train.en", "train.de", "--valid", "val"], "val.en and val.de"),
        (["train.en", "train.de", "--langs", "de-en"], "wrong way round"),
        (["train.en", "train.de", "--langs", "english"], "two codes"),
        (["train.en", "short.de"], "100 lines, but short.de has 99"),
        (["blank.en", "blank.de"], "no pair with text"),
        (["train.en", "train.de", "--valid", "train", "--max-length", 1], "--max-length"),
        (["train.en", "train.de", "--columns", "1"], "two columns"),
        (["train.en", "train.de", "--max-ratio", "0.5"], "above 1"),
        (["train.en", "train.de", "--encoding", "rot13"], "not a text encoding"),
    ],
)
def test_a_mistake_gives_one_message_and_writes_nothing(arguments, message):
    write("train", PAIRS)
    write("short", PAIRS[1:])
    write("blank", [("", "")])
    before = contents(".")
    assert message in refused("preprocess", *arguments)
    assert contents(".") == before


def test_an_existing_folder_is_replaced_only_by_force_and_only_whole(data):
    shutil.copytree(data, "nmt-data")
    write("train", PAIRS)
    write("short", PAIRS[1:])
    assert "--force" in refused("preprocess", "train.en", "train.de")
    assert "99" in refused("preprocess", "train.en", "short.de", "--force")
    assert contents("nmt-data") == contents(data)
    nmt("preprocess", "train.en", "train.de", "--valid", "short", "--force", "--keep-overlap")
    assert training_pairs() == PAIRS


def test_force_never_removes_a_users_files():
    write("train", PAIRS)
    assert "train.de" in refused("preprocess", "train.en", "train.de", "--data", ".", "--force")
    assert sorted(contents(".")) == ["train.de", "train.en"]


def test_a_source_without_its_translation_is_no_test_set():
    write("train", [(f"Number {n}", f"Nummer {n}") for n in range(40)])
    Path("test.en").write_text("Number 41\n")
    assert "0 test" in nmt("preprocess", "--langs", "en-de").stderr


def dropped():
    lines = Path("nmt-data/dropped.jsonl").read_text(encoding="utf-8").split("\n")[:-1]
    return [tuple(json.loads(line).values()) for line in lines]


def test_every_format_gives_the_same_folder():
    pairs = [*PAIRS[:40], PAIRS[9], ("Alone", "")]
    write("train", pairs)
    write("held", PAIRS[:2], ("eng", "deu"))
    nmt("preprocess", "train.en", "train.de", "--valid", "held", "--test", "held")
    saved("a.tsv", tsv([("EN", "DE"), *pairs]))
    saved("b.tmx", tmx(pairs, ("en-US", "de-DE")))
    saved("first.csv", sheet([("German", "English"), *(pair[::-1] for pair in pairs[:9])], ";"))
    saved("rest.jsonl", jsonl(pairs[9:]))
    saved("one.tmx", tmx(PAIRS[:1]))
    saved("two.tsv", tsv(PAIRS[1:2]))
    held = ["--valid", "one.tmx,two.tsv", "--test", "one.tmx", "--test", "two.tsv"]
    writers = {"xlf": xliff1, "po": po, "xml": wmt_xml, "zip": opus, "parquet": hub_parquet}
    parts = [
        saved(f"c.{end}", form(pairs[n * 7 : n * 7 + 7]))
        for n, (end, form) in enumerate(writers.items())
    ]
    parts += [saved("c.xlsx", workbook(A=pairs[35:])), "--langs", "en-de"]
    for corpus in (["a.tsv"], ["b.tmx"], ["first.csv", "rest.jsonl", "--langs", "en-de"], parts):
        nmt("preprocess", *corpus, *held, "--data", "other", "--force")
        assert contents("other") == contents("nmt-data")


def test_the_report_says_what_a_reader_left_out():
    saved("de.po", po([*PAIRS, ("Alone", "")]))
    assert "untranslated messages left out: 1" in nmt("preprocess", "de.po").stderr


def test_tables_are_found_in_the_current_folder():
    saved("train.tsv", tsv([("en", "de"), *PAIRS[3:]]))
    saved("dev.jsonl", jsonl(PAIRS[:2]))
    saved("test.tmx", tmx(PAIRS[2:3]))
    assert "97 training, 2 validation, 1 test" in nmt("preprocess").stderr


def test_the_report_names_every_dropped_pair(monkeypatch):
    monkeypatch.setattr(staging, "_CHUNK", 16)
    monkeypatch.setattr(cleaning, "_HASHES_AT_ONCE", 30)
    bad = {
        "empty": ("=1+1 [/red] \x1b[2J\x9b", ""),
        "too_long": ("xq" * 40, "qx" * 40),
        "ratio": ("Yes.", "Donaudampfschifffahrt " * 4 + "hier."),
        "duplicate": PAIRS[7],
        "overlap": ("Held.", "Anders."),
    }
    write("train", PAIRS)
    saved("more.tsv", tsv([("en", "de"), *bad.values()]))
    write("held", [("Held.", "Gehalten.")])
    command = ["preprocess", "train.en", "train.de", "more.tsv", "--test", "held"]
    command += ["--valid", "held", "--vocab-size", 300, "--force"]
    report = nmt(*command, "--max-length", 30).stderr
    assert training_pairs() == PAIRS
    assert dropped() == [(why, n, *pair) for n, (why, pair) in enumerate(bad.items(), 101)]
    assert "1 empty, 1 too long, 1 length ratio, 1 duplicate, 1 also in validation" in report
    assert re.findall(r"more.tsv, line (\d)", report) == list("23456")
    assert "=1+1 [/red]" in report
    assert not re.search("[\x1b\x9b]", report + Path("nmt-data/dropped.jsonl").read_text("utf-8"))
    nmt(*command, "--max-ratio", 0, "--keep-duplicates", "--keep-overlap")
    assert training_pairs() == PAIRS + list(bad.values())[1:]
    assert "1 empty" in nmt("info").stdout


def test_the_histogram_counts_the_stored_lengths():
    write("train", [("a " * n, "b " * (n + 3)) for n in range(1, 41)])
    report = nmt("preprocess", "train.en", "train.de").stderr
    data = DataFolder(Path("nmt-data"))
    found = re.findall(r"(?m)^ +(\d+)-?(\d*) +(\d+)[ █]+(\d+)", report)
    rows = [[int(number or row[0]) for number in row] for row in found]
    for column, side in enumerate(SIDES, 2):
        lengths = data.sentences(side).lengths - 1
        assert sum(row[column] for row in rows) == len(lengths)
        assert all(row[column] == sum(row[0] <= n <= row[1] for n in lengths) for row in rows)


@pytest.mark.parametrize("word", ["天", "ကကကကကကကက"])
def test_a_script_that_is_always_shorter_or_longer_is_no_bad_ratio(word):
    pairs = [(("weather " * n).strip(), word * n) for n in range(1, 25)]
    write("train", [*pairs, ("weather", word * 60)], ("en", "xx"))
    nmt("preprocess", "train.en", "train.xx", "--max-length", 2000, "--vocab-size", 300)
    assert [row[:2] for row in dropped() if row[0] != "held_out"] == [("ratio", 25)]


def test_a_corpus_may_be_its_own_validation_set():
    write("train", PAIRS)
    assert "by heart" in nmt("preprocess", "train.en", "train.de", "--valid", "train").stderr
    assert training_pairs() == PAIRS


def test_a_shift_is_placed_even_when_the_line_counts_differ():
    sources, targets = sides(300)
    saved("a.en", "\n".join(sources))
    saved("a.de", "\n".join(targets[:150] + targets[151:]))
    result = CliRunner().invoke(commands, ["preprocess", "a.en", "a.de"])
    assert "a.de has 299 lines" in result.stderr
    line = re.search(r"a.en and a.de look shifted from about line (\d+)", result.stderr)[1]
    assert int(line) == pytest.approx(151, abs=5)


def test_the_fine_tuning_example_splits_a_memory():
    pairs = [(f"Line {n}", f"Ligne {n}") for n in range(200)]
    saved("memory.tmx", tmx(pairs + pairs[:5], ("en-US", "FR")))
    script = ROOT / "examples/fine-tune/split.py"
    subprocess.run([sys.executable, script, "memory.tmx", "en", "fr"], check=True)
    assert Path("valid.en").read_text().splitlines() == [pair[0] for pair in pairs[80:100]]
    assert Path("test.fr").read_text().splitlines() == [pair[1] for pair in pairs[180:]]
    assert len(Path("train.fr").read_text().splitlines()) == 160
