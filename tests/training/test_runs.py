"""Whole runs: their limits, what they keep, and what they refuse."""

import itertools
import math
import random
import shutil
import signal
import time
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from click.testing import CliRunner
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from nmt_cli import NmtError
from nmt_cli.cli.main import nmt as commands
from nmt_cli.reporting import TrainingRow, ValidationResult
from nmt_cli.store import checkpoint
from nmt_cli.store.data_folder import DataFolder, Section
from nmt_cli.store.metrics_log import read_metrics, read_validations
from nmt_cli.store.run_folder import RunFolder
from nmt_cli.store.weights_info import as_json
from nmt_cli.subwords.wordpiece import Wordpiece
from nmt_cli.training.plan import limits
from nmt_cli.training.plan.job import TrainingJob, make_plan
from nmt_cli.training.plan.presets import PRESETS
from nmt_cli.training.run import selection, validation
from nmt_cli.training.run.selection import ModelSelector
from nmt_cli.training.update.learner import Learner
from nmt_cli.training.update.sampled_softmax import NegativeSampler
from tests.helpers import MICRO, nmt, refused
from tests.training.scripted import script_bleu

MODEL = Path("nmt-model")
WEIGHTS = MODEL / "model.safetensors"


@pytest.fixture(autouse=True)
def _data_here(data, tmp_path):
    (tmp_path / "nmt-data").symlink_to(data)


def validations():
    return read_validations(MODEL)


def rates():
    return {r.step: r.learning_rate for r in read_metrics(MODEL) if isinstance(r, TrainingRow)}


def test_a_budget_ends_the_run_in_time_with_the_rate_near_zero(monkeypatch):
    ticks = itertools.count(step=0.1)  # A clock that moves when it is read.
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks))
    script_bleu(monkeypatch, range(99))
    nmt("train", *MICRO, "--max-minutes", 1)
    assert 55 < next(ticks) <= 60
    *earlier, last = rates().values()
    assert last < max(earlier) / 20
    before = WEIGHTS.read_bytes()
    assert "has ended" in nmt("train", *MICRO, "--max-minutes", 1).stderr
    assert WEIGHTS.read_bytes() == before


def test_progress_never_falls_when_validations_take_uneven_times(monkeypatch):
    """As on a busy machine. Each update takes 2 s, and every other validation 20 s."""
    clock, durations, regularize = [0.0], itertools.cycle([20, 0]), Learner.regularize

    def slow_scores():
        for duration in durations:
            clock[0] += duration
            yield 0

    def update(*arguments):
        clock[0] += 2
        regularize(*arguments)

    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    script_bleu(monkeypatch, slow_scores())
    monkeypatch.setattr(Learner, "regularize", update)
    nmt("train", *MICRO, "--max-minutes", 3)
    progress = [row.progress for row in read_metrics(MODEL) if isinstance(row, TrainingRow)]
    assert len(progress) > 10
    assert progress == sorted(progress)
    assert len(validations()) <= 5


def test_the_best_model_is_kept_and_patience_stops_the_run(monkeypatch):
    script_bleu(monkeypatch, [1.0, 0.5, 3.0, 2.0, 2.5])
    result = nmt("train", *MICRO, "--max-steps", 1000, "--valid-every", 2, "--patience", 2)
    assert "Stopping early" in result.stderr
    assert [row.step for row in validations()] == [2, 4, 6, 8, 10]
    assert WEIGHTS.read_bytes() == (MODEL / "checkpoints/step-6/model.safetensors").read_bytes()


def script_loss(monkeypatch, loss_at, interruptions=()):
    """Validation loss as a function of the step, and Ctrl-C at some of the validations."""

    def score(self, _, facts):
        if facts.step in interruptions:
            signal.raise_signal(signal.SIGINT)
        checksum = self.validator.checksum(self.state.valid_pairs)
        figures = {"valid_loss": loss_at(facts.step), "valid_bleu": 0.0, "valid_pairs": 1}
        return ValidationResult(step=facts.step, valid_checksum=checksum, **figures), []

    monkeypatch.setattr(ModelSelector, "_score", score)
    monkeypatch.setattr(limits, "_SETTLING_STEPS", 8)


