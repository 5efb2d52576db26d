"""A task is one analysis, and a job is some of its work, which leaves its outcome in the store."""

import json
import math
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from brainrec.analyses.analysis import HoldOut, suited
from brainrec.analyses.analyze import analysis_of, analyze
from brainrec.analyses.controls import Repartition
from brainrec.analyses.engine import Counts
from brainrec.analyses.partitions import analyze_partitions
from brainrec.analyses.refinement import refine
from brainrec.analyses.result import Result
from brainrec.analyses.result_parts import Partitions
from brainrec.analyses.review import review
from brainrec.data.trials import Trials
from brainrec.decoders.decoder import Decoder
from brainrec.errors import BrainrecError, SettingError
from brainrec.models.model import fit_model, model_bytes
from brainrec.pipeline.config.maps import Model, maps_asked_for
from brainrec.pipeline.config.paths import last_part, map_paths
from brainrec.pipeline.config.schema import Settings, SplitConfig
from brainrec.pipeline.folder import Store, key_of, versions
from brainrec.pipeline.results import result_from
from brainrec.pipeline.sources import InputFile, TrialSource, digest_of, unreadable_is_refused
from brainrec.records import to_json
from brainrec.splits.across import across_subjects
from brainrec.splits.split import Split

MAX_PARTS = 1000
MOST_CONTROLLED = 30  # Partitions for the controls of timing, which copy the trials for each.
# Settings that a task's source, split and decoders already express.
_EXPRESSED = {"from_python", "data", "subjects", "conditions", "per_subject", "grid", "confirm"}
_AFTER_SEARCH = {"review", "refine", "model", "beside", "time_course", "searchlight", "distances"}
_AFTER_JOBS = {"priors"}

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


class Watcher:
    """Told how a run is going. This one says nothing."""

    def start(self, recipes: int, jobs: int, kept: int) -> None:
        """There are `recipes` to search in `jobs`; `kept` more were finished by earlier runs."""

    def doing(self, what: str) -> None:
        """A step has begun."""

    def advance(self, recipes: float) -> None:
        """This many more recipes are searched."""


