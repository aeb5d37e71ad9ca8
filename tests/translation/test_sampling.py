"""Sampling, MBR, ensembles and back-translation, as their users call them."""

import gzip
import json
import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sacrebleu import sentence_chrf

from nmt_cli import NmtError, Translator
from nmt_cli.store import checkpoint
from nmt_cli.text.languages import Languages
from nmt_cli.translation import backtranslation
from tests.corpus.test_preprocess import training_pairs
from tests.helpers import nmt, refused

HOT = {"sample": True, "temperature": 2}


def texts(results):
    return [result.text for result in results]


def test_a_lines_sample_depends_on_the_seed_and_its_number(translator, model, sources):
    lines = [sources[0]] * 6
    whole = texts(translator.translate(lines, **HOT))
    assert len(set(whole)) > 3
    assert texts(translator.stream(lines, read_ahead=4, batch_size=1, **HOT)) == whole
    assert texts(translator.translate(lines[:1], line_numbers=[5], **HOT)) == whole[4:5]
    assert texts(translator.translate(lines, seed=2, **HOT)) != whole
    Path("in").write_text("\n".join(lines))
    assert nmt("translate", "in", "-m", model, "--sample", "--temperature", 2).stdout == "".join(
        f"{text}\n" for text in whole
    )


def test_the_one_best_token_is_greedy_search(translator, sources):
    sampled = translator.translate(sources[:9], sample=True, top_k=1)
    assert texts(sampled) == texts(translator.translate(sources[:9], 1))


def test_mbr_takes_the_sample_with_the_highest_mean_chrf(translator, sources):
    samples = translator.translate(sources[:4], nbest=6, **HOT)
    for result, own in zip(translator.translate(sources[:4], mbr=6, **HOT), samples, strict=True):
        pool = [hypothesis.text for hypothesis in own.hypotheses]
        utility = {text: sum(sentence_chrf(text, [other]).score for other in pool) for text in pool}
        assert utility[result.text] == pytest.approx(max(utility.values()))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--top-k", 3], "--top-k is for sampling"),
        (["--sample", "--beam", 3], "no beam"),
        (["--sample", "--temperature", "nan"], "--temperature must be from"),
        (["--sample", "--top-p", 0], "--top-p must be from"),
        (["--mbr", 4, "--nbest", 5], "--nbest must be from 1 to 4"),
        (["--mbr", 0], "--mbr must be from 1"),
    ],
)
def test_options_that_make_no_sense_are_refused(model, arguments, message):
    assert message in refused("translate", "-m", model, *arguments)


def test_samples_keep_a_prefix_a_term_and_the_cap_in_any_batch(translator, sources):
    lines = [f"{sources[0]} {sources[1]}", *sources[2:5]]
    word = sources[2].split()[1]
    keywords = {"glossary": {word: "Zebra"}, "split_sentences": True, "mbr": 3, "temperature": 2}
    results = [
        translator.translate(lines, prefixes=["Ein ", *[None] * 3], batch_size=size, **keywords)
        for size in (1, 8)
    ]
    assert texts(results[0]) == texts(results[1])
    assert results[0][0].text.startswith("Ein ")
    assert "Zebra" in results[0][1].text
    result, (trace,) = translator.trace(sources[0], nbest=3, max_length=3, **HOT)
    assert [h.length for h in result.hypotheses] == [3] * 3
    unchecked = [replace(h, flags=[]) for h in result.hypotheses]  # Flags come after the search.
    assert trace.hypotheses == unchecked


def test_sampling_on_the_command_line_wins_over_configured_penalties(model, sources):
    Path("in").write_text(sources[0])
    expected = nmt("translate", "in", "-m", model, "--sample").stdout
    Path("nmt.toml").write_text(f"[translate]\nend-penalty = 3\nmodel = [{str(model)!r}]")
    assert nmt("translate", "in", "--sample").stdout == expected


@pytest.fixture
def other(model):
    """The same vocabulary, with other weights."""
    loaded, rng = checkpoint.load(model), np.random.default_rng(0)
    weights = {k: w + rng.normal(0, 0.05, w.shape).astype("f4") for k, w in loaded.weights.items()}
    checkpoint.save(Path("other"), replace(loaded, weights=weights), {})
    return Path("other")


@pytest.mark.parametrize("engine", ["", "torch"])
def test_an_ensemble_scores_by_the_mean_probability(model, other, sources, engine, monkeypatch):
    monkeypatch.setenv("NMT_ENGINE", engine)
    ensemble = pickle.loads(pickle.dumps(Translator.load([model, other])))
    (result,) = ensemble.translate(sources[:1])
    pair = sources[:1], [result.text]
    each = [Translator.load(path).score(*pair)[0].token_logprobs for path in (model, other)]
    expected = np.log(np.exp(each).mean(0))
    assert ensemble.score(*pair)[0].token_logprobs == pytest.approx(expected, abs=1e-4)
    assert result.hypotheses[0].logprob == pytest.approx(expected.sum(), abs=1e-3)
    Path("in").write_text(sources[0])
    printed = nmt("translate", "in", "-m", model, "-m", other, "--format", "jsonl").stdout
    assert json.loads(printed)["hypotheses"][0]["logprob"] == pytest.approx(
        expected.sum(), abs=1e-3
    )