@pytest.mark.parametrize(("every", "schedule"), [(1, "linear"), (2000, "inverse-sqrt")])
def test_with_no_limit_a_run_cools_down_once_validation_is_level(monkeypatch, every, schedule):
    """A loss from the warm-up, however low, has no say."""
    script_loss(monkeypatch, lambda step: 0.5 if step < 10 else max(1.0, 3 - step / 10))
    command = ["train", *MICRO, "--warmup", 10, "--valid-every", every, "--schedule", schedule]
    assert "until validation stops improving" in nmt(*command).stderr
    steps = [row.step for row in validations()]
    level = min(step for step in steps if step >= 20)
    noticed = min(step for step in steps if step >= 1.5 * level)
    assert steps[-1] == math.ceil(1.5 * noticed) < 70
    assert rates()[noticed] > 10 * rates()[steps[-1]]
    assert "has ended" in nmt(*command).stderr
    nmt(*command, "--max-steps", steps[-1] + 2)
    assert validations()[-1].step == steps[-1] + 2


def test_a_run_with_no_limit_resumes_exactly(monkeypatch):
    """On a corpus whose epochs are short and whose vocabulary is large enough to be sampled."""
    corpus = "few.en", "few.de"
    words = [f"w{number}" for number in range(1000)]
    for name in corpus:
        lines = (" ".join(random.Random(f"{name}{n}").choices(words, k=5)) for n in range(400))
        Path(name).write_text("\n".join(lines))
    nmt("preprocess", *corpus, "--valid", ",".join(corpus), "--vocab-size", 900, "--data", "few")
    command = ["train", *MICRO, "--data", "few", "--warmup", 8, "--negatives", 8]
    script_loss(monkeypatch, lambda step: 1.0)
    drawn, strengths, draw, regularize = [], [], NegativeSampler.draw, Learner.regularize
    monkeypatch.setattr(NegativeSampler, "draw", lambda *a: drawn.append(draw(*a)) or drawn[-1])
    monkeypatch.setattr(Learner, "regularize", lambda *a: strengths.append(a[1]) or regularize(*a))
    nmt(*command, "--model", "whole")
    assert len(drawn) >= 18
    assert None not in drawn
    assert (strengths[0], strengths[-1]) == (0, 1 / 6)
    script_loss(monkeypatch, lambda step: 1.0, interruptions=[10, 12, 15])
    exits = [CliRunner().invoke(commands, list(map(str, command))).exit_code for _ in range(4)]
    assert exits == [130, 130, 130, 0]
    a, b = (load_file(f"{m}/checkpoints/step-18/model.safetensors") for m in ("whole", MODEL))
    torch.testing.assert_close(a, b, atol=0, rtol=0)


def test_base_ends_with_the_average_and_prunes_the_rest(monkeypatch):
    script_bleu(monkeypatch, range(99))
    command = ["train", *MICRO, "--preset", "base", "--max-steps", 25, "--save-every", 4]
    nmt(*command)
    folders = [MODEL / f"checkpoints/step-{step}" for step in (12, 16, 20, 24, 25)]
    weights = [load_file(folder / "model.safetensors") for folder in folders]
    mean = {name: sum(w[name] for w in weights) / 5 for name in weights[0]}
    torch.testing.assert_close(load_file(WEIGHTS), mean)
    torch.testing.assert_close(load_file(MODEL / "average/model.safetensors"), mean)
    assert len(list(MODEL.glob("checkpoints/*"))) == 6
    assert len(list(MODEL.glob("checkpoints/*/trainer.safetensors"))) == 3
    before = validations()
    nmt(*command)
    assert validations() == before


def test_a_higher_limit_extends_a_run_exactly(monkeypatch):
    script_bleu(monkeypatch, range(99))
    nmt("train", *MICRO, "--preset", "base", "--max-steps", 9, "--model", "whole")
    nmt("train", *MICRO, "--preset", "base", "--max-steps", 4)
    assert "Resuming from step 4" in nmt("train", *MICRO, "--max-steps", 9).stderr
    a, b = (load_file(f"{m}/checkpoints/step-9/model.safetensors") for m in ("whole", MODEL))
    torch.testing.assert_close(a, b, atol=0, rtol=0)


