"""How corpora get their directions, with --multilingual or not, and what --synthetic keeps out."""

import os
import re
import threading
from pathlib import Path

import pytest

from nmt_cli.corpus.locate import locate
from nmt_cli.corpus.reading.base import ReadOptions
from nmt_cli.corpus.reading.bilingual import read_pairs
from nmt_cli.store.data_folder import DataFolder
from nmt_cli.text.languages import Languages
from tests.corpus.test_preprocess import training_pairs, write
from tests.corpus.writers import PAIRS, SWAPPED, jsonl, saved, tmx, tsv, xliff1
from tests.helpers import nmt, refused

NUMBERS = [(f"Word {n}.", f"Wort {n}.") for n in range(40)]


def located(*names, langs=None):
    options = ReadOptions(langs and Languages.parse(langs))
    return locate(names, [], [], options, multilingual=True)


def direction_and_pairs(*names, langs=None):
    ((corpus, languages, _),) = located(*names, langs=langs).train
    return str(languages), [pair[1:] for pair in read_pairs(corpus)]


@pytest.mark.parametrize(
    ("name", "content", "langs", "expected"),
    [
        ("train.es-bzd.tsv", tsv(PAIRS), "en-de", "es-bzd"),
        ("train.de-en.tsv", tsv(PAIRS), "en-de", "de-en"),
        ("train.bzd-shp.tsv", tsv(PAIRS), None, "bzd-shp"),
        ("train.spa-bzd.tsv", tsv(PAIRS), None, "es-bzd"),
        ("pairs.tsv", tsv(PAIRS), "en-de", "en-de"),
        ("pairs.tsv", tsv([("English", "French"), *PAIRS]), "en-de", "en-fr"),
        ("pairs.tsv", tsv([("de", "en"), *SWAPPED]), "en-de", "en-de"),
        ("pairs.en-de.tsv", tsv([("de", "en"), *SWAPPED]), None, "en-de"),
        ("pairs.es-bzd.jsonl", jsonl(PAIRS, ("es", "bzd")), None, "es-bzd"),
        ("memory.tmx", tmx(PAIRS, ("en-US", "fr-FR")), "en-de", "en-fr"),
        ("app.xlf", xliff1(PAIRS), None, "en-de"),
    ],
)
def test_a_file_has_the_direction_of_its_name_its_content_or_langs(name, content, langs, expected):
    saved(name, content)
    assert direction_and_pairs(name, langs=langs) == (expected, PAIRS)


@pytest.mark.parametrize(
    ("prefix", "codes", "langs", "expected"),
    [
        ("train.bzd-shp", ("bzd", "shp"), "en-de", "bzd-shp"),
        ("train.deu-eng", ("deu", "eng"), "en-de", "de-en"),
        ("train.en-pt_BR", ("en", "pt_BR"), None, "en-pt_BR"),
        ("train.es-bzd", ("src", "tgt"), None, "es-bzd"),
        ("train", ("en", "de"), "en-de", "en-de"),
    ],
)
def test_a_prefix_and_its_two_files_are_alike(prefix, codes, langs, expected):
    write(prefix, PAIRS, codes)
    for names in ([prefix], [f"{prefix}.{code}" for code in codes]):
        assert direction_and_pairs(*names, langs=langs) == (expected, PAIRS)


def test_a_pipe_is_read_once_and_whole():
    os.mkfifo("pipe")
    threading.Thread(target=saved, args=("pipe", jsonl(PAIRS)), daemon=True).start()
    assert direction_and_pairs("pipe", langs="en-de") == ("en-de", PAIRS)


def test_with_no_arguments_every_direction_in_the_folder_is_taken():
    write("train.es-bzd", PAIRS, ("es", "bzd"))
    write("dev.es-bzd", PAIRS, ("es", "bzd"))
    for name in ("train.es-shp.tsv", "test.es-shp.tsv", "test.es-bzd.es"):  # The last has one side.
        saved(name, tsv(PAIRS))
    found = located()
    directions = [[str(c.languages) for c in own] for own in (found.train, found.valid, found.test)]
    assert directions == [["es-bzd", "es-shp"], ["es-bzd"], ["es-shp"]]


