"""A job is some of a task's work, which leaves its outcome in the store."""

import gc
import json
import math
import operator
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from brainrec.analyses.analysis import HoldOut
from brainrec.analyses.analyze import analysis_of, analyze
from brainrec.analyses.controls import Repartition
from brainrec.analyses.engine import Counts
from brainrec.analyses.partitions import analyze_partitions
from brainrec.analyses.refinement import refine
from brainrec.analyses.result import Result
from brainrec.analyses.result_parts import Partitions
from brainrec.analyses.review import review
from brainrec.data.trials import Trials
from brainrec.errors import BrainrecError, SettingError
from brainrec.models.model import fit_model, model_bytes
from brainrec.pipeline.config.maps import maps_asked_for
from brainrec.pipeline.estimate import BESIDE, MAPS, MODELS, REVIEW, cost
from brainrec.pipeline.folder import Store, key_of, versions
from brainrec.pipeline.results import result_from
from brainrec.pipeline.sources import unreadable_is_refused
from brainrec.pipeline.tasks import Task
from brainrec.records import to_json
from brainrec.splits.across import across_subjects
from brainrec.splits.split import Split
from brainrec.threads import Latest, in_threads

MOST_CONTROLLED = 30  # Partitions for the controls of timing, which copy the trials for each.

HALVES = (
    "The result to report is `partitions`. As none was named, `held_out`, `best`, `permutation` and"
    " the model are those of the first half of the subjects against the rest."
)
NOTHING_BESIDE = "The second analysis could not be made, and this one stands alone. {}"
TOO_SMALL_BESIDE = "The second analysis is too small to tell, which does not affect this one. {}"
NO_MODEL = (
    "No model was saved, since this decoder's classifier cannot be stored without pickling."
    " fit_model gives one to use in Python."
)

Step = Callable[[], Any]


class Watcher:
    """Told how a run is going, in seconds of estimated work. This one says nothing."""

    def start(self, seconds: float, jobs: int, kept: int) -> None:
        """There is so much to do in `jobs`; `kept` more were finished by earlier runs."""

    def doing(self, what: str) -> None:
        """A step has begun."""

    @contextmanager
    def during(self, analysis: str, step: str) -> Iterator[None]:
        """Around a step that others may run beside."""
        self.doing(f"{analysis}: {step}")
        yield

    def advance(self, seconds: float) -> None:
        """This much more of it is done."""


@dataclass(frozen=True)
class Job:
    """Search one part of the recipes; or, with `part` None, whatever is left, and conclude."""

    task: Task
    part: int | None = None

    @property
    def key(self) -> str:
        return self.task.result_key if self.part is None else self.task.part_key(self.part)

    @property
    def parts(self) -> Sequence[int]:
        return range(self.task.parts) if self.part is None else [self.part]

    def seconds_left(self, store: Store) -> float:
        task, estimate = self.task, cost(self.task)
        left = sum(task.part_key(part) not in store for part in self.parts)
        return estimate.decoding_s * left / task.parts + estimate.follow_ups_s * (self.part is None)


def seconds_left(jobs: Sequence[Job], store: Store) -> float:
    """An estimate for one core, where jobs that read the same trials read them once."""
    reading_s = {job.task.reading_key: cost(job.task).reading_s for job in jobs}
    return sum(reading_s.values()) + sum(job.seconds_left(store) for job in jobs)