def test_resuming_keeps_the_seed_and_force_does_not(monkeypatch):
    script_bleu(monkeypatch, range(99))
    base = ["train", *MICRO, "--preset", "base"]
    nmt(*base, "--max-steps", 2, "--seed", 7, "--model", "whole")
    nmt(*base, "--max-steps", 1, "--seed", 7)
    assert "--seed 7" in refused(*base, "--seed", 1)
    Path("nmt.toml").write_text("[train]\nseed = 1\n")
    assert "--seed 7" in refused(*base)
    Path("nmt.toml").unlink()
    assert "Resuming from step 1" in nmt(*base, "--max-steps", 2).stderr
    a, b = (load_file(f"{m}/checkpoints/step-2/model.safetensors") for m in ("whole", MODEL))
    torch.testing.assert_close(a, b, atol=0, rtol=0)
    nmt(*base, "--max-steps", 1, "--force")
    assert checkpoint.load_config(MODEL).training.plan.seed == 1


def test_a_run_resumes_with_its_own_recipe_after_the_preset_has_changed(monkeypatch):
    script_bleu(monkeypatch, range(99))
    nmt("train", *MICRO, "--max-steps", 1, "--label-smoothing", 0.25)
    before = checkpoint.load_config(MODEL).training.plan.recipe
    monkeypatch.setitem(PRESETS, "tiny", replace(PRESETS["tiny"], learning_rate=0.5))
    assert "Resuming" in nmt("train", "--max-steps", 2).stderr
    assert checkpoint.load_config(MODEL).training.plan.recipe == replace(before, max_steps=2)


def test_tensorboard_has_the_figures_of_the_log(monkeypatch):
    script_bleu(monkeypatch, [3, 1, 2])
    nmt("train", *MICRO, "--max-steps", 3, "--tensorboard")
    events = EventAccumulator(str(MODEL / "tensorboard")).Reload().Scalars("valid_bleu")
    assert {event.step: event.value for event in events} == {1: 3, 2: 1, 3: 2}


@pytest.mark.parametrize(
    ("target", "reference", "hypothesis"),
    [
        ("text.zh", "今天天气很好", "今天天气很坏"),
        ("text.tgt", "今天天气很好", "今天天气很坏"),
        ("text.th", "อากาศด", "อากาศง"),
    ],
)
def test_text_without_spaces_validates_by_characters(monkeypatch, target, reference, hypothesis):
    """Split at its spaces, every hypothesis would score 0. This also trains on wordpieces."""
    Path("text.en").write_text("Fine weather today.\n")
    Path(target).write_text(f"{reference}\n", encoding="utf-8")
    corpus = f"text.en,{target}"
    nmt("preprocess", corpus, "--valid", corpus, "--subword", "wordpiece", "--data", "text")
    monkeypatch.setattr(Wordpiece, "decode", lambda *_: hypothesis)
    nmt("train", *MICRO, "--max-steps", 1, "--data", "text")
    precisions = 5 / 6 * 4 / 5 * 3 / 4 * 2 / 3
    assert validations()[0].valid_bleu == pytest.approx(100 * precisions**0.25)


def test_a_new_validation_set_is_not_compared_with_the_old(corpus):
    sides = corpus / "test.en", corpus / "test.de"
    for name, lines in (("valid", slice(4)), ("test", slice(4, 8))):
        for language in ("en", "de"):
            text = (corpus / f"valid.{language}").read_bytes().splitlines(keepends=True)
            Path(f"{name}.{language}").write_bytes(b"".join(text[lines]))
        nmt("preprocess", *sides, "--valid", f"{name}.en,{name}.de", "--data", name)
    nmt("train", *MICRO, "--max-steps", 2, "--data", "valid")
    unbeatable = as_json(RunFolder(MODEL).best()) | {"valid_bleu": 100.0}
    checkpoint.save(MODEL, checkpoint.load(MODEL), unbeatable)
    nmt("train", *MICRO, "--max-steps", 3, "--data", "test")
    assert RunFolder(MODEL).best().valid_bleu < 50


