"""Work on several cores of one process. The kernels and the FFT release the GIL."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import count, islice
from threading import Condition, Event, Lock
from typing import Any, Generic, NamedTuple, TypeVar

from brainrec.errors import SettingError

SAMPLES_AT_ONCE = 700_000_000  # At 250 Hz, their spectra up to 40 Hz take about a gigabyte.

Item = TypeVar("Item")
Value = TypeVar("Value")

# An item's number, after those of the items that it is within. One core works in this order.
Place = tuple[int, ...]


class _Cores:
    """What a call of `in_threads` shares with the calls within it."""

    def __init__(self, jobs: int) -> None:
        self.jobs, self._free, self._lock = jobs, jobs, Lock()
        self._waiting: dict[Condition, Place] = {}

    def take(self, place: Place) -> None:
        """Wait for a core. A free one goes to the earliest place."""
        with (turn := Condition(self._lock)):
            self._waiting[turn] = place
            turn.wait_for(lambda: self._next() is turn)
            del self._waiting[turn]
            self._add(-1)

    def give_back(self) -> None:
        with self._lock:
            self._add(1)

    def _add(self, cores: int) -> None:
        self._free += cores
        if turn := self._next():
            turn.notify()

    def _next(self) -> Condition | None:
        waiting = self._waiting
        return min(waiting, key=waiting.__getitem__) if self._free and waiting else None


class _Within(NamedTuple):
    """The item that a thread works on. Any of `abandoned` says that its result is not wanted."""

    cores: _Cores | None = None
    place: Place = ()
    abandoned: tuple[Event, ...] = ()


_OUTSIDE = _Within()
_within = ContextVar("within", default=_OUTSIDE)


def in_threads(
    work: Callable[[Item], Value],
    items: Sequence[Item],
    jobs: int | None,
    *,
    at_once: int | None = None,
) -> Iterator[Value]:
    """`work` of each item, in order. `jobs=None` uses every core that the process may use.

    Calls within `work` share the same cores, so a later item fills what an earlier one leaves
    idle. `at_once` bounds the items that are begun and not finished, for their memory.
    After an interrupt or an error no further item begins, nor any of a call within `work`.
    """
    jobs, outer, abandoned = check_jobs(jobs), _within.get(), Event()
    cores = outer.cores or _Cores(jobs)

    def on_a_core(number: int, item: Item) -> Value:
        place = (*outer.place, number)
        _within.set(_Within(cores, place, (*outer.abandoned, abandoned)))
        cores.take(place)
        try:
            return work(_unless_abandoned(item))
        finally:
            cores.give_back()

    with one_blas_thread():
        if jobs == 1 or not items:
            yield from map(work, map(_unless_abandoned, items))
            return
        with _core_lent(), ThreadPoolExecutor(min(jobs, at_once or jobs)) as pool:
            try:
                yield from pool.map(on_a_core, count(), items)
            finally:
                abandoned.set()


def shared_jobs() -> int:
    """The `jobs` of the outermost `in_threads` that this is called within, or 1 outside any."""
    cores = _within.get().cores
    return cores.jobs if cores else 1


def _unless_abandoned(item: Item) -> Item:
    if any(signal.is_set() for signal in _within.get().abandoned):
        raise CancelledError
    return item


@contextmanager
def _core_lent() -> Iterator[None]:
    """Let other items have this thread's core, if it has one, while it waits."""
    cores, place, _ = _within.get()
    if cores:
        cores.give_back()
    try:
        yield
    finally:
        if cores:
            cores.take(place)


def within_memory(jobs: int | None, samples: int) -> int:
    """How many threads may each work on all of so many samples."""
    return min(check_jobs(jobs), max(SAMPLES_AT_ONCE // samples, 1))


def one_ahead(items: Iterator[Item], jobs: int) -> Iterator[Item]:
    """The same items. With a second core, each is made while the one before is in use."""
    if jobs <= 1:
        yield from items
        return
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(list, islice(items, 1))
        while made := coming.result():
            coming = pool.submit(list, islice(items, 1))
            yield _unless_abandoned(made[0])


def one_blas_thread() -> Any:
    """The order of a threaded sum varies, and results must not depend on the number of cores."""
    return _blas().limit(limits=1)


def check_jobs(jobs: int | None) -> int:
    """The number of cores to use. None means all, and so does -1, as in joblib."""
    if jobs is None or jobs == -1:
        import joblib

        return int(joblib.cpu_count())
    if jobs < 1:
        raise SettingError(f"jobs is {jobs}. Give a number of cores, or leave it out to use all.")
    return jobs


class Latest(Generic[Value]):
    """A cache of one value. The first thread to ask computes it, while the others wait."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._kept: tuple[object, Value] | None = None

    @property
    def busy(self) -> bool:
        return self._lock.locked()

    def get(self, key: object, compute: Callable[[], Value]) -> Value:
        if not self._lock.acquire(blocking=False):
            with _core_lent():
                self._lock.acquire()
        try:
            if self._kept is None or self._kept[0] != key:
                self._kept = None  # Frees the old value before the new one is made.
                self._kept = key, compute()
            return self._kept[1]
        finally:
            self._lock.release()


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  # Its BLAS must be loaded before the controller looks.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
