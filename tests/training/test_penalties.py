"""The lexical start, and the penalties that a weak model gets."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from sacrebleu.metrics.chrf import CHRF

from nmt_cli import Hypothesis, Translation, Translator
from nmt_cli.model.architecture import Architecture
from nmt_cli.model.transformer import Transformer
from nmt_cli.store import checkpoint
from nmt_cli.store.checkpoint import Penalties
from nmt_cli.store.data_folder import DataFolder, Sentences
from nmt_cli.training.run import validation
from nmt_cli.training.run.penalties import fit_penalties
from nmt_cli.training.update.batches import Batches
from nmt_cli.training.update.lexical import initialize_lexically
from tests.helpers import MICRO, nmt

REFERENCE = "a dog runs far"


def test_a_word_starts_nearest_to_its_translation(data):
    """Token n is translated by n + 200, and sentences are drawn at random."""
    tokens, lengths = np.random.default_rng(0).integers(4, 200, 24_000), np.full(3000, 8)
    sides = Sentences(tokens, lengths), Sentences(tokens + 200, lengths)
    torch.manual_seed(0)
    model = Transformer(Architecture(400, 1, 1, 64, 8, 2, output_bias=True), initializer="small")
    initialize_lexically(model, Batches(*sides, DataFolder(data).subwords(), 500, 1), 0)
    frequencies = np.bincount(tokens + 200) / len(tokens)
    assert model.output_bias.softmax(0).tolist() == pytest.approx(frequencies, abs=3e-4)
    nearest = (model.embedding[4:200] @ model.embedding[200:].T).argmax(1)
    assert nearest.tolist() == list(range(4, 200))


def fitted(beams):
    """`beams` has the hypotheses' log-probabilities, by end penalty and for the plain search."""

    def search(penalties):
        beam = beams[penalties.end_penalty if penalties.repetition_penalty else "plain"]
        return [Translation("", [Hypothesis(t, p, len(t.split()), 0) for t, p in beam.items()])]

    return fit_penalties(search, [REFERENCE], CHRF(), str)


def test_the_fit_reaches_the_references_length_and_no_more():
    beams = {"plain": {"a": -1}, 0: {"a": -1}, 3: {REFERENCE: -4, f"{REFERENCE} " * 2: -12}}
    assert fitted(beams) == Penalties(1.5, 3, 3)  # From log2(3) on, the doubled text would win.


def test_a_loop_is_replaced_even_by_a_lower_score_and_a_sound_search_is_left_alone():
    short = {"a dog": -1, "a " * 9: -9}
    assert fitted({"plain": {f"{REFERENCE} " * 3: -1}, 0: short}).end_penalty == 0
    assert fitted({"plain": {REFERENCE: -1}, 0: short}) is None


def test_a_weak_model_keeps_its_penalties_and_any_option_replaces_them(data, sources, monkeypatch):
    monkeypatch.setattr(validation, "_ENOUGH_PAIRS", 20)
    nmt("train", "--data", data, *MICRO, "--max-steps", 10, "--fit-after", 10)
    (penalties,) = checkpoint.load_config(Path("nmt-model")).penalties.values()
    assert "--repetition-penalty 3" in nmt("info").stdout
    translator, lines = Translator.load(), sources[:3]
    results = translator.translate(lines, raw=True)
    assert results == translator.translate(lines, raw=True, **vars(penalties))
    config = json.loads(Path("nmt-model/config.json").read_text()) | {"penalties": {}}
    Path("nmt-model/config.json").write_text(json.dumps(config))
    plain = Translator.load().translate(lines, raw=True)
    assert results != plain == translator.translate(lines, raw=True, alpha=1)
    greedy = [result.text for result in Translator.load().translate(lines, 1)]
    assert [result.text for result in translator.translate(lines, 1)] == greedy
    best = results[0].hypotheses[0]
    assert best.score == pytest.approx(best.logprob / best.length**penalties.alpha)
