"""Directions and fine-tuning, for T5 and M2M-100."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

from nmt_cli import NmtError, Translator
from nmt_cli.engines.choice import make_engine
from nmt_cli.exchange import t5
from nmt_cli.model import hardware
from nmt_cli.reporting import Reporter
from nmt_cli.store import checkpoint
from nmt_cli.store.data_folder import DataFolder
from nmt_cli.store.metrics_log import read_validations
from nmt_cli.training.plan.growth import grown
from nmt_cli.training.plan.job import TrainingJob, make_plan
from nmt_cli.training.run.train import build_learner
from tests.exchange.families import LENGTH
from tests.exchange.test_families import check_huggingface
from tests.helpers import nmt, refused

TRAIN = ["train", "--model", "tuned", "--device", "cpu", "--precision", "fp32"]
NEW = "Der ɨ Hund ɨʉá läuft."  # With characters that none of the models has.


def prepare(corpus, model, target):
    for split, count in (("train", 60), ("valid", 8)):
        for ours, theirs in (("en", "en"), (target, "de")):
            lines = (corpus / f"{split}.{theirs}").read_text("utf-8").split("\n")[:count]
            ending = f" {NEW}" * (ours == target)
            Path(f"{split}.{ours}").write_text("".join(f"{x}{ending}\n" for x in lines), "utf-8")
    command = "preprocess", "--reuse", model, "--langs", f"en-{target}", "--max-ratio", 0
    return nmt(*command).stderr


def texts(translator, lines, **keywords):
    return [r.text for r in translator.translate(lines, 1, max_length=LENGTH, **keywords)]


@pytest.mark.parametrize("kind", ["t5", "madlad", "nllb"])
def test_langs_picks_a_direction_wherever_it_is_given(built, kind, sources):
    (theirs, german), lines = built(kind), sources[:6]
    nmt("import", theirs, "-o", "any")
    nmt("import", theirs, "--langs", "eng-French", "-o", "french")
    default, free = Translator.load("french"), Translator.load("any")
    pair = lines[:1], ["Der Hund"]
    assert default.score(*pair) != Translator.load(german).score(*pair)
    assert default.score(*pair) == free.score(*pair, langs="en-fr")
    assert default.score(*pair) == Translator.load(german, langs=("EN", "fra")).score(*pair)

    def logprobs(results):
        return [result.hypotheses[0].logprob for result in results]

    keywords = {"beam": 1, "max_length": LENGTH}
    expected = pytest.approx(logprobs(default.translate(lines, **keywords)), abs=1e-3)
    assert logprobs(free.stream(lines, langs="en-fr", **keywords)) == expected
    assert logprobs(free.trace(line, langs="en-fr", **keywords)[0] for line in lines) == expected
    Path("in").write_text("".join(f"{line}\n" for line in lines))
    command = "translate", "in", "-m", "any", "--greedy", "--max-length", LENGTH
    rows = map(
        json.loads, nmt(*command, "--langs", "en-fr", "--format", "jsonl").stdout.splitlines()
    )
    assert [row["hypotheses"][0]["logprob"] for row in rows] == expected

    assert "--langs" in refused(*command)
    assert "nearest" in refused(*command, "--langs", "en-shp")
    assert "nearest" in refused("import", theirs, "--langs", "en-shp", "-o", "none")
    with pytest.raises(NmtError, match="langs="):
        free.translate(lines)


@pytest.mark.parametrize("kind", ["t5", "nllb"])
def test_each_part_of_a_split_line_has_the_direction(built, kind, sources):
    translator, keywords = Translator.load(built(kind)[1]), {"max_length": 4, "langs": "en-fr"}
    (whole,) = translator.translate([" ".join(sources[:3])], 1, split_sentences=True, **keywords)
    parts = [result.hypotheses[0] for result in translator.translate(sources[:3], 1, **keywords)]
    assert whole.parts == 3
    assert whole.hypotheses[0].logprob == pytest.approx(sum(h.logprob for h in parts), abs=1e-3)


def test_the_length_cap_leaves_out_the_task_prefix(built):
    def cap(kind):
        subwords = checkpoint.load(built(kind)[1]).subwords
        (result,) = Translator.load(built(kind)[1]).translate(["A"], 1)
        return len(subwords.encode("A", "target")), result.hypotheses[0].length

    assert cap("flan") == cap("mt5")  # mT5 has no prefix. Neither model ends by itself.


@pytest.mark.parametrize(
    ("kind", "prompt"),
    [
        ("t5", "translate English to Asháninka: "),
        ("madlad", "<2cni> "),
        ("m2m100", ""),
        ("nllb", ""),
    ],
)
def test_fine_tuning_adds_a_language_and_characters(built, corpus, kind, prompt, sources):
    _, model = built(kind)
    assert "Adding the direction en-cni" in prepare(corpus, model, "cni")
    nmt(*TRAIN, "--init", model, "--max-steps", 3, "--batch-tokens", 300)
    first, *_, last = read_validations(Path("tuned"), Reporter())
    assert last.valid_loss < first.valid_loss

    old, tuned = checkpoint.load(model), "tuned/checkpoints/step-3"
    new = grown(old, checkpoint.load(Path(tuned)).subwords)
    for name, array in old.weights.items():
        assert np.array_equal(new.weights[name][: len(array)], array)
    ids = new.subwords.encode(NEW, "target")
    assert new.subwords.decode(ids) == NEW
    german = old.subwords.directions.default
    assert all(new.subwords.encode(s, "source", german) == old.subwords.encode(s) for s in sources)

    translator, pair = Translator.load(tuned), (sources[:1], [NEW])
    assert translator.score(*pair) == translator.score(*pair, langs="en-cni")
    assert translator.score(*pair) != translator.score(*pair, langs="en-de")
    assert "Warning" not in nmt("average", model, tuned, "-o", "mean").stderr
    mean, last = checkpoint.load(Path("mean")), checkpoint.load(Path(tuned))
    assert mean.subwords.directions == last.subwords.directions
    assert all(
        np.allclose(2 * x, new.weights[k] + last.weights[k]) for k, x in mean.weights.items()
    )
    assert "cni" in nmt("info", tuned).stdout.split("Directions")[1]
    check_huggingface(tuned, [NEW, *sources[:1]], prompt)


def learner_of(model, **settings):
    loaded, data = checkpoint.load(model), DataFolder(Path("nmt-data"))
    loaded = grown(loaded, data.subwords())
    job, shape = TrainingJob(data.path, Path("tuned"), **settings), loaded.config.architecture
    plan = make_plan(job, data.info, False, None, initial=shape)
    learner = build_learner(job, plan, data, torch.device("cpu"), Reporter(), shape)
    learner.model.load_weights(loaded.weights)
    return learner


def test_t5s_gradients_are_those_of_transformers(built, corpus):
    from transformers import AutoModelForSeq2SeqLM

    theirs, ours = built("mt5")  # Its bytes spell any text, so it gains no tokens.
    prepare(corpus, ours, "de")
    learner = learner_of(ours, overrides={"dropout": 0.0}, precision="fp32")
    rows, batches = np.arange(3), learner.batches
    learner.accumulate(rows, [0], lambda: False)
    model = AutoModelForSeq2SeqLM.from_pretrained(theirs)
    for row in rows:
        source, target = (side.take(row[None])[0] for side in (batches.source, batches.target))
        loss = model(torch.tensor(source[None]), labels=torch.tensor(target[None])).loss
        (loss * len(target)).backward()
    for name, parameter in learner.model.named_parameters():
        parts = [model.get_parameter(n).grad for n in t5.their_names(name, learner.model.shape)]
        assert (parameter.grad - torch.cat(parts)).norm() < 1e-3 * parameter.grad.norm(), name


@pytest.mark.parametrize(("kind", "expected"), [("t5", "fp32"), ("nllb", "fp16")])
def test_auto_keeps_t5_out_of_fp16(built, corpus, monkeypatch, kind, expected):
    """On a GPU that has no bf16."""
    model = built(kind)[1]
    monkeypatch.setattr(hardware, "fastest_float", lambda _: "fp16")
    assert make_engine(checkpoint.load(model), "meta", "auto", None).precision == expected
    prepare(corpus, model, "de")
    assert learner_of(model).precision == expected