def test_models_that_cannot_work_together_are_refused(model, other, imported):
    assert "different vocabularies" in refused("translate", "-m", model, "-m", imported)
    config = replace(checkpoint.load_config(other), languages=Languages("de", "en"))
    checkpoint.save_config(other, config)
    with pytest.raises(NmtError, match="translates en-de and other de-en"):
        Translator.load([model, other])
    assert "takes one --model" in refused("info", "-m", model, "-m", other)


@pytest.fixture
def backtranslate(model, sources):
    Path("text.en").write_text("\n".join([*sources[:4], "", '"A dog," he said.', *sources[4:9]]))
    return "backtranslate", "text.en", "-m", model, "--sample", "--temperature", 2


def test_shards_together_are_the_whole_and_preprocess_reads_it(backtranslate, translator, corpus):
    nmt(*backtranslate, "-o", "all.tsv")
    lines = Path("text.en").read_text().split("\n")
    pairs = zip(texts(translator.translate(lines, **HOT)), lines, strict=True)
    expected = [f"{source}\t{target}" for source, target in pairs if target]
    assert Path("all.tsv").read_text().splitlines() == expected
    for index in (1, 2, 3):
        nmt(*backtranslate, "--langs", "de-en", "--shard", f"{index}/3", "-o", f"part{index}.tsv")
    shards = [line for path in Path().glob("part*") for line in path.read_text().splitlines()]
    assert sorted(shards) == sorted(expected)
    flags = "--langs", "de-en", "--synthetic", "all.tsv", "--max-ratio", 0, "--keep-overlap"
    nmt("preprocess", corpus / "valid", "--valid", corpus / "valid", *flags)
    assert list(map("\t".join, training_pairs()[-len(expected) :])) == expected


def test_a_stopped_run_resumes(backtranslate, monkeypatch):
    nmt(*backtranslate, "-o", "whole.tsv")
    asked, translate = [], Translator.translate

    def stopping(self, lines, **keywords):
        asked.append(len(lines))
        if len(asked) == 3:
            raise NmtError("Stopped.")
        return translate(self, lines, **keywords)

    monkeypatch.setattr(backtranslation, "_BLOCK_LINES", 4)
    monkeypatch.setattr(Translator, "translate", stopping)
    assert "Stopped" in refused(*backtranslate, "-o", "out.tsv")
    assert not Path("out.tsv").exists()
    with Path("out.tsv.partial").open("ab") as file:
        file.write(b"Half a pa")
    assert "another text, model or options" in refused(*backtranslate, "-o", "out.tsv", "--seed", 2)
    assert "Resuming after 8" in nmt(*backtranslate, "-o", "out.tsv").stderr
    assert Path("out.tsv").read_bytes() == Path("whole.tsv").read_bytes()
    assert "complete already" in nmt(*backtranslate, "-o", "out.tsv").stderr
    assert asked == [4, 4, 2, 2]
    assert not Path("out.tsv.partial").exists()
    asked.clear()
    again = *backtranslate, "-o", "out.tsv", "--seed", 2
    assert "Stopped" in refused(*again, "--force")
    assert Path("out.tsv").read_bytes() == Path("whole.tsv").read_bytes()
    assert "Resuming after 8" in nmt(*again).stderr
    assert Path("out.tsv").read_bytes() != Path("whole.tsv").read_bytes()


def test_compressed_pairs_are_checked_too(backtranslate):
    nmt(*backtranslate, "-o", "out.tsv.gz")
    packed = Path("out.tsv.gz").read_bytes()
    assert gzip.decompress(packed).count(b"\t") == 10
    assert "complete already" in nmt(*backtranslate, "-o", "out.tsv.gz").stderr
    Path("out.tsv.gz").write_bytes(packed[:-20])
    assert "damaged" in refused(*backtranslate, "-o", "out.tsv.gz")


def test_backtranslate_says_what_is_wrong(backtranslate):
    assert "need a model of de-en" in refused(*backtranslate, "--langs", "en-de", "-o", "a.tsv")
    assert "I from 1 to N" in refused(*backtranslate, "--shard", "0/4", "-o", "a.tsv")
    assert "Rename it" in refused(*backtranslate, "-o", "a.en-de.tsv")
    shutil.copy("text.en", "mine.tsv")
    assert "not from this text" in refused(*backtranslate, "-o", "mine.tsv")
    assert Path("mine.tsv").read_bytes() == Path("text.en").read_bytes()
    shutil.copy("text.en", "text.de")
    said = nmt("backtranslate", "text.de", *backtranslate[2:], "-o", "a.tsv").stderr
    assert "needs a model of de-en" in " ".join(said.split())
