"""A whole run: plan it, do the jobs that are left, and publish the results."""

import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import Any

from brainrec.eeg.identity import Signatures
from brainrec.errors import BrainrecError, DataError, SettingError
from brainrec.search.threads import check_jobs
from brainrec.study.checks.new_data import copied_subjects
from brainrec.study.config.sweep import shown
from brainrec.study.running.dispatch import (
    Refusals,
    Workers,
    dask_workers,
    run_locally,
    share,
    spread,
)
from brainrec.study.running.experiment import Experiment
from brainrec.study.running.finding import Finding
from brainrec.study.running.inputs import Inputs
from brainrec.study.running.jobs import Job, Watcher, Work
from brainrec.study.running.simulated import ensure_simulated, rehearsed
from brainrec.study.running.store import key_of, versions
from brainrec.study.running.task import Task
from brainrec.study.running.tasks import Failure, plan_tasks
from brainrec.study.saving.exports import file_stem, write_records
from brainrec.study.saving.folder import ResultsFolder
from brainrec.study.saving.results import CONFIG, RESULTS, TRIED, Results, load_results
from brainrec.study.saving.serialise import with_arrays
from brainrec.study.saving.short_paths import short_names
from brainrec.study.saving.writer import saved_config, write_json, write_results


@dataclass(frozen=True)
class Published:
    """`earlier` is where the folder's previous results were moved, if they differed."""

    results: Results
    earlier: Path | None


