import pickle
from pathlib import Path

import pytest

from nmt_cli import errors
from nmt_cli.store.writer import WriteError


@pytest.mark.parametrize(
    "error",
    [
        errors.NmtError("Plain."),
        errors.DamagedError("The cause.", "The remedy."),
        errors.LineError(3, "the cause."),
        errors.PairTooLongError(3, 1000),
        errors.NotNumbersError(),
        WriteError(Path("out"), "the cause"),
    ],
    ids=lambda error: type(error).__name__,
)
def test_an_error_can_come_back_from_a_worker(error):
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))
