import math
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from nmt_cli.engines.interface import Pair
from nmt_cli.search import lane, scheduler
from nmt_cli.search.request import CancelledError, Request
from nmt_cli.search.scheduler import Scheduler
from nmt_cli.search.tracer import Tracer
from tests.search.table import EOS, TableEngine, expected_for, found_for, random_table

TABLE = random_table(6)


@pytest.fixture(autouse=True)
def _quick_polls(monkeypatch):
    monkeypatch.setattr(lane, "_POLL_SECONDS", 0.001)


def mixed_requests(seed, count):
    rng = random.Random(seed)
    return [
        Request(
            source=(seed, number, *[1] * rng.randrange(4)),
            cap=rng.randint(2, 9),
            beam=rng.choice([1, 2, 5]),
            prefix=tuple(rng.choices(range(1, 6), k=rng.choice([0, 0, 1, 3]))),
            observer=Tracer() if rng.random() < 0.1 else None,
        )
        for number in range(count)
    ]


def logprobs_of(source, target):
    return [math.log(TABLE(source, target[:n])[token]) for n, token in enumerate(target)]


def assert_searched(requests):
    for request in requests:
        assert found_for(request) == pytest.approx(expected_for(TABLE, request), abs=1e-4)
        assert request.prefix_logprobs == pytest.approx(logprobs_of(request.source, request.prefix))
        if request.observer:
            assert len(request.observer.steps) == max(len(h.tokens) for h in request.finished)


def endless(*_):
    return [1e-30, 0.5, 0.5]


@pytest.mark.parametrize(("streams", "rows"), [(1, 1), (1, 20), (3, 20), (1, 1000)])
def test_requests_with_different_options_share_refilled_batches(streams, rows):
    requests, ages = mixed_requests(0, 60), []
    engine = TableEngine(TABLE, streams, rows, lambda rows: ages.append({len(p) for _, p in rows}))
    Scheduler(engine).run(requests)
    assert_searched(requests)
    assert any(len(batch) > 1 for batch in ages) == (rows == 20)


def test_pairs_are_forced_in_batches_that_halve_when_memory_runs_out():
    def step(rows):
        sizes.append(len(rows))
        if len(rows) > 20:
            raise MemoryError

    pairs, sizes, shares = [Pair((n,), (3, 1, 2, EOS)[n % 4 :]) for n in range(50)], [], []
    results = Scheduler(TableEngine(TABLE, 2, on_step=step)).force(pairs, shares.append)
    for pair, forced in zip(pairs, results, strict=True):
        assert forced.logprobs == pytest.approx(logprobs_of(*pair))
    assert max(sizes) > 20
    assert shares[-1] == 1


def test_forcing_can_be_cancelled():
    cancel = Event()
    queue = Scheduler(TableEngine(TABLE, rows=1, on_step=lambda _: cancel.set()))
    with pytest.raises(CancelledError):
        queue.force([Pair((1,), (EOS,))] * 1000, cancel=cancel)


def test_a_second_caller_joins_the_running_batch():
    running, shared = Event(), Event()

    def table(source, prefix):  # The first sentence ends only once it has had company.
        running.set()
        return [1, 0, 0] if shared.is_set() and prefix else endless()

    def step(rows):
        if {source for source, _ in rows} >= {(1,), (2,)}:
            shared.set()

    queue = Scheduler(TableEngine(table, on_step=step))
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(queue.run, [Request((1,), cap=10**6), Request((3,), cap=2)])
        running.wait()
        queue.run([Request((2,), cap=3)])
        first.result()
    assert shared.is_set()


def beside_an_endless_call(size, requests):
    """Search `requests` while a call of `size` runs. Returns the sources of each step."""

    def step(rows):
        steps.append({source[0] for source, _ in rows})
        running.set()

    steps, running, cancel = [], Event(), Event()
    queue = Scheduler(TableEngine(endless, rows=2, on_step=step))
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(queue.run, [Request((1,), 10**6) for _ in range(size)], None, cancel)
        running.wait()
        queue.run(requests)
        cancel.set()
    assert isinstance(other.exception(), CancelledError)
    return steps


def test_a_long_call_pauses_for_a_short_one(monkeypatch):
    monkeypatch.setattr(scheduler, "_LONGEST_PAUSE", 1e6)
    steps = beside_an_endless_call(20, [Request((2,), cap=200)])
    first, last = steps.index({2}), len(steps) - steps[::-1].index({2})
    assert steps.count({2}) == 200
    assert steps[first:last].count({1}) <= 1  # The step that it had begun.


@pytest.mark.parametrize(
    ("kind", "count", "length", "beam"),
    [
        ("source", 1, 200, 1),
        ("source", 12, 100, 5),
        ("source", 1, 20, 200),
        ("prefix", 2, 200, 1),
        ("forced source", 2, 200, 1),
        ("forced target", 1, 200, 1),
        ("forced target", 12, 100, 1),
    ],
)
def test_a_short_call_waits_for_no_step_of_a_call_with_many_tokens(kind, count, length, beam):
    """The long call's first step lasts until the short call returns, and has no right of way."""

    def step(rows):
        if rows[0][0][0] == 1:
            running.set()
            holders.append(scheduler._right_of_way._holders)
            assert returned.wait(20)

    def call(token, count, length, beam):
        long, short = (token,) * length, (token,)
        if kind.startswith("forced"):
            pair = Pair(long, short) if kind == "forced source" else Pair(short, long)
            return queue.force([pair] * count)
        source, prefix = (long, ()) if kind == "source" else (short, long)
        return queue.run([Request(source, 2, beam, prefix) for _ in range(count)])

    running, returned, holders = Event(), Event(), []
    queue = Scheduler(TableEngine(endless, on_step=step))
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(call, 1, count, length, beam)
        running.wait()
        call(2, 2, 1, 1)
        returned.set()
        other.result()
    assert holders[0] == 0


def test_short_calls_cannot_starve_a_long_one():
    beside_an_endless_call(1, long := [Request((2,), cap=5) for _ in range(20)])
    assert all(request.finished for request in long)


def test_long_calls_take_turns():
    queue, running, cancel = Scheduler(TableEngine(endless, rows=4)), Event(), Event()
    first, second = ([Request((1,), cap=3) for _ in range(count)] for count in (20_000, 20))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(queue.run, first, lambda _: running.set(), cancel)
        running.wait()
        queue.run(second)
        cancel.set()
    assert second[-1].finished
    assert not first[-1].finished


def test_a_lone_sentence_can_be_cancelled():
    cancel, request = Event(), Request((1,), cap=3000)
    with pytest.raises(CancelledError):
        Scheduler(TableEngine(endless, on_step=lambda _: cancel.set())).run([request], None, cancel)
    assert not request.finished


def test_an_error_harms_no_other_call_in_its_batch():
    def table(source, prefix):
        return 1 / 0 if source == (2,) else [1, 0, 0] if shared.is_set() and prefix else endless()

    def step(rows):
        running.set()
        if {source for source, _ in rows} >= {(1,), (2,)}:
            shared.set()

    running, shared = Event(), Event()
    queue, sound = Scheduler(TableEngine(table, on_step=step)), Request((1,), cap=10**6)
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(queue.run, [sound, Request((3,))])
        running.wait()
        with pytest.raises(ZeroDivisionError):
            queue.run([Request((2,))])
        other.result()
    assert sound.finished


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


def test_an_interruption_stops_every_stream():
    def interrupt(_):
        raise KeyboardInterrupt

    requests = [Request((n,), cap=10**6) for n in range(12)]
    queue = Scheduler(TableEngine(endless, 3, 2))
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
