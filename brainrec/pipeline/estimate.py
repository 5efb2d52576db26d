"""What a task will cost, from its files' headers: to ask a cluster for, and to show progress."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass

from brainrec.analyses.partitions import usual_new_searches
from brainrec.data.groups import MOST_SHARED_SAMPLES
from brainrec.data.snapshots import HIGHEST_RATE_HZ, MOST_VALUES
from brainrec.decoders.decoder import Decoder
from brainrec.decoders.default_grids import whitenings
from brainrec.errors import SettingError
from brainrec.io.reading import MOST_BYTES_IN_MEMORY
from brainrec.pipeline.config.schema import Settings
from brainrec.pipeline.tasks import Task
from brainrec.splits.partitions import count_partitions
from brainrec.stats.held_out import FOLDS
from brainrec.threads import within_memory

# The steps after the decoding.
MAPS, MODELS = "when and where", "the models"
REVIEW, BESIDE = "controls and review", "the second analysis"
STEPS_AT_ONCE = 2

# Seconds on one core, and bytes, which `make bench ONLY="whole large"` checks.
START_S, START_BYTES = 2.0, 300e6
PUBLISH_S, PUBLISH_S_PER_ANALYSIS, PUBLISH_S_PER_CLASS = 1.3, 0.4, 5e-3
READ_S_PER_BYTE, READ_S_PER_SAMPLE = 5e-9, 2.4e-8
AVERAGE_S_PER_SAMPLE, FILTER_S_PER_SAMPLE = 3e-9, 1e-8
DISTANCE_S_PER_PAIR = 6e-10
NULL_S_PER_LABEL = 2e-12
WHITEN_S, WHITEN_S_PER_SAMPLE, WHITEN_BYTES_PER_SAMPLE = 0.015, 1.1e-8, 1.3
MARGIN_S_PER_LABEL = 1.5e-8
SCORE_S, SCORE_BYTES = 3e-7, 16  # For each test trial and class, under cross-validation.
MAP_S_PER_SAMPLE, MAP_S_PER_LABEL, MAP_S_PER_SCORE = 1.5e-8, 1e-9, 1.2e-8
BYTES_PER_RECIPE = 16
USUAL_TESTS, USUAL_FOLDS = 30, 5
# The review thins a large grid.
REVIEW_SEARCHES, REVIEW_RECIPES = 11, 25_000
FITS_PER_FOLD = 1.6  # With the chain's.
FITS_PER_MODEL = 1.5  # It learns from all trials, and shares nothing.
CONTROLS_SHARE = 0.3  # Of the cross-validation: they read few samples, and relabel less often.
WITH_BEFORE_ONSET = 1.2  # That stretch is stored a second time.
SERIAL_SHARE = 0.25  # Of one task's work, which more threads do not shorten.


@dataclass(frozen=True)
class Cost:
    """`follow_ups` has the seconds of each step after the decoding.

    `held_bytes` stay throughout. A fit and the maps need theirs only while they are made.
    """

    reading_s: float
    decoding_s: float
    follow_ups: dict[str, float]
    held_bytes: float
    fit_bytes: float
    map_bytes: float
    samples: int
    disk_bytes: float
    scratch_bytes: float

    @property
    def follow_ups_s(self) -> float:
        return sum(self.follow_ups.values())

    @property
    def core_seconds(self) -> float:
        return self.reading_s + self.decoding_s + self.follow_ups_s

    @property
    def steps_at_once(self) -> int:
        """A step may work on all the trials, so memory may allow just one."""
        return within_memory(STEPS_AT_ONCE, self.samples)

    def memory_bytes(self, threads: int = 1) -> float:
        """The maps get a core as the headline's folds end, and then lie beside the model's fit."""
        fits = within_memory(threads, self.samples)
        with_maps = self.map_bytes + (self.fit_bytes if fits > 1 else 0)
        return self.held_bytes + max(fits * self.fit_bytes, with_maps)


def cost(task: Task) -> Cost:
    description, settings = task.source.description, task.settings
    trials, classes, recipes = description.trials, len(description.label_counts), task.recipes
    tests = trials if task.cross_validated else _tests(task)
    per_trial = len(description.channels) * _length(task)
    samples, search_s = round(trials * per_trial) or 1, _search_s(task, task.decoders, tests)
    follow_ups = {MODELS: 0.0 if settings.model == "none" else FITS_PER_MODEL * search_s / recipes}
    if task.cross_validated:
        decoding_s = _cross_validation_s(task, search_s, settings.split.folds)
        follow_ups[REVIEW] = CONTROLS_SHARE * decoding_s
        fit_bytes = WHITEN_BYTES_PER_SAMPLE * (samples + min(samples, MOST_SHARED_SAMPLES))
        fit_bytes += SCORE_BYTES * tests * classes
    else:
        others = _partition_searches(settings, len(description.subjects), classes)
        null_s = recipes * tests * settings.permutations * NULL_S_PER_LABEL
        decoding_s = search_s * task.searches + null_s
        review_s = REVIEW_SEARCHES * search_s * min(1, REVIEW_RECIPES / recipes)
        follow_ups[REVIEW] = review_s + others * (search_s + null_s)
        fit_bytes = 8 * (classes + tests) * per_trial + 12 * tests * settings.permutations
    if task.beside:
        once_s = _search_s(task, [task.beside], max(USUAL_TESTS, classes))
        in_folds = settings.beside == "default"
        follow_ups[BESIDE] = _cross_validation_s(task, once_s, USUAL_FOLDS) if in_folds else once_s
    follow_ups[MAPS], map_bytes = _maps(task, tests)
    least = min(task.factors)
    copies = sum(least / factor for factor in task.factors) if least > 1 else 1
    stored = 8 * samples * copies * WITH_BEFORE_ONSET
    on_disk = stored > MOST_BYTES_IN_MEMORY
    # Once a run has begun, a file that goes away must not cost what was computed from it.
    sizes = [file.size for file in task.inputs] or [p.stat().st_size for p in task.source.files]
    return Cost(
        reading_s=sum(sizes) * READ_S_PER_BYTE + samples * READ_S_PER_SAMPLE,
        decoding_s=decoding_s,
        follow_ups=follow_ups,
        held_bytes=START_BYTES + BYTES_PER_RECIPE * recipes + (0 if on_disk else stored),
        fit_bytes=fit_bytes,
        map_bytes=map_bytes,
        samples=samples,
        disk_bytes=3e6 + 5 * recipes + 4 * settings.permutations * (task.parts + 2),
        scratch_bytes=stored if on_disk else 0,
    )


def publishing_s(tasks: Sequence[Task]) -> float:
    """To write the results and draw the report."""
    classes = sum(len(task.source.description.label_counts) for task in tasks)
    return PUBLISH_S + PUBLISH_S_PER_ANALYSIS * len(tasks) + PUBLISH_S_PER_CLASS * classes


def on_cores(costs: Sequence[Cost], cores: int, processes: int) -> float:
    """The seconds that these take, when each process has its share of the cores as threads."""
    each_s = sum(each.core_seconds for each in costs) / processes
    return each_s * (SERIAL_SHARE + (1 - SERIAL_SHARE) / (cores // processes))


def _maps(task: Task, tests: int) -> tuple[float, float]:
    """The seconds and bytes of the time course, and of its generalisation."""
    description, asked = task.source.description, task.settings.time_course
    start_s, end_s = task.source.epoch_s
    times = (end_s - start_s) * min(description.rate_hz / min(task.factors), HIGHEST_RATE_HZ)
    values = times * description.trials * len(description.channels)
    if not asked or values > MOST_VALUES:
        return 0, 0
    classes = len(description.label_counts)
    permutations = asked.options(task.settings.permutations, 0)["permutations"]
    point_s = tests * (permutations * MAP_S_PER_LABEL + classes * MAP_S_PER_SCORE)
    points = times + times**2 if asked.generalize else times
    return values * MAP_S_PER_SAMPLE + points * point_s, 4 * values + 8 * tests * classes


def _length(task: Task) -> float:
    """The samples of one channel in one trial, once it is decimated."""
    start_s, end_s = task.source.epoch_s
    return (end_s - start_s) * task.source.description.rate_hz / min(task.factors)


def _search_s(task: Task, decoders: Sequence[Decoder], tests: int) -> float:
    """To fit every recipe once, and score so many test samples."""
    description, length = task.source.description, _length(task)
    classes, recipes = len(description.label_counts), sum(each.recipes for each in decoders)
    grids = [each.table for each in decoders if each.table]
    bands = sum(math.prod(grid.shape[:3]) for grid in grids)
    # A recipe that is no point of a grid is taken to cost as much as a whitening.
    whitened = sum(map(whitenings, grids)) + recipes - sum(map(len, grids))
    samples = description.trials * len(description.channels) * length
    return (
        bands * (classes + tests) * length * FILTER_S_PER_SAMPLE
        + recipes * tests * classes * DISTANCE_S_PER_PAIR
        + whitened * (WHITEN_S * max(len(description.subjects), 1) + samples * WHITEN_S_PER_SAMPLE)
        + bool(bands) * samples * AVERAGE_S_PER_SAMPLE
    )


def _cross_validation_s(task: Task, search_s: float, folds: int) -> float:
    trials, classes = task.source.description.trials, len(task.source.description.label_counts)
    each_s = classes * SCORE_S + task.settings.permutations * MARGIN_S_PER_LABEL
    return FITS_PER_FOLD * folds * search_s + trials * each_s


def check_fits(task: Task) -> None:
    needed, present = cost(task).memory_bytes(), memory_bytes()
    if needed > present:
        raise SettingError(
            f"This needs about {needed / 1e9:,.0f} GB of memory, and the machine has"
            f" {present / 1e9:,.0f} GB. Use fewer recipes, permutations or test samples."
        )


def memory_bytes() -> float:
    if not hasattr(os, "sysconf"):
        return math.inf
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def _partition_searches(settings: Settings, subjects: int, classes: int) -> int:
    """About how many searches of the grid the partitions take. Refuses too many."""
    which, repeats = settings.split.partitions, settings.split.new_searches
    if not which:
        return 0
    if repeats == "auto":
        repeats = usual_new_searches(classes, settings.permutations)
    nested = FOLDS if which == "leave_one_out" else 0
    return count_partitions(subjects, which) * (1 + repeats + nested)


def _tests(task: Task) -> int:
    if task.given_split:
        return len(task.given_split.test_labels)
    description, split = task.source.description, task.settings.split
    classes = len(description.label_counts)
    if split.tests_per_class == "single":
        return description.trials // 2
    each = split.tests_per_class
    per_class = math.ceil(USUAL_TESTS / classes) if each == "auto" else each
    named = split.tests if split.kind == "across_subjects" else None
    people = len(named or description.subjects)
    return min(classes * per_class * (1 if split.pool else max(people, 1)), description.trials)
