"""The units of work. Each reads its own data and leaves its result in the store."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from threadpoolctl import threadpool_limits

from brainrec.eeg.trials import Trials
from brainrec.errors import BrainrecError, SettingError
from brainrec.search.tally import Tally
from brainrec.study.analysis import Analysis
from brainrec.study.config.paths import paths_in
from brainrec.study.running.finding import conclude
from brainrec.study.running.inputs import InputFile, unreadable_is_refused
from brainrec.study.running.store import Store, key_of, versions
from brainrec.study.running.task import AFTER_SEARCH, Task
from brainrec.study.saving.short_paths import ShortPaths


class Watcher:
    """Told how a run is going. This one says nothing."""

    def start(self, recipes: int, jobs: int, kept: int) -> None:
        """There are `recipes` to search in `jobs`; `kept` more were finished by earlier runs."""

    def doing(self, what: str) -> None:
        """A step has begun."""

    def advance(self, recipes: int) -> None:
        """This many more recipes are searched."""


@dataclass(frozen=True, eq=False)
class Work:
    """A task, bound to the bytes of its inputs and to the code that planned it.

    `names` are what the results call the inputs.
    """

    task: Task
    inputs: tuple[InputFile, ...]
    names: tuple[str, ...]
    code: dict[str, str]

    @cached_property
    def trials_key(self) -> str:
        contents = [file.sha256 for file in self.inputs]
        return key_of(self.code, contents, self.task.source.meaning())

    @cached_property
    def search_key(self) -> str:
        return key_of(self.trials_key, self.task.meaning())

    def part_key(self, part: int) -> str:
        return key_of(self.search_key, part, self.task.parts)

    @cached_property
    def reading_key(self) -> str:
        """Trials name their files in their account, which no search depends on."""
        return key_of(self.trials_key, self.names)

    @cached_property
    def finding_key(self) -> str:
        later = self.task.settings.model_dump(include=AFTER_SEARCH)
        return key_of(self.search_key, self.reading_key, later)

    def shortened(self, value: Any) -> Any:
        """With the inputs called by their names, and no folder above them."""
        names = {str(file.path): name for file, name in zip(self.inputs, self.names, strict=True)}
        return ShortPaths(names, paths_in(self.task.source.options))(value)


@dataclass(frozen=True)
class Job:
    """Search one part of the grid; or, with `part` None, whatever is left, and conclude."""

    work: Work
    part: int | None = None

    @property
    def key(self) -> str:
        return self.work.finding_key if self.part is None else self.work.part_key(self.part)

    def recipes_left(self, store: Store) -> int:
        task = self.work.task
        parts = range(task.parts) if self.part is None else [self.part]
        return task.recipes * sum(self.work.part_key(p) not in store for p in parts) // task.parts


class _LastRead:
    """The trials that this process read last, which its next job most likely needs as well."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.kept: dict[str, Trials] = {}

    def trials(self, work: Work, watcher: Watcher) -> Trials:
        with self.lock:
            # Reused workers may meet the same files again in another folder.
            key = key_of(work.reading_key, work.task.source.files)
            if key not in self.kept:
                self.kept.clear()
                watcher.doing(f"{work.task.name}: reading")
                with unreadable_is_refused():
                    trials = work.task.source.read()
                    for file in work.inputs:
                        file.check_unchanged()
                self.kept[key] = trials
            return self.kept[key]


_last_read = _LastRead()


def forget_trials() -> None:
    with _last_read.lock:
        _last_read.kept.clear()


def do_jobs(
    jobs: Sequence[Job], store: Store, threads: int, watcher: Watcher | None = None
) -> dict[str, BrainrecError]:
    """Do the jobs in turn. Returns the refusals, by the key of the finding that they prevent."""
    refusals: dict[str, BrainrecError] = {}
    for job in jobs:
        if job.work.code != versions():
            raise SettingError(
                f"A worker runs {versions()}, but this run has {job.work.code}."
                " Start the workers from the same environment, and again after any update."
            )
        if job.work.finding_key in refusals or job.key in store:
            continue
        try:
            # The order of a threaded sum varies, and results must not depend on the workers.
            with threadpool_limits(1):
                _do(job, store, threads, watcher or Watcher())
        except BrainrecError as error:
            refusals[job.work.finding_key] = error.with_traceback(None)
    return refusals


def _do(job: Job, store: Store, threads: int, watcher: Watcher) -> None:
    started, task = time.perf_counter(), job.work.task
    trials = task.selected(_last_read.trials(job.work, watcher))
    split = task.split(trials)
    analysis = task.analysis(trials, split)
    share = "" if job.part is None else f", part {job.part + 1} of {task.parts}"
    watcher.doing(f"{task.name}: searching {task.recipes:,} recipes{share}")
    parts = range(task.parts) if job.part is None else [job.part]
    tallies = [_tally(job.work, part, analysis, store, threads, watcher.advance) for part in parts]
    if job.part is None:
        watcher.doing(f"{task.name}: controls and review")
        finding = conclude(task, trials, split, analysis.conclude(tallies), threads)
        finding = replace(finding, entry=job.work.shortened(finding.entry))
        store.save(job.key, finding.packed(seconds=time.perf_counter() - started))


def _tally(
    work: Work,
    part: int,
    analysis: Analysis,
    store: Store,
    threads: int,
    progress: Callable[[int], None],
) -> Tally:
    if (saved := store.load(work.part_key(part))) is not None:
        return Tally(**saved)
    tally = analysis.search(part=part, parts=work.task.parts, jobs=threads, progress=progress)
    store.save(work.part_key(part), vars(tally))
    return tally