@pytest.mark.parametrize("saves", range(4))
def test_a_run_resumes_whichever_of_its_first_writes_fails(monkeypatch, saves):
    script_bleu(monkeypatch, range(99))
    real, calls = checkpoint.save_tensors, itertools.count()

    def failing(*arguments):
        if next(calls) == saves:
            raise NmtError("Cut off.")
        real(*arguments)

    monkeypatch.setattr(checkpoint, "save_tensors", failing)
    assert "Cut off" in refused("train", *MICRO, "--max-steps", 2)
    nmt("train", *MICRO, "--max-steps", 2)
    assert [row.step for row in validations()] == [1, 2]
    assert WEIGHTS.exists()


@pytest.mark.parametrize(("target", "dropout"), [("de", 0.3), ("fr", 0.1)])
def test_bigs_dropout_follows_the_paper_for_each_language(data, target, dropout):
    info = replace(DataFolder(data).info, languages=("en", target))
    assert make_plan(TrainingJob(data, MODEL, "big"), info, False, None).recipe.dropout == dropout


@pytest.mark.parametrize(
    ("pairs", "gpu", "minutes", "cores", "preset"),
    [
        (5_000, False, 6000, 64, "tiny"),
        (29_000, False, 10, 2, "tiny"),
        (29_000, False, 10, 4, "mini"),
        (29_000, False, 6000, 64, "mini"),
        (400_000, False, None, 64, "tiny"),
        (400_000, False, 30, 2, "tiny"),
        (400_000, False, 30, 8, "mini"),
        (400_000, False, 30, 16, "small"),
        (5_000, True, None, 2, "tiny"),
        (29_000, True, None, 2, "mini"),
        (4_000_000, True, 30, 2, "small"),
        (4_000_000, True, None, 2, "base"),
    ],
)
def test_the_rule_in_the_manual(data, pairs, gpu, minutes, cores, preset):
    sections = {"train": [Section(("en", "de"), pairs)]}
    info = replace(DataFolder(data).info, pairs={"train": pairs}, sections=sections)
    plan = make_plan(TrainingJob(data, MODEL, max_minutes=minutes), info, gpu, None, cores)
    assert plan.preset == preset
    assert (plan.recipe.negatives == 0) == gpu
    assert plan.open_ended == (minutes is None and preset != "base")
    assert (plan.recipe.initializer == "lexical") == (pairs > 100_000 and preset != "base")


@pytest.mark.parametrize("overrides", [{"width": 256}, {"heads": 8}])
def test_a_width_or_heads_of_ones_own_change_tiny_at_any_budget(data, overrides):
    sections = {"train": [Section(("en", "de"), 29_000)]}
    info = replace(DataFolder(data).info, pairs={"train": 29_000}, sections=sections)
    job = TrainingJob(data, MODEL, max_minutes=600, overrides=overrides)
    assert make_plan(job, info, False, None).preset == "tiny"


def test_a_run_too_short_to_average_says_so(monkeypatch):
    script_bleu(monkeypatch, range(99))
    assert "No average" in nmt("train", *MICRO, "--max-steps", 2, "--average", 3).stderr


def test_an_extended_run_validates_on_the_whole_set(monkeypatch):
    script_bleu(monkeypatch, range(99))
    monkeypatch.setattr(selection, "VALIDATION_SHARE", 0.2)
    monkeypatch.setattr(validation, "_FEWEST_PAIRS", (16, 16))
    for steps in (2, 12):
        nmt("train", *MICRO, "--max-steps", steps)
    sizes = [row.valid_pairs for row in validations()]
    assert (sizes[0], sizes[-1]) == (16, 20)


def test_training_refuses_token_files_of_zeros(data):
    tokens = shutil.copytree(data, "zeros") / Path("train.target.tokens")
    tokens.write_bytes(bytes(tokens.stat().st_size))
    assert "train.target.tokens" in refused("train", *MICRO, "--max-steps", 1, "--data", "zeros")
    assert not MODEL.exists()
