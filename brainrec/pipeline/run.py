"""A whole run: plan it, do the jobs that are left, and publish the results."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from os import PathLike
from pathlib import Path

from brainrec.analyses.group import copied_subjects, group_results, holm_corrected
from brainrec.analyses.result import Result
from brainrec.errors import BrainrecError, DataError, SettingError
from brainrec.pipeline import writer
from brainrec.pipeline.dispatch import Refusals, Workers, dask_workers, run_locally, share, spread
from brainrec.pipeline.estimate import cost, publishing_s
from brainrec.pipeline.experiment import Experiment, ensure_simulated, rehearsed
from brainrec.pipeline.folder import ResultsFolder, key_of, versions
from brainrec.pipeline.jobs import Job, Watcher, seconds_left, stored_result
from brainrec.pipeline.planning import Failure, plan_tasks
from brainrec.pipeline.results import CONFIG, RESULTS, TRIED, Results, load_results
from brainrec.pipeline.sources import Inputs
from brainrec.pipeline.tables import file_stem, write_records, write_run_tables
from brainrec.threads import check_jobs

Draw = Callable[[Path], object]


class Run:
    """Making one checks the config against the files and the folder.

    It writes only the config's simulated study, and if `dry` not even that. An analysis that
    fails moves from `tasks` to `failures`.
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
        self.tasks, self.failures = plan_tasks(experiment)
        # Kept apart from a task's inputs, which say what its trials are.
        distances = [task.settings.distances for task in self.tasks]
        self.model_tables = {each.model for each in distances if each and each.model}
        files = [file for task in self.tasks for file in task.source.files]
        self.inputs = Inputs([*files, *self.model_tables], self.cores)

    def check_designs(self) -> None:
        """Make each split from the events alone, and fail the analyses that a run would refuse."""
        errors = {}
        for task in self.tasks:
            try:
                split = task.split(outline := task.selected(task.source.outline()))
                for decoder in task.decoders:
                    decoder.check_classes(outline, split)
            except BrainrecError as error:
                errors[task.name] = error
        self._fail(errors)
        if not self.tasks:
            raise self.failures[0].error

    def shareable(self) -> list[Job]:
        """The jobs that need no other: a part of a large search, or a small analysis whole."""
        jobs = []
        for task in self.tasks:
            jobs += [Job(task, k) for k in range(task.parts)] if task.parts > 1 else [Job(task)]
        return jobs

    def do_shard(self, shard: int, shards: int) -> int:
        """Do one share of the jobs, and return their number. It reads only their inputs."""
        mine = {(job.task.name, job.part) for job in share(self.shareable(), shard, shards)}
        names = {name for name, _ in mine}
        self.tasks = [task for task in self.tasks if task.name in names]
        self._add_checksums()
        jobs = [job for job in self.shareable() if (job.task.name, job.part) in mine]
        self.folder.claim()
        self._here(jobs)
        return len(jobs)

    def complete(
        self, *, scheduler: str | None = None, draw: Draw | None = None
    ) -> tuple[Results, Path | None]:
        """Do every job that is left, and write the results. `draw` adds the report to a folder.

        Also returns where the folder's previous results were moved, if they differed.
        """
        if scheduler and self.experiment.trials:
            raise SettingError(
                "Dask's workers read their own recordings, and these trials are in memory. Give"
                " files, or leave out the scheduler."
            )
        with dask_workers(scheduler) if scheduler else nullcontext() as workers:
            self._add_checksums()
            self.folder.claim()
            if workers:
                self._on_dask(workers)
            else:
                self._here([Job(task) for task in self.tasks], then_s=publishing_s(self.tasks))
        if not self.tasks:
            raise self.failures[0].error
        store = self.folder.store
        outlines = [stored_result(task, store)[0].without_counts() for task in self.tasks]
        # Each subject was read alone, so only now can one be seen to repeat another's trials.
        self._fail(copies := copied_subjects(outlines))
        return self._publish(holm_corrected([o for o in outlines if o.name not in copies]), draw)

    def _add_checksums(self) -> None:
        errors = {}
        self.inputs.of(self.model_tables)  # Now, as they may be edited during a long run.
        for at, task in enumerate(self.tasks):
            try:
                inputs = self.inputs.of(task.source.files)
                self.tasks[at] = replace(task, inputs=inputs, code=versions())
            except DataError as error:
                errors[task.name] = error
        self._fail(errors)

    def _here(self, jobs: Sequence[Job], then_s: float = 0) -> None:
        self._announce(jobs, seconds_left(self._left(jobs), self.folder.store) + then_s)
        self._note(run_locally(self._left(jobs), self.folder.store, self.cores, self.watcher))

    def _on_dask(self, workers: Workers) -> None:
        def do(jobs: Sequence[Job]) -> None:
            """Each goes alone, so that one large search spreads out."""
            self.watcher.doing("waiting for Dask's workers")
            alone, store = [[job] for job in self._left(jobs)], self.folder.store
            self._note(spread(alone, store, self.worker_threads, self.watcher, workers))

        # Each of these jobs reads its own trials.
        first, store = self.shareable(), self.folder.store
        joining = [Job(task) for task in self.tasks if task.parts > 1]
        seconds = sum(seconds_left([job], store) for job in self._left(first))
        for job in self._left(joining):
            seconds += cost(job.task).reading_s + cost(job.task).follow_ups_s
        self._announce(first, seconds + publishing_s(self.tasks))
        do(first)
        do([Job(task) for task in self.tasks])

    def _left(self, jobs: Sequence[Job]) -> list[Job]:
        """Each once, as analyses that differ only in name or priors have the same jobs."""
        store, distinct = self.folder.store, {job.key: job for job in jobs}.values()
        concluded = {key for key in {job.task.result_key for job in jobs} if key in store}
        return [j for j in distinct if j.task.result_key not in concluded and j.key not in store]

    def _announce(self, jobs: Sequence[Job], seconds: float) -> None:
        left = self._left(jobs)
        self.watcher.start(seconds, len(left), len({job.key for job in jobs}) - len(left))

    def _note(self, refusals: Refusals) -> None:
        self._fail({t.name: refusals[t.result_key] for t in self.tasks if t.result_key in refusals})

    def _fail(self, errors: Mapping[str, BrainrecError]) -> None:
        self.failures += [
            Failure(t.identity, errors[t.name]) for t in self.tasks if t.name in errors
        ]
        self.tasks = [task for task in self.tasks if task.name not in errors]

    def _publish(self, outlines: list[Result], draw: Draw | None) -> tuple[Results, Path | None]:
        self.watcher.doing("writing the results")
        with self.folder.staging() as staged:
            experiment = self._write(staged, outlines)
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
            return load_results(self.folder.path), earlier

    def _write(self, staged: Path, outlines: list[Result]) -> str:
        """Returns a key that is the same for the same results."""
        entries, seconds = [], {}
        for task, outline in zip(self.tasks, outlines, strict=True):
            whole, models, taken_s = stored_result(task, self.folder.store)
            result = replace(outline, counts=whole.counts, beside=whole.beside)
            entries.append(writer.write_analysis(staged, result, models))
            seconds[task.name] = round(taken_s, 3)
        missing = {each.identity.name: each.identity.group for each in self.failures}
        groups = group_results(outlines, missing)
        model_tables = self.inputs.of(self.model_tables)
        run = writer.run_record(self.experiment, self.tasks, self.failures, model_tables)
        write_run_tables(staged / "tables", outlines, groups, run.failures)
        config = writer.saved_config(self.experiment, self.tasks, run, self.folder.path)
        (staged / CONFIG).write_text(config, encoding="utf-8")
        content = writer.results_content(
            run, entries, writer.write_groups(staged, groups), self.failures
        )
        timings = {"analyses_s": seconds, "run_s": round(time.perf_counter() - self.started, 3)}
        writer.write_json(staged / RESULTS, content | {"timings": timings})
        tried = self.folder.record_tried(list(map(writer.tried_row, self.tasks, outlines)))
        writer.write_json(staged / TRIED, tried)
        write_records(staged / "tables" / "tried.csv", tried)
        return key_of(content)