@dataclass(frozen=True)
class Identity:
    """Which analysis this is. Those that differ only in `subject` form a group."""

    study: str
    analysis: str | None = None
    subject: str | None = None
    sweep: dict[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self._named(self.analysis, self.subject)

    @property
    def group(self) -> str:
        return self._named(self.analysis)

    def _named(self, *parts: str | None) -> str:
        swept = [f"{key}={value}" for key, value in self.sweep.items()]
        return ", ".join([*filter(None, parts), *swept]) or self.study


@dataclass(frozen=True, eq=False, kw_only=True)
class Task:
    """One analysis, described without reading a sample.

    `given_split` replaces the settings' own. `once` is set for decoders that were given as objects:
    nothing shows that two are the same, so it keeps their jobs apart from any other run's.
    `beside` is the second analysis's decoder, and `notices` are those that planning gave.
    The keys need `inputs` and `code`, which the run adds once it has the files' checksums.
    """

    identity: Identity
    settings: Settings
    source: TrialSource
    decoders: tuple[Decoder, ...]
    recipes_per_job: int
    beside: Decoder | None = None
    notices: tuple[str, ...] = ()
    given_split: Split | None = None
    once: str | None = None
    stimulus_model: Model | None = None
    inputs: tuple[InputFile, ...] = ()
    code: dict[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.identity.name

    @property
    def recipes(self) -> int:
        return sum(decoder.recipes for decoder in self.decoders)

    @property
    def searches(self) -> int:
        """How often the recipes are scored: again for each relabelling that needs a refit."""
        given, asked = self.given_split, self.settings.split
        refits = given.relabelling.needs_refit if given else asked.relabel == "trials"
        return 1 + self.settings.permutations if refits else 1

    @property
    def cross_validated(self) -> bool:
        if self.given_split:
            return self.given_split.chain is not None
        return self.settings.split.kind == "cross_validated"

    @property
    def parts(self) -> int:
        if self.cross_validated:
            return 1
        return min(math.ceil(self.recipes * self.searches / self.recipes_per_job), MAX_PARTS)

    @property
    def factors(self) -> tuple[int, ...]:
        """Each decoder gets the trials decimated as it would alone."""
        native_hz = self.source.description.rate_hz
        decoders = filter(None, (*self.decoders, self.beside))
        return tuple(sorted({decoder.decimation(native_hz) for decoder in decoders}))

    def selected(self, trials: Trials) -> Trials:
        if not self.settings.order_known:
            trials = replace(trials, ordered=False)
        if self.settings.classes:
            return trials.select(np.isin(trials.labels, self.settings.classes))
        return trials

    def split(self, trials: Trials, seed: int | None = None) -> Split:
        seed = self.settings.seed if seed is None else seed
        return suited(
            trials, self.given_split or self.settings.split.split(trials, seed), self.decoders
        )

    def split_beside(self, trials: Trials, headline: Split) -> Split:
        """The second decoder's usual split, which holds out subjects if the headline's does."""
        across = headline.kind == "across_subjects" or bool(
            headline.chain and headline.relabelling.whole_classes
        )
        options: dict[str, Any] = {"kind": "within_subject"}
        if self.settings.beside == "default":
            options = {"kind": "cross_validated", "by": "subjects" if across else "auto"}
        elif across:
            names = self.source.names("subject")
            options = {"kind": "across_subjects", "prototypes": names[::2], "tests": names[1::2]}
        asked = SplitConfig(allow_confounded=self.settings.split.allow_confounded, **options)
        return asked.split(trials, self.settings.seed)

    def labelled(self, result: Result) -> Result:
        """With what no job depends on: its names, priors, settings and inputs."""
        identity, settings = self.identity, self.settings.model_dump(mode="json", by_alias=True)
        if self.given_split:
            settings["split"] = None
        shared: dict[str, Any] = {
            "name": identity.name,
            "analysis": identity.analysis,
            "subject": identity.subject,
            "group": identity.group,
            "sweep": identity.sweep,
            "priors": self.settings.priors,
        }
        return replace(
            result,
            **shared,
            beside=result.beside and replace(result.beside, **shared),
            notices=(*result.notices, *self.notices),
            settings=map_paths(settings, last_part),
            inputs=tuple(file.name for file in self.inputs),
        )

    @cached_property
    def trials_meaning(self) -> tuple[Any, ...]:
        """All that decides the trials."""
        rates_hz = [self.source.description.rate_hz / factor for factor in self.factors]
        return [file.sha256 for file in self.inputs], (*self.source.meaning(), *rates_hz)

    @cached_property
    def search_meaning(self) -> tuple[Any, ...]:
        """With the trials, all that decides the search. A new setting counts unless excused."""
        settings = self.settings.model_dump(exclude=_EXPRESSED | _AFTER_SEARCH | _AFTER_JOBS)
        if self.given_split:
            settings["split"] = digest_of(self.given_split)
        if self.settings.decoder:  # By what it read, and not by where that lies.
            settings["decoder"] = digest_of(self.decoders)
        return settings, [asdict(each.table) if each.table else each.name for each in self.decoders]

    @cached_property
    def search_key(self) -> str:
        rates_hz = [decoder.rate_hz for decoder in self.decoders]
        return key_of(self.code, self.trials_meaning, self.search_meaning, rates_hz, self.once)

    def part_key(self, part: int) -> str:
        return key_of(self.search_key, part, self.parts)

    @cached_property
    def reading_key(self) -> str:
        """Trials name their files in their drop log, which no search depends on."""
        return key_of(self.code, self.trials_meaning, [file.name for file in self.inputs])

    @cached_property
    def result_key(self) -> str:
        later = self.settings.model_dump(include=_AFTER_SEARCH, exclude={"distances": {"model"}})
        return key_of(self.search_key, self.reading_key, later, self.stimulus_model)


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

    def recipes_left(self, store: Store) -> int:
        task = self.task
        left = sum(task.part_key(part) not in store for part in self.parts)
        return task.recipes * task.searches * left // task.parts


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
            return self.kept[key]


_last_read = _LastRead()


def forget_trials() -> None:
    with _last_read.lock:
        _last_read.kept.clear()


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
    options = task.settings.model_dump(include={"permutations", "seed"})
    analysis = analysis_of(trials, split, task.decoders, **options)
    if isinstance(analysis, HoldOut):
        parts = _counted(job, analysis, store, threads, watcher)
        if job.part is not None:
            return
        result = analysis.conclude(parts)
    else:
        watcher.doing(f"{task.name}: cross-validating")
        result = analysis.conclude(jobs=threads, progress=watcher.advance)
    watcher.doing(f"{task.name}: controls and review")
    result = _followed_up(task, trials, split, result, threads)
    models = _models(task, trials, split, result)
    if models is None:
        result = _with_notice(result, NO_MODEL)
    if task.beside:
        watcher.doing(f"{task.name}: the second analysis")
        result = _with_second(task, trials, split, result, threads)
    watcher.doing(f"{task.name}: when and where")
    maps, notices = maps_asked_for(task.settings, task.stimulus_model, trials, split, threads)
    result = replace(result, **maps, notices=(*result.notices, *notices))
    if task.settings.refine and any(result.searched.grids):
        own = split if result.searched is result else task.split_beside(trials, split)
        options = task.settings.refine.model_dump()
        refinement = refine(trials, own, result.searched, jobs=threads, **options)
        result = replace(result, refinement=refinement)
    _store_result(task, store, result, models or {}, time.perf_counter() - started)


def _counted(
    job: Job, analysis: HoldOut, store: Store, threads: int, watcher: Watcher
) -> list[Counts]:
    """The counts of the job's parts, from the store where they are already there."""
    task, parts = job.task, []
    share = "" if job.part is None else f", part {job.part + 1} of {task.parts}"
    watcher.doing(f"{task.name}: searching {task.recipes * task.searches:,} recipes{share}")
    for part in job.parts:
        if (saved := store.load(task.part_key(part))) is not None:
            parts.append(Counts.from_arrays(saved))
        else:
            parts.append(analysis.count(part, task.parts, jobs=threads, progress=watcher.advance))
            store.save(task.part_key(part), parts[-1].arrays())
    return parts


def _with_second(task: Task, trials: Trials, split: Split, result: Result, jobs: int) -> Result:
    """Whatever becomes of the second analysis, the headline stands."""
    options = task.settings.model_dump(include={"permutations", "seed"})
    try:
        own = task.split_beside(trials, split)
        second = analyze(trials, own, task.beside, jobs=jobs, **options)
    except BrainrecError as error:
        return _with_notice(result, NOTHING_BESIDE.format(error))
    if second.permutation and second.permutation.remedy:
        result = _with_notice(result, TOO_SMALL_BESIDE.format(second.permutation.remedy))
    return result.with_beside(second)


def _with_notice(result: Result, notice: str) -> Result:
    return replace(result, notices=(*result.notices, notice))


def _followed_up(task: Task, trials: Trials, split: Split, result: Result, jobs: int) -> Result:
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
            result = _with_notice(replace(result, partitions_are_headline=True), HALVES)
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
