"""The preview of the output layer, against the whole layer."""

import numpy as np
import pytest

from nmt_cli.native import library
from nmt_cli.search.processors.sampling import Sampler
from nmt_cli.search.request import Request
from nmt_cli.search.scheduler import Scheduler
from tests.engines import reference
from tests.engines.reference import IDS, native_engine, previewed_checkpoint

LEVELS = library.usable_levels()
ROWS = 63  # They fill a tile of each size.


def step(engine, whole):
    """Return one step's results for random sentences, each with a random named token."""
    random = np.random.default_rng(0)
    with engine.decoder() as decoder:
        decoder.admit(random.integers(4, 16_345, (ROWS, 3)).tolist())
        tokens = random.integers(4, 16_345, (ROWS, 2), np.int32)
        found = decoder.step(tokens[:, 0], tokens[:, 1:], 4, whole=whole)
        decoder.reorder(np.zeros(0, np.intp))
    return [None if each is None else each.copy() for each in found]


@pytest.mark.parametrize("level", LEVELS)
def test_it_finds_the_best_tokens_and_nearly_their_probabilities(level):
    engine = native_engine(level, "int8", previewed_checkpoint())
    logprobs, tokens, exact = step(engine, whole=True)
    errors = logprobs - np.take_along_axis(exact, tokens, 1)
    assert np.ptp(errors, axis=1).max() < 1e-4  # Only the softmax's sum is an estimate.
    assert 0 < abs(errors).mean() < 0.1
    assert abs(errors.mean()) < 0.05
    exact[:, [IDS.eos, *IDS.banned]] = -np.inf
    best = np.argsort(-exact, 1)[:, :4]
    assert (best[:, 0] == tokens[:, 1]).all()
    assert (best == tokens[:, 1:]).mean() > 0.95


@pytest.mark.parametrize(("precision", "sharpness"), [("fp32", 4), ("int8", 0.2)])
def test_fp32_is_exact_and_so_is_a_row_in_which_no_token_stands_out(precision, sharpness):
    engine = native_engine(LEVELS[-1], precision, previewed_checkpoint(sharpness))
    logprobs, tokens, exact = step(engine, whole=True)
    assert logprobs == pytest.approx(np.take_along_axis(exact, tokens, 1), abs=1e-5)
    exact[:, [IDS.eos, *IDS.banned]] = -np.inf
    assert (np.argsort(-exact, 1)[:, :4] == tokens[:, 1:]).all()


@pytest.mark.parametrize("level", LEVELS[1:])
def test_a_result_depends_on_no_other_request(level):
    loaded, results = previewed_checkpoint(), []
    others = [], [Request([5], 9, 300)], [Request([5], 9, processors=[Sampler()])]
    for threads, batch_size, beside in zip((1, 2, 3), (1, 99, 99), others, strict=True):
        requests = reference.random_requests(loaded.config.architecture, [1, 3, 9], batch_size)
        for other in beside:
            other.batch_size = batch_size
        Scheduler(native_engine(level, "int8", loaded, threads)).run(beside + requests)
        results.append([request.finished for request in requests])
        assert all(len(other.finished) == other.beam for other in beside)
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("weight", ["output_embedding", "decoder.0.feed_forward_norm.bias"])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_weights_that_are_not_numbers_give_no_translation(weight):
    loaded = previewed_checkpoint()
    loaded.weights[weight][0] = np.nan
    Scheduler(native_engine(LEVELS[-1], "int8", loaded)).run([request := Request([4], 5, 2)])
    assert not request.finished
