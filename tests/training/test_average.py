import itertools
from pathlib import Path

import pytest
import torch

from nmt_cli import Translator
from nmt_cli.store import checkpoint
from nmt_cli.store.run_folder import RunFolder
from tests.helpers import MICRO, nmt, refused
from tests.training.scripted import script_bleu


@pytest.fixture
def train(data, monkeypatch):
    script_bleu(monkeypatch, itertools.count())

    def train(name, *options):
        nmt("train", "--data", data, *MICRO, "--max-steps", 1, "--model", name, *options)
        return Path(name)

    return train


def test_the_average_is_the_mean(model):
    folders = [model / f"checkpoints/step-{step}" for step in (320, 400)]
    for result in (
        nmt("average", "--last", 2, "-m", model, "-o", "last"),
        nmt("average", *folders, "-o", "named"),
    ):
        assert "Warning" not in result.stderr
    a, b = (checkpoint.load(folder).weights for folder in folders)
    for output in ("last", "named"):
        expected = {name: (a[name] + b[name]) / 2 for name in a}
        torch.testing.assert_close(checkpoint.load(Path(output)).weights, expected)
    assert "the average of 2 checkpoints up to step 400" in nmt("info", "last").stdout
    assert Translator.load("last").translate(["The dog sees a cat."])[0].text


def test_what_cannot_be_averaged_is_refused(model, train):
    run = train("nmt-model")
    assert "differ in shape" in refused("average", model, run, "-o", "out")
    assert "seeds 2 and 1" in refused("average", run, train("b", "--seed", 2), "-o", "out")
    xavier = train("c", "--initializer", "xavier")
    assert "different random weights" in refused("average", run, xavier, "-o", "out")
    assert "fewer than --last 9" in refused("average", "--last", 9, "-o", "out")
    assert "has 0 checkpoints" in refused("average", "--last", 1, "-m", "typo", "-o", "out")
    assert "already exists" in refused("average", "--last", 1, "-o", run)
    assert not Path("out").exists() and not Path("typo").exists()


def test_models_fine_tuned_from_one_model_average_and_doubtful_ones_warn(train):
    parent, stranger = train("parent"), train("stranger", "--dropout", 0.5)
    a, b = (train(f"tuned-{seed}", "--init", parent, "--seed", seed) for seed in (2, 3))
    outputs = map(str, itertools.count())
    for pair, warns in [
        ((a, b), False),
        ((a, parent), False),
        ((parent, b), False),
        ((parent, stranger), True),
        ((a, stranger), True),
    ]:
        assert ("may be noise" in nmt("average", *pair, "-o", next(outputs)).stderr) == warns


@pytest.mark.parametrize("named", [False, True])
def test_a_run_prunes_nothing_while_its_checkpoints_are_averaged(train, monkeypatch, named):
    run = RunFolder(train("nmt-model", "--max-steps", 3))
    folders, load = list(run.checkpoints().values()), checkpoint.open_lazily
    monkeypatch.setattr("nmt_cli.store.run_folder.RESUMABLE", 1)

    def load_while_pruning(folder):
        run.prune(every=100, count=1)
        return load(folder)

    monkeypatch.setattr(checkpoint, "open_lazily", load_while_pruning)
    nmt("average", *(folders if named else ["--last", 3]), "-o", "mean")
    assert list(run.checkpoints()) == [1, 2, 3]
    run.prune(every=100, count=1)
    assert list(run.checkpoints()) == [3]
