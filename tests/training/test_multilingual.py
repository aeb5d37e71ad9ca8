"""One model for several directions, from the files' names to its export."""

import json
import shutil
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from sacrebleu import corpus_chrf

from nmt_cli import Translator
from nmt_cli.reporting import ValidationResult
from nmt_cli.store import checkpoint
from nmt_cli.store.data_folder import SIDES, DataFolder, Section
from nmt_cli.store.metrics_log import read_validations
from nmt_cli.store.weights_info import quality
from nmt_cli.text.languages import Languages
from nmt_cli.training.update.mixture import Mixture
from tests.exchange import marian
from tests.helpers import MICRO, nmt, refused

GREEK = str.maketrans("abcdefghijklmnopqrstuvwxyz", "αβψδεφγηιξκλμνοπϙρστθωϝχυζ")


def write(folder, name, pairs):
    for code, side in zip(name.split(".")[1].split("-"), zip(*pairs, strict=True), strict=True):
        (folder / f"{name}.{code}").write_text("\n".join(side) + "\n", encoding="utf-8")
    return folder / name


@pytest.fixture(scope="module")
def files(corpus, once):
    """English into German, and a tenth as much into a language that is English in Greek letters."""

    def build(folder):
        folder.mkdir()
        sides = ((corpus / f"train.{code}").read_text().splitlines() for code in ("en", "de"))
        pairs = list(dict(zip(*sides, strict=True)).items())
        greek = [(source, source.lower().translate(GREEK)) for source, _ in pairs]
        write(folder, "train.en-de", pairs[:1000]), write(folder, "dev.en-de", pairs[-9:])
        write(folder, "train.en-bzd", greek[:100]), write(folder, "dev.en-bzd", greek[-6:])

    return once("languages", build)


def preprocess(files, *arguments):
    sets = [
        f"--{split}={files}/dev.en-{code}" for split in ("valid", "test") for code in ("de", "bzd")
    ]
    nmt(
        "preprocess",
        files / "train.en-de",
        files / "train.en-bzd",
        *sets,
        "--multilingual",
        *arguments,
    )


@pytest.fixture(scope="module")
def run(files, once):
    def build(folder):
        preprocess(files, "--data", folder / "data")
        recipe = "--max-steps", 120, "--learning-rate", 0.02, "--metric", "chrf++"
        nmt("train", "--data", folder / "data", "-m", folder / "model", *MICRO, *recipe)

    return once("multilingual", build)


def decoded(data):
    """Each training pair, with the tags of its source."""
    subwords, rows = data.subwords(), np.arange(data.info.pairs["train"])
    sides = (data.sentences(side).take(rows) for side in SIDES)
    sources, targets = (np.split(tokens, lengths.cumsum()[:-1]) for tokens, lengths in sides)
    tags = ["".join(subwords.pieces[i] for i in ids if i in subwords.banned) for ids in sources]
    return list(
        zip(tags, map(subwords.decode, sources), map(subwords.decode, targets), strict=True)
    )


@pytest.mark.parametrize("kind", ["bpe", "wordpiece"])
def test_each_pair_has_one_tag_for_its_target_and_one_if_it_is_synthetic(kind):
    german = [("A dog >>fr<< runs.", "Ein Hund rennt."), ("A <synthetic> cat.", "Eine Katze.")]
    write(Path(), "train.en-de", german)
    Path("train.en-fr.tsv").write_text("A bird.\tUn oiseau.\nA leak.\tUne fuite.\n")
    Path("more.en-fr.tsv").write_text("The made.\tLe vrai.\n")
    Path("dev.en-de.tsv").write_text("One.\tEins.\n")
    Path("dev.fr-en.tsv").write_text("Une fuite.\tAn escape.\n")
    sets = "--valid", "dev.en-de.tsv", "--valid", "dev.fr-en.tsv", "--synthetic", "more.en-fr.tsv"
    flags = "--multilingual", "--both-directions", "--subword", kind
    nmt("preprocess", "train.en-de", "train.en-fr.tsv", *sets, *flags)
    data = DataFolder(Path("nmt-data"))
    assert decoded(data) == [
        *((">>de<<", *pair) for pair in german),
        (">>fr<<", "A bird.", "Un oiseau."),
        (">>fr<<<synthetic>", "The made.", "Le vrai."),
        *((">>en<<", *pair[::-1]) for pair in german),
        (">>en<<", "Un oiseau.", "A bird."),
    ]
    assert [(str(s.languages), s.pairs, s.synthetic) for s in data.info.sections["train"]] == [
        *[("en-de", 2, False), ("en-fr", 1, False), ("en-fr", 1, True)],
        *[("de-en", 2, False), ("fr-en", 1, False)],
    ]
    assert data.by_direction("valid")["de", "en"] == [("Eins.", "One.")]


