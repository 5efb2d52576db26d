"""Work on several cores of one process. The kernels and the FFT release the GIL."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextvars import ContextVar
from functools import cache
from itertools import islice
from threading import Event, Lock
from typing import Any, Generic, TypeVar

from brainrec.errors import SettingError

SAMPLES_AT_ONCE = 700_000_000  # At 250 Hz, their spectra up to 40 Hz take about a gigabyte.

Item = TypeVar("Item")
Value = TypeVar("Value")

_signals: ContextVar[tuple[Event, ...]] = ContextVar("abandoned", default=())


def in_threads(
    work: Callable[[Item], Value], items: Sequence[Item], jobs: int | None
) -> Iterator[Value]:
    """`work` of each item, in order. `jobs=None` uses every core that the process may use.

    After an interrupt or an error no further item begins, nor any of a call within `work`.
    """
    threads, abandoned = min(check_jobs(jobs), len(items)), Event()
    signals = (*_signals.get(), abandoned)

    def unless_abandoned(item: Item) -> Value:
        if any(signal.is_set() for signal in signals):
            raise CancelledError
        return work(item)

    with one_blas_thread():
        if threads <= 1:
            yield from map(unless_abandoned, items)
            return
        with ThreadPoolExecutor(threads, initializer=_signals.set, initargs=(signals,)) as pool:
            try:
                yield from pool.map(unless_abandoned, items)
            finally:
                abandoned.set()


def is_large(samples: int) -> bool:
    """Whether two threads may not each work on all of so many samples."""
    return within_memory(2, samples) == 1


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
            yield made[0]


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
        with self._lock:
            if self._kept is None or self._kept[0] != key:
                self._kept = None  # Frees the old value before the new one is made.
                self._kept = key, compute()
            return self._kept[1]


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  # Its BLAS must be loaded before the controller looks.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