@pytest.mark.parametrize(
    "arguments",
    [
        "a.en-de.tsv b.en-fr.tsv",
        "a.en-de.tsv b.en b.fr",
        "a.en-de.tsv --valid b.en,b.fr",
        "a.en-de.tsv --synthetic b.en-fr.tsv",
        "a.en a.de b.de b.en",
        "a.es-bzd.tsv b.es-shp.tsv",
        "a.es a.bzd b.es b.shp",
        "a.en-de.src a.en-de.tgt b.de-en.src b.de-en.tgt",
        "plain.tsv a.en-de.tsv b.de-en.tsv",
        "a.en a.de prefix",
        "a.en a.de french.tsv",
        "a.en a.de french.tmx",
        "a.en a.de french.xlf",
    ],
)
def test_corpora_in_different_directions_are_refused(arguments):
    for name in re.findall(r"\w+\.[-.\w]+", arguments):
        saved(name, tsv(NUMBERS))
    write("prefix", NUMBERS, ("en", "fr"))
    saved("french.tsv", tsv([("en", "fr"), *NUMBERS]))
    saved("french.tmx", tmx(NUMBERS, ("en", "fr")))
    saved("french.xlf", xliff1(NUMBERS, ("en", "fr")))
    assert "--multilingual" in refused("preprocess", *arguments.split())
    assert not Path("nmt-data").exists()


def test_a_reversed_or_unnamed_corpus_is_joined():
    names = [saved(name, tsv(PAIRS)).name for name in ("a.en-de.tsv", "b.deu-eng.tsv", "c.tsv")]
    found = locate(names, [], [], ReadOptions())
    pairs = [pair[1:] for each in found.train for pair in read_pairs(each.corpus)]
    assert (pairs, found.warnings) == (PAIRS + SWAPPED + PAIRS, [])


def test_a_name_that_langs_overrules_gets_a_warning():
    saved("a.en-fr.tsv", tsv(PAIRS))
    (warning,) = locate(["a.en-fr.tsv"], [], [], ReadOptions(Languages("en", "de"))).warnings
    assert "named as en-fr, but read as en-de" in warning


def test_a_direction_that_is_left_with_too_little_is_named():
    write("train.en-de", NUMBERS)
    saved("train.en-fr.tsv", tsv(PAIRS[:1]))
    assert "sources for en-fr" in refused("preprocess", "--multilingual")
    saved("dev.en-fr.tsv", tsv(PAIRS[:1]))
    assert "pair of en-fr is dropped" in refused("preprocess", "--multilingual")


@pytest.mark.parametrize("given", [True, False])
def test_a_reference_is_not_learned_from_a_synthetic_pair(given):
    write("train", NUMBERS)
    write("dev", NUMBERS[:2])
    saved("back.tsv", tsv((f"A {source}", target) for source, target in NUMBERS))
    valid = ["--valid", "dev"] * given
    nmt("preprocess", "train", "--langs", "en-de", "--synthetic", "back.tsv", *valid)
    _, references = DataFolder(Path("nmt-data")).text("valid")
    assert len(references) == 2
    expected = [target for _, target in NUMBERS if target not in references]
    assert [target for _, target in training_pairs()] == 2 * expected


def test_synthetic_pairs_that_are_turned_round_get_a_warning():
    write("train", NUMBERS)
    saved("back.de-en.tsv", tsv(SWAPPED))
    options = ReadOptions(Languages("en", "de"))
    (warning,) = locate(["train"], [], [], options, ["back.de-en.tsv"]).warnings
    assert "a model may have written its targets" in warning
    assert not locate(["train", "back.de-en.tsv"], [], [], options).warnings


def test_a_weak_models_quotation_marks_leave_the_target_whole():
    pairs = [*PAIRS, ('He said "" and', '"Hallo"'), ('"" so', '"Ja"')]
    saved("back.en-de.tsv", tsv(pairs))
    assert direction_and_pairs("back.en-de.tsv") == ("en-de", pairs)