class _LastRead:
    """The trials that this process read last, which its next job most likely needs as well."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.kept: dict[str, Trials] = {}

    def trials(self, task: Task, threads: int, watcher: Watcher) -> Trials:
        with self.lock:
            # Reused workers may meet the same files again in another folder.
            key = key_of(task.reading_key, task.source.files)
            if key not in self.kept:
                self.kept.clear()
                watcher.doing(f"{task.name}: reading")
                with unreadable_is_refused():
                    trials = task.source.read(task.factors, threads)
                    for file in task.inputs:
                        file.check_unchanged()
                self.kept[key] = trials
                watcher.advance(cost(task).reading_s)
            return self.kept[key]


_last_read = _LastRead()


def forget_trials(*, in_background: bool) -> None:
    """The system takes a second or two to free a few gigabytes of trials on disk."""
    with _last_read.lock:
        kept, _last_read.kept = _last_read.kept, {}
    if in_background:
        threading.Thread(target=kept.clear).start()


def do_jobs(
    jobs: Sequence[Job], store: Store, threads: int, watcher: Watcher | None = None
) -> dict[str, BrainrecError]:
    """Do the jobs in turn. Returns the refusals, by the key of the result that they prevent."""
    refusals: dict[str, BrainrecError] = {}
    for job in jobs:
        if job.task.code != versions():
            raise SettingError(
                f"A worker runs {versions()}, but this run has {job.task.code}."
                " Start the workers from the same environment, and again after any update."
            )
        if job.task.result_key in refusals or job.key in store:
            continue
        try:
            # The order of a threaded sum varies, and results must not depend on the workers.
            with threadpool_limits(1):
                _do(job, store, threads, watcher or Watcher())
        except BrainrecError as error:
            refusals[job.task.result_key] = error.with_traceback(None)
    return refusals


def stored_result(task: Task, store: Store) -> tuple[Result, dict[str, bytes], float]:
    """What its last job left: the result, the models' files by subject, and the job's seconds."""
    arrays = store.load(task.result_key)
    if arrays is None:
        raise SettingError(
            f"The finished job of {task.name!r} is not in {store.folder}. Every worker must see"
            " that folder under the same path. Run again."
        )
    head = json.loads(arrays["head"].tobytes())
    models = {who: arrays[f"model {n}"].tobytes() for n, who in enumerate(head["subjects"])}
    return task.labelled(result_from(head["result"], arrays)), models, head["seconds"]


def _store_result(
    task: Task, store: Store, result: Result, models: Mapping[str, bytes], seconds: float
) -> None:
    arrays: dict[str, Any] = {}
    short = task.source.short_paths({str(file.path): file.name for file in task.inputs})
    head = {"result": short(to_json(result, arrays)), "subjects": list(models), "seconds": seconds}
    files = {"head": json.dumps(head).encode()}
    files |= {f"model {n}": model for n, model in enumerate(models.values())}
    store.save(task.result_key, arrays | {k: np.frombuffer(v, np.uint8) for k, v in files.items()})


def _do(job: Job, store: Store, threads: int, watcher: Watcher) -> None:
    started, task = time.perf_counter(), job.task
    trials = task.selected(_last_read.trials(task, threads, watcher))
    split = task.split(trials)
    headline = partial(_headline, job, trials, split, store, threads, watcher)
    if job.part is None:
        result, models = _concluded(task, trials, split, headline, threads, watcher)
        _store_result(task, store, result, models, time.perf_counter() - started)
    else:
        headline()


def _headline(
    job: Job, trials: Trials, split: Split, store: Store, threads: int, watcher: Watcher
) -> Result | None:
    """None if the job is one part of a search. Parts that are in the store are not done again."""
    task, parts = job.task, []
    options = task.settings.model_dump(include={"permutations", "seed"})
    analysis = analysis_of(trials, split, task.decoders, **options)
    searched = task.recipes * task.searches
    each_s = cost(task).decoding_s / searched

    def progress(recipes: float) -> None:
        watcher.advance(recipes * each_s)

    if not isinstance(analysis, HoldOut):
        with watcher.during(task.name, "cross-validating"):
            return analysis.conclude(jobs=threads, progress=progress)
    share = "" if job.part is None else f", part {job.part + 1} of {task.parts}"
    with watcher.during(task.name, f"searching {searched:,} recipes{share}"):
        for part in job.parts:
            if (saved := store.load(task.part_key(part))) is not None:
                parts.append(Counts.from_arrays(saved))
            else:
                parts.append(analysis.count(part, task.parts, jobs=threads, progress=progress))
                store.save(task.part_key(part), parts[-1].arrays())
        return analysis.conclude(parts) if job.part is None else None


def _concluded(
    task: Task, trials: Trials, split: Split, headline: Step, threads: int, watcher: Watcher
) -> tuple[Result, dict[str, bytes]]:
    """The headline's result with all that follows it, and the models' files."""
    settings, estimate = task.settings, cost(task)
    # A step that needs the headline's result waits for it.
    found = partial(Latest[Any]().get, None, headline)
    # The maps take the most memory, so they come before a model takes some more.
    follow_ups: dict[str, Step] = {
        BESIDE: lambda: _second(task, trials, split, threads),
        MAPS: lambda: maps_asked_for(settings, task.stimulus_model, trials, split, threads),
        MODELS: lambda: _models(task, trials, split, found()),
        REVIEW: lambda: _reviewed(task, trials, split, found(), threads),
    }
    if not task.beside:
        del follow_ups[BESIDE]

    def follow_up(name: str) -> Any:
        if estimate.steps_at_once == 1:
            gc.collect()  # Compiling a kernel leaves its arguments in a cycle.
        with watcher.during(task.name, name):
            outcome = follow_ups[name]()
        watcher.advance(estimate.follow_ups[name])
        return outcome

    # Each step has stretches on one core, which the next one fills.
    steps = [found, *(partial(follow_up, name) for name in follow_ups)]
    _, *outcomes = in_threads(operator.call, steps, threads, at_once=estimate.steps_at_once)
    made = dict(zip(follow_ups, outcomes, strict=True))
    result, models, (maps, notices) = made[REVIEW], made[MODELS], made[MAPS]
    second, remarks = made.get(BESIDE, (None, []))
    result = _with_notices(result, *([NO_MODEL] if models is None else []), *remarks)
    result = result.with_beside(second) if second else result
    result = _with_notices(replace(result, **maps), *notices)
    if settings.refine and any(result.searched.grids):
        watcher.doing(f"{task.name}: refining")
        own = split if result.searched is result else task.split_beside(trials, split)
        options = settings.refine.model_dump()
        refinement = refine(trials, own, result.searched, jobs=threads, **options)
        result = replace(result, refinement=refinement)
    return result, models or {}


def _second(task: Task, trials: Trials, split: Split, jobs: int) -> tuple[Result | None, list[str]]:
    """The second analysis, and notices. Whatever becomes of it, the headline stands."""
    options = task.settings.model_dump(include={"permutations", "seed"})
    try:
        own = task.split_beside(trials, split)
        second = analyze(trials, own, task.beside, jobs=jobs, **options)
    except BrainrecError as error:
        return None, [NOTHING_BESIDE.format(error)]
    remedy = second.permutation and second.permutation.remedy
    return second, [TOO_SMALL_BESIDE.format(remedy)] if remedy else []


def _with_notices(result: Result, *notices: str) -> Result:
    if result.partitions and result.partitions_are_headline:
        own = replace(result.partitions, notices=(*result.partitions.notices, *notices))
        result = replace(result, partitions=own)
    return replace(result, notices=(*result.notices, *notices))


def _reviewed(task: Task, trials: Trials, split: Split, result: Result, jobs: int) -> Result:
    """With the review, and the partitions that the settings ask for."""
    settings, asked = task.settings, task.settings.split
    options: dict[str, Any] = {
        "permutations": settings.permutations,
        "seed": settings.seed,
        "jobs": jobs,
    }
    resplit, repartition = None if task.given_split else partial(task.split, trials), None
    if asked.partitions:
        shared = asked.model_dump(
            include={"pool", "tests_per_class", "new_searches", "allow_confounded"}
        )
        partitioned: Repartition = partial(
            analyze_partitions, which=asked.partitions, **shared, **options
        )
        found = partitioned(trials, task.decoders)
        result = replace(result, partitions=found)
        if not asked.prototypes:
            result = replace(_with_notices(result, HALVES), partitions_are_headline=True)
            repartition = partitioned
            options["partitions"] = _partition_splits(task, trials, found)
    options |= {"resplit": resplit, "repartition": repartition, "settings": settings.review}
    return review(trials, split, task.decoders, result, **options).added_to(result)


def _partition_splits(task: Task, trials: Trials, found: Partitions) -> list[Split]:
    """Of every partition, or of `MOST_CONTROLLED` that are spread evenly over them."""
    options = task.settings.split.model_dump(
        include={"pool", "tests_per_class", "allow_confounded"}
    )
    divide = partial(across_subjects, trials, seed=task.settings.seed, **options)
    chosen = found.each[:: math.ceil(len(found.each) / MOST_CONTROLLED)]
    return [divide(prototypes=one.prototypes, tests=one.tests) for one in chosen]


def _models(task: Task, trials: Trials, split: Split, result: Result) -> dict[str, bytes] | None:
    """Each final fold's file, by its subject or else its number. None if they cannot be stored."""
    if task.settings.model == "none":
        return {}
    data, folds, files = task.settings.data, split.final_folds, {}
    options: dict[str, Any] = {
        "all_trials": task.settings.model == "all_trials",
        "reading": data.read_options() if data else None,
    }
    for fold in folds:
        model = fit_model(trials, split, result, fold=fold, **options)
        if model.classifier.arrays() is None:
            return None
        whose = (
            model.subject if model.subject and model.subject not in files else f"fold {fold + 1}"
        )
        files[whose if len(folds) > 1 else ""] = model_bytes(model)
    return files
