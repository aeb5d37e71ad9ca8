import math
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from nmt_cli.search import scheduler
from nmt_cli.search.request import Request
from nmt_cli.search.scheduler import Scheduler
from tests.search.table import EOS, TableEngine, expected_for, found_for, random_table

TABLE = random_table(6)


def mixed_requests(seed, count):
    rng = random.Random(seed)
    return [
        Request(
            source=(seed, number, *[1] * rng.randrange(4)),
            cap=rng.randint(2, 9),
            beam=rng.choice([1, 2, 5]),
            prefix=tuple(rng.choices(range(1, 6), k=rng.choice([0, 0, 1, 3]))),
            traced=rng.random() < 0.1,
        )
        for number in range(count)
    ]


def assert_searched(requests):
    for request in requests:
        assert found_for(request) == pytest.approx(expected_for(TABLE, request), abs=1e-4)
        assert len(request.prefix_logprobs) == len(request.prefix)


def endless(*_):
    return [1e-30, 0.5, 0.5]


@pytest.mark.parametrize(("streams", "rows"), [(1, 1), (1, 20), (3, 20), (1, 1000)])
def test_requests_with_different_options_share_refilled_batches(streams, rows):
    requests, ages = mixed_requests(0, 60), []
    engine = TableEngine(TABLE, streams, rows, lambda rows: ages.append({len(p) for _, p in rows}))
    Scheduler(engine).run(requests)
    assert_searched(requests)
    assert any(len(batch) > 1 for batch in ages) == (rows == 20)


def test_a_whole_target_is_scored_beside_a_search():
    scored, others = Request((7,), prefix=(3, 1, EOS)), mixed_requests(1, 5)
    Scheduler(TableEngine(TABLE)).run([scored, *others])
    expected = [math.log(TABLE((7,), scored.prefix[:n])[t]) for n, t in enumerate(scored.prefix)]
    assert scored.prefix_logprobs == pytest.approx(expected)
    assert_searched(others)


def test_a_second_caller_joins_the_running_batch():
    running, shared = threading.Event(), threading.Event()

    def table(source, prefix):  # The first sentence ends only once it has had company.
        running.set()
        return [1, 0, 0] if shared.is_set() and prefix else endless()

    def step(rows):
        if {source for source, _ in rows} >= {(1,), (2,)}:
            shared.set()

    queue = Scheduler(TableEngine(table, on_step=step))
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(queue.run, [Request((1,), cap=3000), Request((3,), cap=2)])
        running.wait()
        queue.run([Request((2,), cap=3)])
        first.result()
    assert shared.is_set()


def test_a_lone_sentence_needs_no_thread():
    threads = set()
    engine = TableEngine(TABLE, on_step=lambda _: threads.add(threading.current_thread()))
    Scheduler(engine).run(requests := mixed_requests(0, 1))
    assert_searched(requests)
    assert threads == {threading.current_thread()}


def test_many_callers_get_their_own_results():
    queue, calls = Scheduler(TableEngine(TABLE, 2, 20)), [mixed_requests(n, 15) for n in range(6)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(queue.run, calls))
    assert_searched([request for call in calls for request in call])


def test_batch_size_limits_the_sentences_in_a_batch():
    sizes = []
    engine = TableEngine(TABLE, on_step=lambda rows: sizes.append(len({s for s, _ in rows})))
    Scheduler(engine).run([Request((n,), 6, 3, batch_size=4) for n in range(30)])
    assert max(sizes) == 4


def test_an_interruption_stops_every_stream(monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(scheduler, "_PROGRESS_SECONDS", 0.001)
    requests, queue = (
        [Request((n,), cap=3000) for n in range(12)],
        Scheduler(TableEngine(endless, 3, 2)),
    )
    with pytest.raises(KeyboardInterrupt):
        queue.run(requests, interrupt)
    for thread in threading.enumerate():
        if thread.name == "nmt-stream":
            thread.join()
    assert not any(request.finished for request in requests)
    queue.run([later := Request((1,), cap=3)])
    assert later.finished


def test_a_batch_halves_when_memory_runs_out():
    def step(rows):
        if len(rows) > most:
            refusals.append(rows)
            raise RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED")

    queue, most, refusals = Scheduler(TableEngine(TABLE, 2, on_step=step)), 12, []
    queue.run(requests := mixed_requests(2, 40))
    assert refusals
    assert_searched(requests)
    most = 4  # Less than one beam.
    with pytest.raises(RuntimeError, match="ALLOC_FAILED"):
        queue.run(mixed_requests(2, 40))


def test_an_error_ends_its_call_and_leaves_the_scheduler_usable():
    def table(source, prefix):
        return 1 / 0 if source[:2] == (3, 20) else TABLE(source, prefix)

    queue = Scheduler(TableEngine(table, 2, 10))
    with pytest.raises(ZeroDivisionError):
        queue.run(mixed_requests(3, 40))
    queue.run(requests := mixed_requests(4, 10), (shares := []).append)
    assert_searched(requests)
    assert shares[-1] == 1
