import threading
import time

import pytest

from brainrec.threads import in_threads, one_ahead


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
