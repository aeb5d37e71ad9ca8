import gzip
import json
from pathlib import Path
from random import Random

import pytest
from translate.storage.tmx import tmxfile

from nmt_cli.corpus.locate import locate
from nmt_cli.corpus.reading.base import ReadOptions
from nmt_cli.corpus.reading.bilingual import read_pairs
from nmt_cli.corpus.writing import Row, lines_of
from nmt_cli.mining import cleaning
from nmt_cli.text.languages import Languages
from nmt_cli.text.normalization import normalize
from tests.helpers import nmt, refused

FRENCH = "Aujourd'hui, les enfants du village {} regardent toujours la rivière depuis leur fenêtre."


def save(pairs, name="crawl"):
    for code, side in zip(("en", "de"), zip(*pairs, strict=True), strict=True):
        Path(f"{name}.{code}").write_text("".join(f"{line}\n" for line in side), "utf-8")
    return f"{name}.en", f"{name}.de"


def verdicts(*arguments):
    return list(map(json.loads, nmt("clean", *arguments, "--format", "jsonl").stdout.splitlines()))


def spoil(pairs):
    """Return the pairs with one in five spoiled, and the reason that each should be given."""
    dirty, reasons = [], []
    for index, (source, target) in enumerate(pairs):
        spoiled = [
            ("adequacy", source, pairs[index - 7][1]),
            ("copy", source, source.upper()),
            ("length", source, " ".join(target.split()[:2])),
            ("language", source, FRENCH.format(source.split()[1])),
            ("numbers", f"In 1984: {source}", f"{index + 2000}: {target}"),
            ("empty", source, ""),
        ]
        reason, *pair = spoiled[index % 30] if index % 30 < len(spoiled) else (None, source, target)
        dirty.append(tuple(pair))
        reasons.append(reason)
    return dirty, reasons


@pytest.mark.parametrize("langs", [(), ("--langs", "src-tgt")])
def test_each_kind_of_fault_is_dropped_with_its_reason(pairs, langs):
    dirty, reasons = spoil(pairs[:900])
    found = verdicts(*save(dirty), *langs, "-o", "out/clean.tsv")
    assert [(each["line"], each["source"], each["target"]) for each in found] == [
        (line, *pair) for line, pair in enumerate(dirty, 1)
    ]
    for kind in set(reasons):
        own = [each for each, reason in zip(found, reasons, strict=True) if reason == kind]
        right = [
            kind in each["reasons"] and not each["keep"] if kind else each["keep"] for each in own
        ]
        assert sum(right) >= (0.8 if kind else 0.98) * len(own), kind
    assert all(0 <= each["score"] <= 1 and each["keep"] == (each["score"] >= 0.5) for each in found)
    kept = [f"{each['source']}\t{each['target']}" for each in found if each["keep"]]
    assert Path("out/clean.tsv").read_text("utf-8").splitlines() == kept
    dropped = map(json.loads, Path("out/clean.dropped.jsonl").read_text("utf-8").splitlines())
    assert list(dropped) == [each for each in found if not each["keep"]]
    assert len(list(Path("out").iterdir())) == 2


def test_shards_and_workers_give_the_scores_of_one_run(pairs, monkeypatch):
    files = save(spoil(pairs[:150])[0])
    whole = verdicts(*files)
    assert verdicts(*files, "--shard", "2/3") == whole[1::3]
    monkeypatch.setattr(cleaning, "_BYTES_A_WORKER", 1000)
    monkeypatch.setattr(cleaning, "_BLOCK_BYTES", 2000)
    shared = verdicts(*files, "--threads", 2)
    assert [each["score"] for each in shared] == pytest.approx([each["score"] for each in whole])


def test_the_sample_comes_from_the_whole_corpus_and_has_no_repeats(tmp_path):
    pairs = [(n, f"s{n % 2000}", "t") for n in range(4000)]
    settings = cleaning.Cleaning(Languages("en", "de"), sample=100, shard=(2, 4))
    with (tmp_path / "pairs").open("wb") as file:
        sample, size = cleaning._read(pairs, settings, file, cleaning.Reporter())
    assert (len(set(sample)), size) == (100, 1000)
    assert 30 < sum(int(source[1:]) < 1000 for source, _ in sample) < 70


