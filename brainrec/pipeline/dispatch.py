"""Where jobs run: here on threads, in joblib's processes, or on a Dask cluster."""

import os
import re
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar

from brainrec.errors import BrainrecError, SettingError
from brainrec.pipeline.folder import Store
from brainrec.pipeline.jobs import Job, Watcher, do_jobs, forget_trials, seconds_left

# Starting processes takes seconds, which less work than this does not win back.
WORTH_PROCESSES_S = 8
CONNECT_S = 10
LOOK_FOR_PARENT_S = 0.2

Item = TypeVar("Item")
Refusals = dict[str, BrainrecError]
Outcome = tuple[int, Refusals]
Call = Callable[[], Outcome]
# Makes the calls elsewhere, and gives their outcomes as they finish.
Workers = Callable[[Sequence[Call]], Iterator[Outcome]]


def parse_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise SettingError(f"--shard is {text!r}. Give I/N with I from 1 to N, such as 1/3.")
    return int(found[1]), int(found[2])


def share(items: Sequence[Item], shard: int, shards: int) -> Sequence[Item]:
    """A stretch and not every Nth, so that a shard's jobs mostly read the same recordings."""
    first, last = (-(-len(items) * n // shards) for n in (shard - 1, shard))
    return items[first:last]


def run_locally(jobs: Sequence[Job], store: Store, cores: int, watcher: Watcher) -> Refusals:
    """Jobs that read the same trials stay together. One such batch needs no other process."""
    batches: dict[str, list[Job]] = {}
    for job in jobs:
        batches.setdefault(job.task.reading_key, []).append(job)
    seconds = seconds_left(jobs, store)
    # Trials in memory would have to be copied into every process.
    from_files = all(job.task.inputs for job in jobs)
    if not from_files or min(cores, len(batches)) <= 1 or seconds < WORTH_PROCESSES_S:
        try:
            in_order = [job for batch in batches.values() for job in batch]
            return do_jobs(in_order, store, cores, watcher)
        finally:
            forget_trials(in_background=cores > 1)

    from joblib import Parallel, delayed, parallel_config

    processes = min(cores, len(batches))

    def in_processes(calls: Sequence[Call]) -> Iterator[Outcome]:
        parallel = Parallel(return_as="generator_unordered", batch_size=1, pre_dispatch="all")
        return parallel(delayed(call)() for call in calls)

    start = {"initializer": _start_worker, "initargs": (os.getpid(), Path.cwd(), dict(os.environ))}
    try:
        with parallel_config(backend="loky", n_jobs=processes, inner_max_num_threads=1, **start):
            return spread(list(batches.values()), store, cores // processes, watcher, in_processes)
    except BrokenExecutor:
        raise BrainrecError(
            "A worker was killed, most often for lack of memory. Finished jobs are kept:"
            " run again, with fewer --jobs."
        ) from None


def _start_worker(parent: int, *inherited: object) -> None:
    """joblib reuses workers only for equal arguments, so `inherited` is never out of date."""
    _end_with_parent(parent)


def _end_with_parent(parent: int) -> None:
    """Stop this worker once its parent has gone, however that ended."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(LOOK_FOR_PARENT_S)
        os.kill(os.getpid(), signal.SIGTERM)

    # On Windows the parent may be a launcher, and its number never changes.
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


@contextmanager
def dask_workers(address: str) -> Iterator[Workers]:
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError:
        raise SettingError("--scheduler needs Dask: pip install 'brainrec[cluster]'.") from None
    try:
        client = Client(address, timeout=CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SettingError(
            f"No Dask scheduler answers at {address!r} ({error}). Start one with `dask scheduler`,"
            " and give the address that it prints."
        ) from None

    def on_workers(calls: Sequence[Call]) -> Iterator[Outcome]:
        # All are sent at once, so that workers that join later find work.
        futures = [client.submit(call, pure=False) for call in calls]
        return (future.result() for future in as_completed(futures, loop=client.loop))

    with client:
        try:
            yield on_workers
        except KilledWorker:
            raise BrainrecError(
                "One job killed several Dask workers in turn, most often for lack of memory."
                " Finished jobs are kept: give the workers what --dry-run asks for, and run again."
            ) from None
        except Exception as error:
            if isinstance(error, CancelledError) or client.status != "running":
                raise BrainrecError(
                    f"The Dask scheduler at {address!r} stopped answering. Finished jobs are kept:"
                    " start it again, and run again."
                ) from None
            raise


def spread(
    batches: list[list[Job]], store: Store, threads: int, watcher: Watcher, workers: Workers
) -> Refusals:
    seconds = [seconds_left(batch, store) for batch in batches]
    calls = [partial(_do_batch, n, batch, store, threads) for n, batch in enumerate(batches)]
    refusals: Refusals = {}
    for done, (number, refused) in enumerate(workers(calls), start=1):
        refusals |= refused
        watcher.advance(seconds[number])
        watcher.doing(f"{batches[number][0].task.name}: finished {done} of {len(batches)}")
    return refusals


def _do_batch(number: int, jobs: list[Job], store: Store, threads: int) -> Outcome:
    return number, do_jobs(jobs, store, threads)