def test_a_direction_with_no_validation_set_holds_one_out_of_every_direction(files):
    names = files / "train.en-de", files / "train.en-bzd"
    nmt("preprocess", *names, "--valid", files / "dev.en-de", "--multilingual", "--both-directions")
    data = DataFolder(Path("nmt-data"))
    valid = data.by_direction("valid")
    assert [len(pairs) for pairs in valid.values()] == [9, 5, 9, 5]
    trained = {text for _, *pair in decoded(data) for text in pair}
    assert trained.isdisjoint(text for pair in valid["en", "bzd"] for text in pair)


def test_unclear_languages_are_refused(files):
    Path("pairs.tsv").write_text("A dog runs.\tEin Hund rennt.\n")
    assert "name each corpus" in refused("preprocess", "pairs.tsv", "--multilingual")
    assert "Give --langs" in refused("preprocess", "pairs.tsv", "--both-directions")
    arguments = files / "train.en-de", "--valid", files / "dev.en-bzd", "--multilingual"
    assert "no corpus to train it on" in refused("preprocess", *arguments)


def test_the_vocabulary_is_fair_to_a_small_language(files):
    preprocess(files, "--vocab-size", 420)
    sides = {"all.en": ("en-de.en", "en-bzd.en"), "all.de": ("en-de.de", "en-bzd.bzd")}
    for side, names in sides.items():  # These are the same pairs, as if in one direction.
        Path(side).write_bytes(b"".join((files / f"train.{name}").read_bytes() for name in names))
    nmt("preprocess", *sides, "--vocab-size", 420, "--data", "joined")
    text = " ".join((files / "dev.en-bzd.bzd").read_text().split())
    fair, joined = (DataFolder(Path(name)).subwords() for name in ("nmt-data", "joined"))
    assert len(fair) == 420
    assert len(fair.encode(text)) < 0.8 * len(joined.encode(text))


@pytest.mark.parametrize("temperature", [1, 2, 5])
def test_an_epoch_shares_its_tokens_by_temperature_and_leaves_no_pair_out(temperature):
    big, small = Languages("en", "de"), Languages("en", "bzd")
    sections = [Section(big, 9000), Section(small, 100), Section(small, 900, synthetic=True)]
    mixture = Mixture(sections, np.full(10_000, 7), temperature, 0.4)
    counts, _ = np.histogram(mixture.rows(0, 1), [0, 9000, 9100, 10_000])
    share = 1 / (1 + 9 ** (1 / temperature))
    assert counts == pytest.approx(10_000 * np.array([1 - share, 0.6 * share, 0.4 * share]), abs=1)
    seen = Counter(row for epoch in range(3) for row in mixture.rows(epoch, 1).tolist())
    assert len(seen) == 10_000
    assert np.ptp([seen[row] for row in range(9000)]) <= 1


def test_each_direction_is_validated_translated_and_scored(run, files):
    translator, facts = Translator.load(run / "model"), read_validations(run / "model")[-1]
    last = Translator.load(run / "model/checkpoints/step-120")
    stored = nmt("bleu", "--data", run / "data", "-m", run / "model", "--format", "jsonl").stdout
    for code, row in zip(("de", "bzd"), map(json.loads, stored.splitlines()), strict=True):
        sources, targets = (
            (files / f"dev.en-{code}.{c}").read_text().splitlines() for c in ("en", code)
        )
        greedy = [r.text for r in last.translate(sources, 1, langs=f"en-{code}", raw=True)]
        expected = corpus_chrf(greedy, [targets], word_order=2).score
        assert facts.directions[f"en-{code}"].chrf == pytest.approx(expected)
        texts = [result.text for result in translator.translate(sources, langs=f"en-{code}")]
        greek = np.mean([any("α" <= c <= "ω" for c in text) for text in texts])
        assert (greek > 0.5) == (code == "bzd")
        assert (row["langs"], row["chrf"]) == (f"en-{code}", corpus_chrf(texts, [targets]).score)
    assert facts.valid_chrf == pytest.approx(np.mean([s.chrf for s in facts.directions.values()]))
    assert "several directions" in refused("translate", "-m", run / "model")
    assert "--langs en-de" in refused(
        "bleu", "--data", run / "data", "--hyp", files / "dev.en-de.de"
    )