class Run:
    """Making one checks the config against the files and the folder.

    It writes only the config's simulated study, and if `dry` not even that.
    """

    def __init__(
        self,
        experiment: Experiment,
        *,
        out: str | PathLike[str] | None = None,
        jobs: int | None = None,
        watcher: Watcher | None = None,
        dry: bool = False,
    ) -> None:
        self.started = time.perf_counter()
        self.experiment, self.watcher = experiment, watcher or Watcher()
        self.cores, self.worker_threads = check_jobs(-1 if jobs is None else jobs), jobs or 1
        default = Path("results", file_stem(experiment.name.lower()))
        self.folder = ResultsFolder(default if out is None else Path(out).expanduser())
        self.folder.check()
        if dry:
            experiment = self.experiment = rehearsed(experiment)
        if asked := experiment.config.simulate:
            ensure_simulated(asked.simulation(), asked.folder)
        planned = plan_tasks(experiment)
        self.tasks, self.failures = planned.ready, planned.failures
        self.inputs = Inputs(self.cores)
        self.names = short_names(file for task in self.tasks for file in task.source.files)

    def check_designs(self) -> None:
        """Make each split from the events alone, and fail the analyses that a run would refuse."""
        sound = []
        for task in self.tasks:
            try:
                task.split(task.selected(task.source.outline()))
                sound.append(task)
            except BrainrecError as error:
                self.failures.append(Failure(task.identity, error))
        if not sound:
            raise self.failures[0].error
        self.tasks = sound

    def shareable(self) -> list[tuple[Task, int | None]]:
        """The jobs that need no other: a part of a large search, or a small analysis whole."""
        return [(t, part) for t in self.tasks for part in (range(t.parts), [None])[t.parts == 1]]

    def do_shard(self, shard: int, shards: int) -> int:
        """Do one share of the jobs, and return their number. It reads only their inputs."""
        mine = share(self.shareable(), shard, shards)
        works = self._bind(list(dict.fromkeys(task for task, _ in mine)))
        jobs = [Job(works[task], part) for task, part in mine if task in works]
        self.folder.claim()
        self._announce(jobs)
        self._note(
            run_locally(self._left(jobs), self.folder.store, self.cores, self.watcher), works
        )
        return len(jobs)

    def complete(
        self, *, scheduler: str | None = None, draw: Callable[[Path], object] | None = None
    ) -> Published:
        """Do every job that is left, and write the results. `draw` adds the report to a folder."""
        with dask_workers(scheduler) if scheduler else nullcontext() as workers:
            works = self._bind(self.tasks)
            self.folder.claim()
            if workers:
                self._on_dask(works, workers)
            else:
                jobs = [Job(work) for work in works.values()]
                self._announce(jobs)
                left = self._left(jobs)
                self._note(run_locally(left, self.folder.store, self.cores, self.watcher), works)
        if not works:
            raise self.failures[0].error
        self._fail_copied_subjects(works)
        return self._publish(list(works.values()), draw)

    def _fail_copied_subjects(self, works: dict[Task, Work]) -> None:
        """Each subject was read alone, so only now can one be seen to repeat another's trials."""
        groups: dict[str, dict[str, Task]] = {}
        for task in works:
            if task.identity.subject:
                groups.setdefault(task.identity.group, {})[task.name] = task
        for members in (group for group in groups.values() if len(group) > 1):
            signatures = {name: self._signatures(works[task]) for name, task in members.items()}
            for name, error in copied_subjects(signatures).items():
                self.failures.append(Failure(members[name].identity, error))
                del works[members[name]]

    def _signatures(self, work: Work) -> Signatures:
        found = self._finding(work)
        return Signatures.stored(with_arrays(found.entry["signatures"], found.arrays))

    def _on_dask(self, works: dict[Task, Work], workers: Workers) -> None:
        def do(jobs: Sequence[Job]) -> None:
            """Each goes alone, so that one large search spreads out."""
            self.watcher.doing("waiting for Dask's workers")
            alone, store = [[job] for job in self._left(jobs)], self.folder.store
            self._note(spread(alone, store, self.worker_threads, self.watcher, workers), works)

        first = [Job(works[task], part) for task, part in self.shareable() if task in works]
        self._announce(first)
        do(first)
        do([Job(work) for work in works.values()])

    def _bind(self, tasks: Sequence[Task]) -> dict[Task, Work]:
        works = {}
        for task in tasks:
            try:
                names = tuple(self.names[str(file)] for file in task.source.files)
                works[task] = Work(task, self.inputs.of(task.source.files), names, versions())
            except DataError as error:
                self.failures.append(Failure(task.identity, error))
        return works

    def _left(self, jobs: Sequence[Job]) -> list[Job]:
        """Each once, as analyses that differ only in name or priors have the same jobs."""
        store, distinct = self.folder.store, {job.key: job for job in jobs}.values()
        concluded = {key for key in {job.work.finding_key for job in jobs} if key in store}
        return [j for j in distinct if j.work.finding_key not in concluded and j.key not in store]

    def _announce(self, jobs: Sequence[Job]) -> None:
        left = self._left(jobs)
        recipes = sum(job.recipes_left(self.folder.store) for job in left)
        self.watcher.start(recipes, len(left), len({job.key for job in jobs}) - len(left))

    def _note(self, refusals: Refusals, works: dict[Task, Work]) -> None:
        for task, work in list(works.items()):
            if work.finding_key in refusals:
                self.failures.append(Failure(task.identity, refusals[work.finding_key]))
                del works[task]

    def _finding(self, work: Work) -> Finding:
        packed = self.folder.store.load(work.finding_key)
        if packed is None:
            raise SettingError(
                f"The finished job of {work.task.name!r} is not in {self.folder.path}. Every worker"
                " must see that folder under the same path. Run again."
            )
        return Finding.unpacked(packed)

    def _publish(self, works: list[Work], draw: Callable[[Path], object] | None) -> Published:
        self.watcher.doing("writing the results")
        with self.folder.staging() as staged:
            content = write_results(staged, self.experiment, works, self._finding, self.failures)
            config = saved_config(self.experiment, works, content, self.folder.path)
            (staged / CONFIG).write_text(config, encoding="utf-8")
            experiment = key_of({k: v for k, v in content.items() if k != "timings"})
            content["timings"]["run_s"] = round(time.perf_counter() - self.started, 3)
            write_json(staged / RESULTS, content)
            tried = self.folder.record_tried(list(map(_tried, works, content["analyses"])))
            write_json(staged / TRIED, tried)
            write_records(staged / "tables" / "tried.csv", tried)
            try:
                if draw:
                    self.watcher.doing("drawing the report")
                    draw(staged)
            except OSError:
                raise
            except Exception:
                self.folder.publish(staged, experiment)  # a fault in a figure costs no results
                raise
            earlier = self.folder.publish(staged, experiment)
            return Published(load_results(self.folder.path), earlier)


def _tried(work: Work, entry: dict[str, Any]) -> dict[str, Any]:
    """What identifies a search leaves out the code, so an update does not list it again."""
    task, contents = work.task, [file.sha256 for file in work.inputs]
    grids = [grid.model_dump(exclude_none=True) for grid in task.settings.grid or ()]
    return {
        "first_run": f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC",
        "name": task.name,
        "seed": task.settings.seed,
        "recipes": entry["recipes"],
        "best_rate": entry["best"]["rate"],
        "held_out_rate": entry["held_out"]["rate"],
        "p_value": (entry["permutation"] or {}).get("p_value"),
        "epoch_s": shown(task.settings.data.epoch_s),
        "split": shown(task.settings.split.model_dump(exclude_defaults=True) or "within_subject"),
        "grid": shown(grids),
        "data": key_of(contents)[:12],
        "search": key_of(contents, task.source.meaning(), task.meaning())[:12],
    }
