"""A model keeps the logit adjustment that it was trained with."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from nmt_cli import Translator
from nmt_cli.store import checkpoint
from nmt_cli.store.data_folder import DataFolder
from tests.helpers import nmt, our_logits

SIZES = ["--width", 16, "--feed-forward", 16, "--encoder-layers", 1, "--decoder-layers", 1]
RECIPE = ["--logit-adjustment", 0.5, "--max-steps", 2, "--save-every", 1, "--average", 2]


@pytest.fixture(scope="module")
def adjusted(data, once):
    arguments = "--data", data, "--device", "cpu", "--precision", "fp32", *SIZES, *RECIPE
    return once("adjusted", lambda folder: nmt("train", *arguments, "-m", folder))


def stored(folder):
    return checkpoint.load(Path(folder)).adjustment


def test_each_model_of_a_run_has_it_and_an_older_run_gains_it_on_resuming(adjusted, data):
    tokens, size = DataFolder(data).sentences("target").tokens, len(stored(adjusted))
    prior = 0.95 * np.bincount(tokens, minlength=size) / len(tokens) + 0.05 / size
    run = shutil.copytree(adjusted, Path("run"))
    files = list(run.rglob(checkpoint.ADJUSTMENT))
    assert len(files) == 4  # There are the best model, two checkpoints and the average.
    for file in files:
        assert stored(file.parent) == pytest.approx(0.5 * np.log(prior), abs=1e-5)
        file.unlink()
    assert "has ended" in nmt("train", "--data", data, "-m", run).stderr
    assert all(np.array_equal(stored(file.parent), stored(adjusted)) for file in files)
    assert checkpoint.weights_checksum(run) == checkpoint.weights_checksum(adjusted)


@pytest.mark.parametrize(("engine", "precision"), [("torch", "fp32"), ("", "fp32"), ("", "int8")])
def test_scores_are_true_and_translations_keep_the_gain(adjusted, monkeypatch, engine, precision):
    monkeypatch.setenv("NMT_ENGINE", engine)
    subwords, pair = checkpoint.load(adjusted).subwords, ("The dog runs.", "Der Hund läuft.")
    source, target = subwords.encode(pair[0]), subwords.encode(pair[1], "target")
    logits = our_logits(adjusted, source, [subwords.bos, *target[:-1]])
    true = (logits + torch.tensor(stored(adjusted))).log_softmax(1)[range(len(target)), target]
    plain = shutil.copytree(adjusted, Path("plain"))
    (plain / checkpoint.ADJUSTMENT).unlink()
    ours, theirs = (
        Translator.load(m, device="cpu", precision=precision) for m in (adjusted, plain)
    )
    (score,) = ours.score(pair[:1], pair[1:])
    tolerance = 0.05 if precision == "int8" else 1e-4
    assert score.token_logprobs == pytest.approx(true.tolist(), abs=tolerance)
    assert score.logprob > theirs.score(pair[:1], pair[1:])[0].logprob + 1
    assert ours.translate(pair[:1]) == theirs.translate(pair[:1])


def test_it_follows_the_weights_through_fine_tuning_and_averaging(adjusted, data):
    nmt("train", "--init", adjusted, "--data", data, "-m", "tuned", "--max-steps", 1)
    assert np.array_equal(stored("tuned/checkpoints/step-0"), stored(adjusted))
    assert stored("tuned/checkpoints/step-1") is None
    nmt("average", "tuned/checkpoints/step-1", adjusted, "-o", "mean")
    assert np.array_equal(stored("mean"), stored(adjusted) / 2)