def test_fine_tuning_adds_a_language_and_keeps_the_others(run, files):
    lines = (files / "train.en-de.en").read_text().splitlines()[:60]
    corpus = write(Path(), "train.en-cni", [(line, line.upper()) for line in lines])
    nmt("preprocess", corpus, "--langs", "en-cni", "--reuse", run / "model")
    assert {tag for tag, _, _ in decoded(DataFolder(Path("nmt-data")))} == {">>cni<<"}
    nmt("train", "--init", run / "model", "--max-steps", 2)
    tuned = Translator.load("nmt-model")
    assert tuned.direction().languages == ("en", "cni")
    assert tuned.direction("en-bzd").source_prefix == (">>bzd<<",)


def test_an_ensemble_needs_each_direction_in_every_member(run):
    shutil.copytree(run / "model/checkpoints/step-120", "more")
    config = checkpoint.load_config(Path("more"))
    groups = config.subwords["directions"]["groups"]
    groups.append(groups[0] | {"sources": ["fr"]})
    checkpoint.save_config(Path("more"), config)
    assert "more translates fr-de" in refused("translate", "-m", "more", "-m", run / "model")
    assert Translator.load([run / "model", "more"]).directions == [("en", "de"), ("en", "bzd")]


def test_fitted_penalties_apply_to_their_direction_and_not_to_an_average(run):
    shutil.copytree(run / "model/checkpoints/step-120", "fitted")
    penalties = checkpoint.Penalties(2, 9, 3)
    config = replace(checkpoint.load_config(Path("fitted")), penalties={"en-de": penalties})
    checkpoint.save_config(Path("fitted"), config)
    assert "en-de: --alpha 2" in nmt("info", "fitted").stdout
    nmt("average", "fitted", "fitted", "-o", "mean")
    fitted, mean = (partial(Translator.load(m).translate, ["The dog."]) for m in ("fitted", "mean"))
    assert fitted(langs="en-de") == mean(langs="en-de", **vars(penalties)) != mean(langs="en-de")
    assert fitted(langs="en-de", alpha=1) == mean(langs="en-de")
    assert fitted(langs="en-bzd") == mean(langs="en-bzd")


def test_a_synthetic_mark_is_added_to_an_imported_model_and_never_written(imported, corpus):
    Path("back.tsv").write_text("A <synthetic> dog.\tEin Hund.\n")
    nmt("preprocess", corpus / "valid", "--reuse", imported, "--synthetic", "back.tsv")
    data = DataFolder(Path("nmt-data"))
    subwords, tokens = data.subwords(), data.sentences("source").tokens.tolist()
    mark = subwords.source_pieces.index("<synthetic>")
    assert (tokens.count(mark), tokens[-2]) == (1, mark)
    assert subwords.pieces.index("<synthetic>") in subwords.banned


def test_an_export_takes_the_tags_and_comes_back_with_its_directions(run):
    nmt("export", "--to", "huggingface", "-m", run / "model", "-o", "hf")
    subwords, line = checkpoint.load(run / "model").subwords, "The dog sees <synthetic>."
    ours = subwords.encode(line, direction=subwords.directions.pick(Languages("en", "bzd")))
    assert marian.load("hf")[1](f">>bzd<< {line}").input_ids == ours
    nmt("import", "hf", "-o", "back")
    first, back = (
        Translator.load(m, langs="en-bzd").translate([line]) for m in (run / "model", "back")
    )
    assert back[0].text == first[0].text


def test_a_mixed_run_resumes_exactly(run):
    recipe = "--data", run / "data", *MICRO, "--dropout-ramp", 0
    recipe += "--schedule", "inverse-sqrt", "--batch-tokens", 4000
    nmt("train", *recipe, "-m", "whole", "--max-steps", 6)
    for steps in (4, 6):
        nmt("train", *recipe, "-m", "resumed", "--max-steps", steps)
    whole, resumed = (
        checkpoint.load(Path(name, "checkpoints/step-6")) for name in ("whole", "resumed")
    )
    assert all(np.array_equal(whole.weights[k], resumed.weights[k]) for k in whole.weights)


def test_a_bleu_near_zero_does_not_choose_the_model(run):
    def facts(metric, bleu, chrf, loss):
        scores = {"valid_bleu": bleu, "valid_chrf": chrf, "valid_loss": loss}
        return ValidationResult(step=1, valid_pairs=1, valid_checksum=0, metric=metric, **scores)

    assert quality(facts("chrf", 0.1, 20, 5)) > quality(facts("chrf", 0.9, 15, 4))
    assert quality(facts("loss", 0.1, 15, 4)) > quality(facts("loss", 0.9, 20, 5))
    assert quality(facts("bleu", 12, 30, 5)) > quality(facts("chrf", 9, 35, 4))
    nmt("train", "--data", run / "data", *MICRO, "--max-steps", 2)
    assert {row.metric for row in read_validations(Path("nmt-model"))} == {"loss"}  # 15 pairs.
