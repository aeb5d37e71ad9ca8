import gzip
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import NMT, nmt, refused

from nmt_cli.corpus import prepare
from nmt_cli.corpus.folder import SIDES, DataFolder
from nmt_cli.corpus.locate import Languages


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
    options = ["--valid", "held", "--test", "held.en,held.de", "--max-length", 40]
    result = nmt("preprocess", "train.en", "train.de", "--subword", subword, *options)
    assert "2 empty, 1 too long" in result.stderr
    assert result.stdout == ""
    assert training_pairs() == PAIRS
    for split in ("valid", "test"):
        sources, targets = DataFolder(Path("nmt-data")).text(split)
        assert sources == [PAIRS[0][0], "", "empty", ("long " * 41).strip()]
        assert targets == [PAIRS[0][1], "leer", "", "kurz"]


def test_a_held_out_set_shares_no_source_with_training():
    write("train", PAIRS * 3 + [(source, "Anders.") for source, _ in PAIRS])
    nmt("preprocess", "train.en", "train.de")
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
        assert training_pairs() == PAIRS


def test_what_a_killed_preprocess_left_is_removed():
    write("train", PAIRS)
    os.mkfifo("stalled.en")
    process = subprocess.Popen([*NMT, "preprocess", "stalled.en", "train.de"])
    with Path("stalled.en").open("w"):  # Returns once the process is reading.
        process.kill()
        process.wait()
    assert not Path("nmt-data").exists()
    assert list(Path().glob(".nmt-data*"))
    nmt("preprocess", "train.en", "train.de")
    assert not list(Path().glob(".nmt-data*"))


def test_regional_codes():
    assert Languages.parse("en,pt-BR") == ("en", "pt-BR")
    assert Languages.parse("zh_TW-en") == ("zh_TW", "en")


def test_the_result_does_not_depend_on_the_number_of_workers(corpus, monkeypatch):
    monkeypatch.setattr(prepare, "_BLOCK_BYTES", 10_000)
    for threads in (1, 2):
        nmt(
            "preprocess",
            corpus / "train",
            "--langs",
            "en-de",
            "--threads",
            threads,
            "--data",
            threads,
        )
    assert contents("1") == contents("2")


def test_a_large_corpus_learns_from_a_seeded_sample(monkeypatch):
    monkeypatch.setattr(prepare, "SAMPLE_BYTES", 1500)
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
    nmt("preprocess", "train.en", "train.de", "--valid", "short", "--force")
    assert training_pairs() == PAIRS


def test_force_never_removes_a_users_files():
    write("train", PAIRS)
    assert "train.de" in refused("preprocess", "train.en", "train.de", "--data", ".", "--force")
    assert sorted(contents(".")) == ["train.de", "train.en"]


def test_a_source_without_its_translation_is_no_test_set():
    write("train", [(f"Number {n}", f"Nummer {n}") for n in range(40)])
    Path("test.en").write_text("Number 41\n")
    assert "0 test" in nmt("preprocess", "--langs", "en-de").stderr