def test_the_threshold_moves_and_the_summary_shows_both_of_its_sides(pairs):
    files = save([*pairs[:100], ("[/red] \x1b[2J same", "[/red] \x1b[2J same")])
    assert all(each["keep"] for each in verdicts(*files, "--min-score", 0))
    assert all(each["reasons"] and not each["keep"] for each in verdicts(*files, "--min-score", 1))
    result = nmt("clean", *files, "-o", "clean.tsv.gz")
    assert gzip.decompress(Path("clean.tsv.gz").read_bytes()).count(b"\n") == 100
    assert gzip.decompress(Path("clean.dropped.jsonl.gz").read_bytes()).count(b"\n") == 1
    for shown in "100 pairs (99.0%)", "1 copy", "Line 101: 0.00, copy", "[/red] \\x1b[2J", "█":
        assert shown in result.stderr


@pytest.mark.parametrize(
    "few",
    [
        [("Yes.", "Ja.")],
        [("", "")] * 3 + [("a", "a")],
        [("One", "Eins"), ("word " * 3000, "9" * 9000)],
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_corpus_too_small_to_learn_from_is_judged(few, model):
    for options in (), ("-m", model):
        found = verdicts(*save(few), *options)
        assert [0 <= each["score"] <= 1 for each in found] == [True] * len(few)
        assert found[0]["keep"] == all(few[0])


def test_lengths_count_even_if_every_pair_is_too_long_to_learn_from():
    found = verdicts(*save([("word " * 2000, "x"), ("word " * 2000, "Wort " * 2000)]))
    assert [each["reasons"] for each in found] == [["length"], []]


@pytest.mark.parametrize("backwards", [False, True])
def test_a_model_finds_what_a_few_pairs_cannot_teach(pairs, model, backwards):
    few = pairs[:24]
    few[5] = (
        few[5][0],
        min((t for _, t in pairs[100:200]), key=lambda t: abs(len(t) - len(few[5][1]))),
    )
    files = save(few)[:: -1 if backwards else 1]
    assert verdicts(*files)[5]["keep"]
    found = verdicts(*files, "-m", model)
    assert min(found, key=lambda each: each["score"]) == found[5]
    assert found[5]["reasons"] == ["adequacy"]


def test_mistakes_are_refused_and_lose_nothing(pairs, model):
    source, target = save(pairs[:5])
    Path("pairs.tsv").write_text("A dog.\tEin Hund.\n")
    assert "is the input" in refused("clean", "pairs.tsv", "-o", "pairs.tsv")
    assert ".tsv, .jsonl or .tmx" in refused("clean", source, target, "-o", "clean.docx")
    assert "--langs en-de" in refused("clean", "pairs.tsv", "-o", "clean.tmx")
    assert "one corpus" in refused("clean", "pairs.tsv", "pairs.tsv")
    assert "en-de only" in refused("clean", "pairs.tsv", "--langs", "en-fr", "-m", model)
    Path(target).write_text("Eins.\n")
    assert "has 5 lines" in refused("clean", source, target, "-o", "pairs.tsv")
    assert Path("pairs.tsv").read_text() == "A dog.\tEin Hund.\n"
    assert len(list(Path().iterdir())) == 3


def test_a_side_in_another_language_than_it_is_named_gets_a_warning(pairs):
    Path("pairs.tsv").write_text("".join(f"{s}\t{t}\n" for s, t in pairs[:30]), "utf-8")
    assert "Little of the fr side" in nmt("clean", "pairs.tsv", "--langs", "en-fr").stderr


def test_preprocess_names_the_command_for_a_dirty_corpus(pairs):
    def said(corpus):
        return nmt("preprocess", *save(corpus), "--vocab-size", 400, "--force").stderr

    assert "dirty" not in said(pairs[:300])
    assert "nmt clean crawl.en crawl.de -o clean.tsv" in said(spoil(pairs[:300])[0])
    assert "20 targets are copies" in said([(source, source) for source, _ in pairs[:20]])


@pytest.mark.parametrize("suffix", [".tsv", ".jsonl", ".tmx"])
def test_written_pairs_read_back_the_same(suffix):
    random, parts = (
        Random(0),
        ['"', '""', "'", " ", "<b>", "&amp;", "=1", ",", ";", "é", "word", "\\"],
    )

    def text():
        return normalize("".join(random.choices(parts, k=6)) + " two more words")

    pairs, languages = [(text(), text()) for _ in range(300)], Languages("en", "de")
    rows = [Row(*pair, score=0.5) for pair in pairs]
    Path(f"c{suffix}").write_text("".join(lines_of(rows, languages, suffix)), "utf-8")
    corpus = locate([f"c{suffix}"], (), (), ReadOptions(languages)).train[0].corpus
    assert [pair[1:] for pair in read_pairs(corpus)] == pairs
    if suffix == ".tmx":
        assert [(unit.source, unit.target) for unit in tmxfile.parsefile("c.tmx").units] == pairs
