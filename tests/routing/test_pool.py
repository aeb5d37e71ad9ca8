"""The bound on memory, with stand-ins for the models."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import pytest

from nmt_cli import NmtError
from nmt_cli.routing.pool import Pool


def sized(name, size):
    Path(name).mkdir()
    Path(name, "model.safetensors").write_bytes(bytes(size))
    return (Path(name),)


def test_the_least_recently_used_makes_room():
    a, b, c, huge = sized("a", 4), sized("b", 4), sized("c", 4), sized("huge", 99)
    loads = []
    pool = Pool(lambda folders: loads.append(folders) or object(), 10)
    for folders in (a, b, a, c, a):
        with pool.using(folders):
            pass
    assert (loads, pool.loaded) == ([a, b, c], [c, a])
    with pool.using(huge):
        assert pool.loaded == [huge]


def test_a_model_in_use_stays_and_the_next_waits_for_it():
    a, b = sized("a", 6), sized("b", 6)
    pool, asked = Pool(lambda folders: object(), 10), Event()

    def use_b():
        asked.set()
        with pool.using(b):
            return pool.loaded

    with ThreadPoolExecutor(1) as threads:
        with pool.using(a):
            second = threads.submit(use_b)
            asked.wait()
            with pytest.raises(TimeoutError):
                second.result(0.05)
            assert pool.loaded == [a]
        assert second.result() == [b]


def test_a_failed_load_is_tried_again():
    a, outcomes = sized("a", 6), [object(), None]

    def load(_folders):
        if not (translator := outcomes.pop()):
            raise NmtError("Damaged.")
        return translator

    pool = Pool(load, 10)
    with pytest.raises(NmtError), pool.using(a):
        pass
    with pool.using(a):
        assert pool.loaded == [a]
