"""One search on several cores. The kernels and the FFT release the GIL."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  # Its BLAS must be loaded before the controller looks for it.
from threadpoolctl import ThreadpoolController

from brainrec.errors import SettingError

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def in_threads(
    work: Callable[[Item], Outcome], items: Sequence[Item], jobs: int | None
) -> Iterator[Outcome]:
    """Outcomes in order. `jobs=None` uses every core that the process may use."""
    threads = min(_cores() if jobs is None else check_jobs(jobs), len(items))
    # BLAS on one thread also makes results the same on any number of cores.
    with _blas().limit(limits=1):
        if threads <= 1:
            yield from map(work, items)
            return
        with ThreadPoolExecutor(threads) as pool:
            yield from pool.map(work, items)


def check_jobs(jobs: int) -> int:
    """As in joblib, -1 means every core."""
    if jobs < 1 and jobs != -1:
        raise SettingError(f"jobs is {jobs}. Give a number of cores, or leave it out to use all.")
    return _cores() if jobs == -1 else jobs


def _cores() -> int:
    import joblib

    return int(joblib.cpu_count())


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")
