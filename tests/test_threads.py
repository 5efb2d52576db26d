import itertools
import threading
import time

import pytest

from brainrec.threads import Latest, in_threads, one_ahead, shared_jobs


@pytest.mark.parametrize("jobs", [1, 2])
def test_items_made_ahead_come_in_order_and_so_do_their_errors(jobs):
    items = one_ahead((6 // k for k in (1, 2, 9, 0)), jobs)
    assert [next(items) for _ in range(3)] == [6, 3, 0]
    with pytest.raises(ZeroDivisionError):
        next(items)


def test_an_error_stops_the_work_within_other_threads_too():
    begun, done = threading.Event(), []

    def slowly(item):
        begun.set()
        time.sleep(0.01)
        done.append(item)

    def step(fails):
        if fails and begun.wait(60):
            raise ValueError
        list(in_threads(slowly, range(10_000), 2))

    with pytest.raises(ValueError):
        list(in_threads(step, [True, False], 2))
    assert len(done) < 10_000


@pytest.mark.parametrize("jobs", [1, 2, 3])
def test_calls_within_a_call_keep_to_its_cores_and_to_their_order(jobs):
    working, most = set(), []

    def leaf(item):
        working.add(item)
        most.append(len(working))
        time.sleep(0.002)
        working.remove(item)
        return item

    def step(number):
        return list(in_threads(leaf, [(number, k) for k in range(8)], jobs))

    expected = [[(number, k) for k in range(8)] for number in range(4)]
    assert list(in_threads(step, range(4), jobs)) == expected
    assert max(most) <= jobs


def test_one_step_gets_every_core_once_the_others_have_ended():
    all_three = threading.Barrier(3, timeout=60)

    def step(items):
        return sorted(in_threads(lambda _: all_three.wait(), range(items), 3))

    assert list(in_threads(step, [0, 3, 0], 3, at_once=2)) == [[], [0, 1, 2], []]


def test_no_more_items_are_begun_than_memory_allows():
    begun, most = set(), []

    def step(number):
        begun.add(number)
        list(in_threads(lambda _: time.sleep(0.002) or most.append(len(begun)), range(4), 4))
        begun.remove(number)

    list(in_threads(step, range(6), 4, at_once=2))
    assert max(most) <= 2


def test_threads_that_wait_for_a_value_lend_their_cores_to_it():
    kept, both = Latest(), threading.Barrier(2, timeout=60)

    def compute():
        return sorted(in_threads(lambda _: both.wait(), range(2), shared_jobs()))

    assert list(in_threads(lambda _: kept.get(None, compute), range(4), 2)) == [[0, 1]] * 4


def test_jobs_are_shared_only_within_a_call():
    assert shared_jobs() == 1
    for jobs in (1, 3):
        assert list(in_threads(lambda _: shared_jobs(), [0], jobs)) == [jobs]


def test_an_error_stops_items_that_are_made_ahead():
    begun, made = threading.Event(), itertools.count()

    def step(fails):
        if fails and begun.wait(60):
            raise ValueError
        for _ in one_ahead(itertools.islice(made, 10_000), 2):
            begun.set()
            time.sleep(0.01)

    with pytest.raises(ValueError):
        list(in_threads(step, [True, False], 2))
    assert next(made) < 10_000
